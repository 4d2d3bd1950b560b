//! The totals that a program is set to reach, from the settings in its log or from its command line.

use super::counters::DWARFS;
use super::forms::FormRole;
use super::rule::LogRule;
use super::sighting::{Sighting, StepPlan};
use crate::model::digest::{Counter, Digest, StatedTotals};

/// Follows the settings in a log. A job may run several programs, or one of them several times.
#[derive(Default)]
pub struct Planner {
    /// An epoch has been counted since their number was last set.
    has_run_epochs: bool,
    has_run_steps: bool,
    /// The steps of the runs that are over.
    steps_before: f64,
    more_steps: Option<f64>,
}

impl Planner {
    pub fn note(&mut self, digest: &mut Digest, seen: &Sighting<'_>) {
        if let Some(epochs) = seen.planned_epochs {
            // Among one run's settings, a smaller number is that of a part, such as the warm-up.
            let earlier =
                if self.has_run_epochs { 0.0 } else { digest.planned_epochs.unwrap_or(0.0) };
            digest.planned_epochs = Some(epochs.max(earlier));
            self.has_run_epochs = false;
        }
        if let Some(plan) = seen.planned_steps {
            self.plan_steps(digest, plan);
        }
        // A run that is taken in pieces says where each of them begins.
        let is_within_run = |first: &f64| {
            self.has_run_steps
                && digest
                    .planned_steps
                    .is_some_and(|last| (digest.first_step..last).contains(first))
        };
        if let Some(first) = seen.first_step.filter(|first| !is_within_run(first)) {
            digest.first_step = first;
            digest.planned_steps =
                self.more_steps.map(|more| first + more).or(digest.planned_steps);
            if let Some(steps) = &mut digest.open_steps {
                steps.done = first;
            }
        }
        self.has_run_epochs |= seen.epoch.is_some();
        self.has_run_steps |= seen.step.is_some();
    }

    fn plan_steps(&mut self, digest: &mut Digest, plan: StepPlan) {
        let (StepPlan::UpTo(count) | StepPlan::More(count)) = plan;
        let reached = digest.open_steps.as_ref().map_or(0.0, |steps| steps.done);
        // Another rank, or a later report, may state the same again.
        if digest.planned_steps.is_some_and(|last| plan == StepPlan::UpTo(last) && reached < last) {
            return;
        }
        self.more_steps = if let StepPlan::More(more) = plan { Some(more) } else { None };
        if std::mem::take(&mut self.has_run_steps) {
            self.steps_before += (reached - digest.first_step).max(0.0);
            digest.first_step = if self.more_steps.is_some() { reached } else { 0.0 };
            digest.planned_steps = None;
            digest.open_steps = Some(Counter {
                done: digest.first_step,
                repeats: count < DWARFS * self.steps_before,
                ..Counter::default()
            });
        }
        let last = self.more_steps.map_or(count, |more| digest.first_step + more);
        digest.planned_steps = Some(last.max(digest.planned_steps.unwrap_or(0.0)));
    }
}

/// Finds the totals in a job's command line and script. One that a loop or a second command also
/// has may be that of a part, and is left out. The tasks of an array each take one of its commands.
pub fn in_command(text: &str, is_array: bool) -> StatedTotals {
    let mut epochs = Vec::new();
    let mut steps = Vec::new();
    let mut has_whole_bar = false;
    let mut loops = 0_usize;
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')).map(str::as_bytes) {
        loops += LogRule::LoopStart.find_all(line).count();
        let seen = Sighting::of(line, false, &[]);
        if loops > 0 && (seen.planned_epochs.is_some() || seen.planned_steps.is_some()) {
            return StatedTotals::default();
        }
        epochs.extend(seen.planned_epochs);
        if let Some(StepPlan::UpTo(last)) = seen.planned_steps {
            steps.push(last);
        }
        has_whole_bar |= seen.has(FormRole::WholeBar);
        loops = loops.saturating_sub(LogRule::LoopEnd.find_all(line).count());
    }
    let only = |all: &[f64]| match all {
        [one] => Some(*one),
        [first, rest @ ..] if is_array && rest.iter().all(|each| each == first) => Some(*first),
        _ => None,
    };
    StatedTotals { epochs: only(&epochs), steps: only(&steps), has_whole_bar }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gives_its_total_unless_that_may_be_of_a_part() {
        for (script, epochs) in [
            ("python t.py --epochs 10 --warmup-epochs 2", Some(10.0)),
            ("python t.py trainer.max_epochs=7", Some(7.0)),
            ("EPOCHS=5\npython t.py --epochs $EPOCHS", Some(5.0)),
            ("# python t.py --epochs 3\nwhile x; do y; done\nt --max_epochs=4", Some(4.0)),
            ("for seed in 1 2; do\n  python t.py --epochs 10\ndone", None),
            ("python a.py --epochs 10\npython b.py --epochs 10", None),
            ("python t.py --decay_epochs 30", None),
        ] {
            assert_eq!(in_command(script, false).epochs, epochs, "{script}");
        }
        assert_eq!(in_command("0) t --epochs 9;;\n1) u --epochs 9;;", true).epochs, Some(9.0));
        assert_eq!(in_command("0) t --epochs 9;;\n1) u --epochs 8;;", true).epochs, None);
        assert_eq!(in_command("for a in b; do t --epochs 9; done", true).epochs, None);
    }
}
