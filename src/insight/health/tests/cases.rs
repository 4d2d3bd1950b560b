//! Whole logs in the forms of real programs. They are model-written and model-labelled.

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct Case {
    id: String,
    log: String,
    /// Of the whole job, or `None` where the log does not tell.
    percent: Option<f64>,
    alerts: Vec<String>,
    /// As it is shown, where the case is about that.
    stage: Option<String>,
}

fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("../../../../fixtures/cases/progress.jsonl").lines();
    lines.map(|line| serde_json::from_str(line).unwrap())
}

/// What is wrong with the answer to a case, when about `quota` of its lines are read.
fn fault(case: &Case, quota: usize) -> Option<String> {
    let mut gatherer = Gatherer::default();
    let bytes = &case.log.as_bytes()[..lines::whole(case.log.as_bytes())];
    gatherer.absorb(Piece { bytes, offset: 0, quota }, at(5), &[]);
    let health = judge(&[gatherer.digest()], 65);
    let percent = health.progress.map(|progress| 100.0 * progress.fraction);
    let is_right = match (percent, case.percent) {
        (Some(own), Some(right)) => (own - right).abs() <= 0.1,
        (own, right) => own == right,
    };
    let name = |alert: &Alert| match alert.alert {
        AlertKind::ErrorInLog => Some("error_in_log"),
        AlertKind::NotANumber | AlertKind::BlownUp => Some("not_a_number"),
        AlertKind::Stalled => Some("stalled"),
        // The cases give no time limit.
        _ => None,
    };
    let alerts: Vec<&str> = health.alerts.iter().filter_map(name).collect();
    let stage = health.stage.map(|stage| match stage.fraction {
        Some(fraction) => format!("{}, {:.0}%", stage.name, 100.0 * fraction),
        None => stage.name,
    });
    if is_right && alerts == case.alerts && (case.stage.is_none() || stage == case.stage) {
        return None;
    }
    Some(format!("{}: {percent:?} for {:?}, {alerts:?}, {stage:?}", case.id, case.percent))
}

#[test]
fn each_case_gives_its_percentage_and_its_alerts_however_few_lines_are_read() {
    for quota in [1000, 1] {
        let faults: Vec<String> = cases().filter_map(|case| fault(&case, quota)).collect();
        assert!(faults.is_empty(), "with a quota of {quota}: {faults:#?}");
    }
}
