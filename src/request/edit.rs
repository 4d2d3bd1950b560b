//! The changes of an edit, as typed on the command line or in the dashboard.

use std::time::Duration;

use clap::{Args, value_parser};

use super::resources::time_limit;
use super::words;
use crate::model::edit::Change;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::units::{Bytes, MINUTE, parse_size};
use crate::text::{did_you_mean, is_unsafe};

const NONE: &str = "none";
const DEPENDENCY_KINDS: [&str; 7] =
    ["after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer", "singleton"];

/// What to change of waiting jobs.
#[derive(Debug, Args)]
#[command(next_help_heading = "Changes")]
pub struct ChangeArgs {
    /// The time limit, such as 2h30m; a bare number is minutes
    #[arg(short, long, value_name = "T", value_parser = time_limit)]
    time: Option<Duration>,
    /// Let Slurm lower the time limit as far as this, to start sooner; or none
    #[arg(long, value_name = "T", value_parser = least_time)]
    time_min: Option<Duration>,
    /// Partitions, as a comma list
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = word)]
    partition: Vec<String>,
    /// The quality of service
    #[arg(short, long, value_name = "NAME", value_parser = word)]
    qos: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_name = "NAME", value_parser = word)]
    account: Option<String>,
    /// The reservation to run in, or none
    #[arg(long, value_name = "NAME", value_parser = word)]
    reservation: Option<String>,
    /// Memory on each node, such as 16G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    mem: Option<Bytes>,
    /// Memory for each CPU
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with = "mem")]
    mem_per_cpu: Option<Bytes>,
    /// CPUs for each task
    #[arg(long, visible_alias = "cpus-per-task", value_name = "N", value_parser = value_parser!(u32).range(1..=65_533))]
    cpus: Option<u32>,
    /// The name of the jobs
    #[arg(short, long, value_parser = name)]
    name: Option<String>,
    /// What the jobs wait for, such as afterok:12:13 or singleton, in place of what they do now; or none
    #[arg(long, value_name = "LIST", value_parser = dependency)]
    dependency: Option<String>,
    /// Start only once these jobs have completed; short for --dependency afterok:JOB
    #[arg(long, value_name = "JOB", value_delimiter = ',', conflicts_with = "dependency")]
    after: Vec<JobId>,
    /// The most tasks of an array that run at once, or none
    #[arg(long, value_name = "N", value_parser = most_running)]
    max_running: Option<u32>,
}

fn least_time(text: &str) -> Result<Duration, BadRequest> {
    if text == NONE { Ok(Duration::ZERO) } else { time_limit(text) }
}

fn most_running(text: &str) -> Result<u32, BadRequest> {
    match text.parse() {
        _ if text == NONE => Ok(0),
        Ok(count @ 1..=4_000_000) => Ok(count),
        _ => {
            Err("give a number from 1 on, or none; `slurmtop hold` stops tasks from starting"
                .into())
        }
    }
}

fn word(text: &str) -> Result<String, BadRequest> {
    let text = text.trim();
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || is_unsafe(c)) {
        return Err("it must be one word".into());
    }
    Ok(text.to_owned())
}

fn name(text: &str) -> Result<String, BadRequest> {
    if text.trim().is_empty() || text.contains(is_unsafe) {
        return Err("a name must be text on one line".into());
    }
    Ok(text.trim().to_owned())
}

fn dependency(text: &str) -> Result<String, BadRequest> {
    if text == NONE || text.is_empty() {
        return Ok(String::new());
    }
    for condition in text.split([',', '?']) {
        let (kind, jobs) = condition.split_once(':').unwrap_or((condition, ""));
        if !DEPENDENCY_KINDS.contains(&kind) {
            let hint = did_you_mean(kind, DEPENDENCY_KINDS);
            return Err(bad_request!(
                "{kind:?} is no kind of dependency{hint}; write it as in afterok:12"
            ));
        }
        let is_id = |job: &str| job.split('+').next().is_some_and(|id| id.parse::<JobId>().is_ok());
        if kind != "singleton" && !jobs.split(':').all(is_id) {
            return Err(bad_request!(
                "{condition:?} must name jobs by their ids, as in {kind}:12:13"
            ));
        }
    }
    Ok(text.to_owned())
}

impl ChangeArgs {
    pub fn to_changes(&self) -> Result<Vec<Change>, BadRequest> {
        let in_minutes = |time: Duration| {
            MINUTE.saturating_mul(u32::try_from(time.as_secs().div_ceil(60)).unwrap_or(u32::MAX))
        };
        let mut changes = Vec::new();
        changes.extend(self.time.map(in_minutes).map(Change::Time));
        changes.extend(self.time_min.map(in_minutes).map(Change::LeastTime));
        if !self.partition.is_empty() {
            changes.push(Change::Partitions(self.partition.join(",")));
        }
        // Slurm lower-cases these names.
        changes.extend(self.qos.as_ref().map(|name| Change::Qos(name.to_lowercase())));
        changes.extend(self.account.as_ref().map(|name| Change::Account(name.to_lowercase())));
        if let Some(name) = &self.reservation {
            let name = if name == NONE { String::new() } else { name.clone() };
            changes.push(Change::Reservation(name));
        }
        changes.extend(self.mem.map(Change::MemoryPerNode));
        changes.extend(self.mem_per_cpu.map(Change::MemoryPerCpu));
        changes.extend(self.cpus.map(Change::CpusPerTask));
        changes.extend(self.name.clone().map(Change::Name));
        changes.extend(self.dependency.clone().map(Change::Dependency));
        if !self.after.is_empty() {
            let ids: Vec<String> = self.after.iter().map(ToString::to_string).collect();
            changes.push(Change::Dependency(format!("afterok:{}", ids.join(":"))));
        }
        changes.extend(self.max_running.map(Change::MostRunning));
        if changes.is_empty() {
            return Err("say what to change, as with --time 2h or --partition NAME".into());
        }
        Ok(changes)
    }
}

/// Reads options that were typed as one line.
pub fn parse_line(line: &str) -> Result<Vec<Change>, BadRequest> {
    words::parse_line::<ChangeArgs>(line)?.to_changes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::edit::options;

    #[test]
    fn the_options_of_an_edit_read_back_as_they_are_written() {
        let line = "--time 25h05m --time-min none --partition a,b --qos low --mem 1500M --cpus 4 \
            --name='my job' --dependency afterok:1:2_3 --max-running none";
        assert_eq!(options(&parse_line(line).unwrap()), line);
        assert_eq!(
            options(&parse_line("--after 7,8 --time 0:30 -A X").unwrap()),
            "--time 1m --account x --dependency afterok:7:8"
        );
    }

    #[test]
    fn a_slip_is_refused_with_its_cause() {
        for (line, words) in [
            ("", "say what to change"),
            ("--dependency aftrok:1", "did you mean \"afterok\""),
            ("--dependency afterok:train", "by their ids"),
            ("--dependency 12", "as in afterok:12"),
            ("--max-running 0", "slurmtop hold"),
            ("--qos 'a b'", "one word"),
            ("--mem 16", "with a unit"),
        ] {
            let problem = parse_line(line).unwrap_err().message;
            assert!(problem.contains(words), "{line}: {problem}");
        }
    }
}
