//! What one line of a log says of progress, by the forms that it is of.

use regex::bytes::Captures;

use super::forms::{self, FormRole, ProgressForm};
use super::rule::{LogRule, text};
use super::tick::{Tick, number, seconds};

/// What a count is of, as far as its own line shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CountKind {
    Workflow,
    Bar,
    /// A bar whose label speaks of epochs without numbering one, as `Epochs:` does.
    Epochs,
    Steps,
    Percent,
    /// A percentage of one file or the like.
    Part,
}

/// A count that has a total.
#[derive(Clone, Copy)]
pub struct CountOfTotal<'a> {
    pub kind: CountKind,
    pub tick: Tick,
    /// What comes before it in the line.
    pub label: &'a [u8],
}

/// An epoch that a line numbers.
#[derive(Clone, Copy)]
pub struct Epoch {
    pub number: f64,
    pub total: Option<f64>,
    pub from_zero: bool,
}

/// One turn of a loop around everything else, or one stage of a script.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub name: &'a str,
    pub number: f64,
    pub total: Option<f64>,
    pub is_stage: bool,
}

/// How many steps a program says that it will take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StepPlan {
    UpTo(f64),
    More(f64),
}

/// All that a line says.
#[derive(Default)]
pub struct Sighting<'a> {
    pub count: Option<CountOfTotal<'a>>,
    pub epoch: Option<Epoch>,
    pub exact_epoch: Option<f64>,
    pub round: Option<Round<'a>>,
    /// A count with no total.
    pub step: Option<f64>,
    /// Seconds for each step.
    pub pace: Option<f64>,
    pub planned_epochs: Option<f64>,
    pub planned_steps: Option<StepPlan>,
    pub first_step: Option<f64>,
    pub heading: Option<&'a str>,
    /// The values in a table's row, by name.
    pub row: Vec<(String, &'a str)>,
    /// Every form that it is of.
    pub forms: Vec<&'static ProgressForm>,
    /// What comes before its count of steps, and before its epoch.
    label: Option<&'a [u8]>,
    epoch_label: Option<&'a [u8]>,
}

impl<'a> Sighting<'a> {
    /// Reads a line. `has_metrics` says that it has one whose name is known, and `heading` is that
    /// of the last table in the log.
    pub fn of(line: &'a [u8], has_metrics: bool, heading: &[String]) -> Self {
        let mut seen = Self::default();
        for (form, found) in forms::in_line(line) {
            if form.metrics.is_none_or(|wanted| wanted == has_metrics)
                && seen.take_row(form, &found, heading)
            {
                seen.forms.push(form);
                seen.take_settings(&found);
                seen.take_counts(line, form, &found);
            }
        }
        if seen.is_side_work() {
            seen.count = None;
            seen.epoch = None;
            seen.step = None;
        }
        // The number of a stage is no count of steps.
        if seen.round.is_some_and(|round| round.is_stage) {
            seen.count.take_if(|count| count.kind == CountKind::Steps && count.tick.total < 20.0);
        }
        if let Some(count) = &mut seen.count {
            count.tick.pace = count.tick.pace.or(seen.pace);
            let is_numbered = seen.epoch_label.is_some_and(|label| label.len() < count.label.len());
            let says_epoch = count.label.windows(5).any(|word| word.eq_ignore_ascii_case(b"epoch"));
            if count.kind == CountKind::Bar && says_epoch && !is_numbered {
                count.kind = CountKind::Epochs;
                seen.epoch = None;
            }
        }
        // A line that merely mentions an epoch, as "saved at epoch 3" does, or sets one, counts nothing.
        let is_count = LogRule::BareEpoch.is_in(line) || has_metrics;
        if !seen.has_steps() && (!is_count || LogRule::MentionedEpoch.is_in(line)) {
            seen.epoch.take_if(|epoch| epoch.total.is_none());
        }
        seen
    }

    pub fn has(&self, role: FormRole) -> bool {
        self.forms.iter().any(|form| form.role == role)
    }

    pub fn has_steps(&self) -> bool {
        self.count.is_some() || self.step.is_some()
    }

    /// Whether it shows the job at its work.
    pub fn counts(&self) -> bool {
        self.has_steps() || self.epoch.is_some()
    }

    /// Names the values of a row. A row that does not fit its heading is not of the form.
    fn take_row(&mut self, form: &ProgressForm, found: &Captures<'a>, heading: &[String]) -> bool {
        let Some(row) = text(found.name("row")) else { return true };
        let names = if form.columns.is_empty() { heading } else { &form.columns };
        if row.split_whitespace().count() != names.len() {
            return found.name("epoch").is_some();
        }
        self.row = names.iter().cloned().zip(row.split_whitespace()).collect();
        true
    }

    fn take_settings(&mut self, found: &Captures<'a>) {
        // Programs write 0 for "no limit".
        let total = |name| number(found.name(name)).filter(|total| *total > 0.0);
        if found.name("epoch").is_none() {
            self.planned_epochs = self.planned_epochs.or(total("epochs"));
        }
        let plan = total("steps").map(StepPlan::UpTo).or(total("more_steps").map(StepPlan::More));
        self.planned_steps = self.planned_steps.or(plan);
        self.first_step = self.first_step.or(number(found.name("first_step")));
        self.heading = self.heading.or(text(found.name("heading")));
    }

    fn take_counts(&mut self, line: &'a [u8], form: &ProgressForm, found: &Captures<'a>) {
        let value = |name| number(found.name(name));
        let pace = value("pace")
            .or(value("pace_ms").map(|time| time / 1000.0))
            .or(value("rate").filter(|rate| *rate > 0.0).map(f64::recip));
        self.pace = self.pace.or(pace);
        self.exact_epoch = self.exact_epoch.or(value("exact_epoch"));
        if self.count.is_none() {
            self.count = count(line, form.role, found, pace);
            self.label = self.count.map(|count| count.label).or(self.label);
        }
        if let (None, Some(step)) = (self.step, found.name("step")) {
            self.step = number(Some(step));
            self.label = self.label.or(Some(&line[..step.start()]));
        }
        if let (None, Some(number)) = (self.epoch, value("epoch")) {
            let total = value("epochs").or(value("last_epoch").map(|last| last + 1.0));
            self.epoch = Some(Epoch { number, total, from_zero: form.from_zero });
            self.epoch_label = found.name("epoch").map(|epoch| &line[..epoch.start()]);
        }
        if let (None, Some(number)) = (self.round, value("round")) {
            let name = text(found.name("name")).unwrap_or("stage");
            let is_stage = form.role == FormRole::Stage;
            self.round = Some(Round { name, number, total: value("rounds"), is_stage });
        }
    }

    /// Whether it counts something like validation or a download. The summary of an epoch does not,
    /// though it may well mention validation after the epoch's number.
    fn is_side_work(&self) -> bool {
        if self.has(FormRole::Side) {
            return true;
        }
        let Some(label) = self.label.or(self.epoch_label) else { return false };
        !self.has(FormRole::Workflow) && forms::is_side_label(label)
    }
}

fn count<'a>(
    line: &'a [u8],
    role: FormRole,
    found: &Captures<'a>,
    pace: Option<f64>,
) -> Option<CountOfTotal<'a>> {
    if let Some(percent) = number(found.name("percent")) {
        let tick = Tick::checked(percent, 100.0)?;
        if role == FormRole::Part {
            return Some(CountOfTotal { kind: CountKind::Part, tick, label: &[] });
        }
        return Some(CountOfTotal { kind: CountKind::Percent, tick, label: line });
    }
    let done = found.name("done")?;
    let mut tick = Tick::checked(number(Some(done))?, number(found.name("total"))?)?;
    tick.elapsed = seconds(found.name("elapsed"));
    tick.pace = pace.or_else(|| tick.pace_for(seconds(found.name("left"))));
    let kind = match role {
        FormRole::Workflow => CountKind::Workflow,
        FormRole::Bar => CountKind::Bar,
        _ => CountKind::Steps,
    };
    Some(CountOfTotal { kind, tick, label: &line[..done.start()] })
}
