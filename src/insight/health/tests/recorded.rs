//! Replays the logs of real programs, from fixtures/logs, cut at many points.

use std::fs;
use std::path::Path;

use super::*;

/// About how many cuts each log gets, besides one at each step.
const CUTS: usize = 150;
/// How far a percentage may be from the steps around it. Programs round, and count their last step.
const TOLERANCE: f64 = 0.021;

/// A job's stdout and stderr, and their sizes each time that it had done some more of its work.
struct Recording {
    name: String,
    logs: [Vec<u8>; 2],
    truth: Vec<(f64, [usize; 2])>,
}

fn recordings() -> Vec<Recording> {
    let mut all = Vec::new();
    for folder in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/logs")).unwrap()
    {
        let folder = folder.unwrap().path();
        let Ok(truth) = fs::read_to_string(folder.join("truth.tsv")) else { continue };
        let row = |line: &str| {
            let cells: Vec<&str> = line.split('\t').collect();
            (cells[0].parse().unwrap(), [1, 2].map(|at| cells[at].parse().unwrap()))
        };
        all.push(Recording {
            name: folder.file_name().unwrap().to_str().unwrap().to_owned(),
            logs: ["stdout", "stderr"].map(|name| fs::read(folder.join(name)).unwrap()),
            truth: truth.lines().map(row).collect(),
        });
    }
    assert!(all.len() >= 25);
    all
}

/// The sizes of the two logs at some moment, and the least and the most that the job had done by then.
struct Cut {
    sizes: [usize; 2],
    done: (f64, f64),
}

impl Recording {
    /// Cuts at each step, and at bytes between steps, in the middle of lines too.
    fn cuts(&self) -> Vec<Cut> {
        let ends = self.logs.each_ref().map(Vec::len);
        let marks = [&[(0.0, [0, 0])], &self.truth[..], &[(1.0, ends)]].concat();
        let stride = (ends[0] + ends[1]) / CUTS + 1;
        let mut cuts = Vec::new();
        for (index, pair) in marks.windows(2).enumerate() {
            let (from, to) = (pair[0].1, pair[1].1);
            let parts = (to[0] + to[1]).saturating_sub(from[0] + from[1]) / stride + 1;
            // A log is written a little before or after the step is noted, and in blocks if it is buffered.
            let since_written = marks[..=index].iter().rposition(|(_, sizes)| *sizes != from);
            let least = marks[since_written.unwrap_or(0).saturating_sub(1)].0;
            let most = marks[(index + 2).min(marks.len() - 1)].0;
            for part in 1..=parts {
                let sizes = [0, 1].map(|log| from[log] + (to[log] - from[log]) * part / parts);
                cuts.push(Cut { sizes, done: (least, most) });
            }
        }
        cuts
    }

    /// Judges the job at each cut: by one look, or by following its logs from cut to cut.
    fn replay(&self, is_followed: bool, command: &str) -> Vec<(Cut, Health)> {
        let fresh = || (Gatherer::new(totals::in_command(command, false), None), 0);
        let mut readers = [fresh(), fresh()];
        let mut judged = Vec::new();
        for (index, cut) in self.cuts().into_iter().enumerate() {
            if !is_followed {
                readers = [fresh(), fresh()];
            }
            let now = if is_followed { index as u64 / 10 + 1 } else { 1 };
            for ((gatherer, read), (log, size)) in
                readers.iter_mut().zip(self.logs.iter().zip(cut.sizes))
            {
                let bytes = &log[*read..*read + lines::whole(&log[*read..size])];
                if !bytes.is_empty() {
                    let quota = if is_followed { 1000 } else { 12 };
                    gatherer.absorb(Piece { bytes, offset: *read as u64, quota }, at(now), &[]);
                    *read += lines::settled(&log[*read..size]);
                }
            }
            let digests = readers.each_ref().map(|(gatherer, _)| gatherer.digest());
            judged.push((cut, judge(&digests, now + 60)));
        }
        judged
    }

    /// The total that a user would give on the command line, where the log has none.
    fn command(&self) -> &'static str {
        if self.name.starts_with("lightning") { "python train.py --max_epochs 4" } else { "" }
    }
}

#[test]
fn no_cut_gives_a_wrong_percentage_or_an_alert_for_a_healthy_job() {
    let mut faults = Vec::new();
    for recording in recordings() {
        // Snakemake counts its last rule, which does no work, as a step.
        let tolerance = if recording.name.starts_with("snakemake") { 0.1 } else { TOLERANCE };
        for is_followed in [true, false] {
            for (Cut { sizes, done }, health) in recording.replay(is_followed, recording.command())
            {
                let fraction = health.progress.map(|progress| progress.fraction);
                let is_wrong = fraction
                    .is_some_and(|own| own < done.0 - tolerance || own > done.1 + tolerance);
                let is_alarmed = recording.name.ends_with("healthy") && !health.alerts.is_empty();
                if is_wrong || is_alarmed {
                    let Recording { name, .. } = &recording;
                    faults.push(format!(
                        "{name} at {sizes:?}: {fraction:?} for {done:?}, {:?}",
                        health.alerts
                    ));
                    break;
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_log_that_tells_is_read_and_one_that_does_not_says_what_would_help() {
    for recording in recordings().iter().filter(|each| each.name.ends_with("healthy")) {
        let mut judged = recording.replay(true, recording.command());
        judged.retain(|(cut, _)| cut.done.0 > 0.1 && cut.done.1 < 0.95);
        let told = judged.iter().filter(|(_, health)| health.progress.is_some()).count();
        let name = recording.name.as_str();
        let help = match name {
            "lightning-rich-healthy" => "TQDMProgressBar",
            "lammps-healthy" => "-echo screen",
            _ => {
                assert!(told > 0 && told == judged.len(), "{name}: {told} of {}", judged.len());
                continue;
            }
        };
        let (_, health) = &recording.replay(true, "")[recording.cuts().len() * 2 / 3];
        assert!(health.hint.is_some_and(|hint| hint.contains(help)), "{name}: {health:?}");
    }
}

#[test]
fn every_program_that_diverged_raises_the_alert() {
    for recording in recordings().iter().filter(|each| each.name.ends_with("diverging")) {
        for is_followed in [true, false] {
            let (_, health) = recording.replay(is_followed, "").pop().unwrap();
            let is_raised =
                |alert: &Alert| matches!(alert.alert, AlertKind::NotANumber | AlertKind::BlownUp);
            assert!(health.alerts.iter().any(is_raised), "{}: {health:?}", recording.name);
        }
    }
}

#[test]
fn lightning_without_its_total_gives_only_the_stage() {
    let recording =
        recordings().into_iter().find(|each| each.name == "lightning-tqdm-healthy").unwrap();
    let judged = recording.replay(true, "");
    let (_, health) = judged.iter().find(|(cut, _)| cut.done.0 > 0.55).unwrap();
    assert_eq!((health.progress, health.stage.as_ref().unwrap().name.as_str()), (None, "epoch 2"));
    assert!(health.hint.unwrap().contains("max_epochs"));
    let names: Vec<&str> = health.metrics.iter().map(|metric| metric.name.as_str()).collect();
    assert_eq!(names, ["train_loss", "val_loss"]);
}
