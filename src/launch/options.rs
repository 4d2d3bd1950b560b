//! The options for `sbatch` that generated scripts and the user's own have in common.

use std::fmt::Display;
use std::path::Path;

use crate::model::error::BadRequest;
use crate::plan::settings::{LaunchSettings, ONE_KIND_OF_MEMORY};
use crate::plan::values::PreLimitSignal;
use crate::scheduler::slurm::directives::{Directives, MEMORY_OPTIONS};

/// Adds `--name=value`, if there is a value.
pub(super) fn push_option(options: &mut Vec<String>, name: &str, value: Option<impl Display>) {
    if let Some(value) = value {
        options.push(format!("--{name}={value}"));
    }
}

/// Lists the options that are the same for a generated script and for the user's own.
pub(super) fn common_options(settings: &LaunchSettings) -> Result<Vec<String>, BadRequest> {
    let mut options = Vec::new();
    push_option(&mut options, "mem", settings.mem);
    push_option(&mut options, "mem-per-cpu", settings.mem_per_cpu);
    push_option(&mut options, "mem-per-gpu", settings.mem_per_gpu);
    push_option(&mut options, "time-min", settings.time_min);
    push_option(&mut options, "reservation", settings.named_reservation());
    push_option(&mut options, "qos", settings.qos.as_ref());
    push_option(&mut options, "account", settings.account.as_ref());
    push_option(&mut options, "constraint", settings.constraint.as_ref());
    if settings.exclusive {
        options.push("--exclusive".into());
    }
    if let Some(address) = &settings.email {
        let events = settings.mail_type.as_deref().unwrap_or("END,FAIL");
        options.push(format!("--mail-user={address}"));
        options.push(format!("--mail-type={events}"));
    }
    for directive in &settings.directives {
        let extra = Directives::extra(directive).map_err(|problem| problem.of_option("directive"));
        options.extend(extra?);
    }
    let all = Directives::default().with(&options);
    if MEMORY_OPTIONS.iter().filter(|name| all.has(name)).count() > 1 {
        return Err(BadRequest::from(ONE_KIND_OF_MEMORY).of_option("directive"));
    }
    Ok(options)
}

/// Finds the signal to send before the time limit. A job that is requeued always gets one.
pub(super) fn pre_limit_signal(settings: &LaunchSettings) -> Option<PreLimitSignal> {
    match settings.signal {
        None if settings.requeue.is_some() => Some(PreLimitSignal::default()),
        given => given,
    }
}

/// Finds the signal that tells the batch script of the time limit. It cannot be TERM, which also
/// comes when the job is cancelled.
pub(super) fn batch_signal(program: PreLimitSignal) -> PreLimitSignal {
    if program.signal == "TERM" { PreLimitSignal { signal: "USR1", ..program } } else { program }
}

/// Whether a job adds to its logs, and so does not empty them as it starts.
pub fn appends_to_logs(directives: &Directives) -> bool {
    directives.get("open-mode").is_some_and(|mode| mode.starts_with(['a', 'A']))
}

/// Names a job after a file: the file's name without its extension, or else `job`.
pub fn stem(path: &str) -> String {
    Path::new(path).file_stem().map_or("job".into(), |stem| stem.to_string_lossy().into_owned())
}
