//! What the scheduler's rules hold against a script's request.

use super::{ScriptFinding, line_of, refusal};
use crate::insight::fit;
use crate::launch::outlook::Warning;
use crate::launch::shape::joint_refusal;
use crate::model::demand::Demand;
use crate::model::policy::PartitionRules;
use crate::query::Query;
use crate::query::readings::Readings;
use crate::scheduler::slurm::directives::{Directives, lines};

/// How many other partitions a mend names.
const MOST_PARTITIONS: usize = 4;

/// Finds the partitions in which a script, with these options, would be refused or never run.
pub fn barred(script: &str, options: &[String], readings: &Readings<'_>) -> Vec<ScriptFinding> {
    let mut findings = Vec::new();
    for (index, demand) in demands(script, options).iter().enumerate() {
        let Some(demand) = demand else { continue };
        let forecast = fit::forecast(demand, readings);
        if !forecast.is_hopeless {
            findings.extend(forecast.barred.iter().map(|(partition, problem)| {
                let message = format!(
                    "the job cannot use partition {partition}: {}; take that off the list",
                    problem.message
                );
                ScriptFinding::warning(line_of(script, &["partition"]), message)
            }));
            continue;
        }
        let problem =
            joint_refusal(forecast.barred.into_iter().map(|(_, problem)| problem).collect());
        let line = match problem.option.as_ref().and_then(|name| lines::line_of(script, name)) {
            Some(line) => line,
            None => culprit(script, options, index, readings),
        };
        let mend = match other_partitions(demand, readings).as_slice() {
            [] if matches!(problem.option.as_deref(), Some("account" | "qos" | "reservation")) => {
                "`slurmtop limits --all` lists those that you may use".to_owned()
            }
            [] => "change the request, which fits no partition".to_owned(),
            names => format!("change that, or use partition {}", names.join(" or ")),
        };
        let message = format!("the job can never start: {}; {mend}", problem.message);
        findings.push(ScriptFinding::error(line, message));
    }
    findings
}

/// Tells of a limit on the jobs that a user may have in the queue, in the `words` of `sbatch`.
pub fn at_limit(script: &str, words: &str) -> ScriptFinding {
    let message = format!(
        "sbatch refuses it now, since you would have too many jobs in the queue, where each task \
         of an array counts ({words}); submit fewer, or wait for others to end"
    );
    ScriptFinding::error(line_of(script, &["array", "qos"]), message)
}

/// Puts a warning about the launch as a whole on the line that can mend it.
pub fn placed(script: &str, warning: Warning) -> ScriptFinding {
    match warning {
        Warning::Barrier(words) => ScriptFinding::warning(line_of(script, &["time"]), words),
        Warning::Remark(words) => ScriptFinding::note(line_of(script, &["partition"]), words),
    }
}

/// One for each component. `sbatch` is left to judge those that cannot be read.
fn demands(script: &str, options: &[String]) -> Vec<Option<Demand>> {
    let directives = Directives::of(script).with(options);
    directives.components().iter().map(|component| component.demand().ok()).collect()
}

/// Finds the line without which a component could run. The partition's comes last, since most
/// requests fit some other.
fn culprit(script: &str, options: &[String], component: usize, readings: &Readings<'_>) -> usize {
    let mut written = lines::written(script);
    written.sort_by_key(|option| option.is("partition"));
    let could_run_without = |line: &usize| {
        let rest = refusal::without_line(script.as_bytes(), *line);
        match demands(&String::from_utf8_lossy(&rest), options).get(component) {
            Some(Some(demand)) => !fit::forecast(demand, readings).is_hopeless,
            _ => false,
        }
    };
    let line = written.iter().map(|option| option.line).find(could_run_without);
    line.unwrap_or_else(|| line_of(script, &["partition"]))
}

fn other_partitions(demand: &Demand, readings: &Readings<'_>) -> Vec<String> {
    let all = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
    let could_run_in = |name: &String| {
        let moved = Demand { partitions: vec![name.clone()], ..demand.clone() };
        !readings.optionally(|| fit::forecast(&moved, readings)).is_hopeless
    };
    let names = all.iter().map(|rules| rules.name.to_string());
    names.filter(could_run_in).take(MOST_PARTITIONS).collect()
}
