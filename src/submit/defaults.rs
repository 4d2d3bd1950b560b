//! Completes a launch's settings from the caller's environment and folder.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use crate::host::caller::{Caller, KEPT_VARIABLES};
use crate::launch::bash;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm;
use crate::scheduler::slurm::directives::Directives;

/// These are the same in each of a user's shells, or are set anew for a job.
#[rustfmt::skip]
const NEED_NO_RECORD: [&str; 12] = [
    "HOME", "USER", "LOGNAME", "SHELL", "PWD", "OLDPWD", "HOSTNAME", "TMPDIR", "LANG", "TERM",
    "CUDA_VISIBLE_DEVICES", "_",
];

/// Takes the `SBATCH_` variables that sites set on purpose. They become part of the plan, since
/// `sbatch` is run without them. A script's own directive wins over them.
pub(super) fn take_from_environment(work: &Work, settings: &mut LaunchSettings, caller: &Caller) {
    let own = match work {
        Work::Script { text, .. } => Directives::of(&text.to_text()),
        _ => Directives::default(),
    };
    let default = |name: &str| {
        if own.has(name) {
            return None;
        }
        caller.variable(&format!("SBATCH_{}", name.to_uppercase())).map(str::to_owned)
    };
    settings.account = settings.account.take().or(default("account"));
    settings.qos = settings.qos.take().or(default("qos"));
    settings.partition = settings.partition.take().or(default("partition"));
    settings.reservation = settings.reservation.take().or(default("reservation"));
}

/// Gives each variable of `--env` that has no value the one that the caller has now.
pub(super) fn record_variables(
    settings: &mut LaunchSettings,
    caller: &Caller,
) -> Result<(), BadRequest> {
    for name in settings.env.iter_mut().filter(|entry| !entry.contains('=')) {
        let Some(value) = caller.variables.get(OsStr::new(name)).and_then(|value| value.to_str())
        else {
            let problem = bad_request!(
                "--env {name}: that variable is not exported here, or is not UTF-8; write \
                 {name}=VALUE"
            );
            return Err(problem.of_option("env"));
        };
        *name = format!("{name}={value}");
    }
    Ok(())
}

/// Warns of the variables that the commands take from this shell, and a retry would take from its own.
pub fn unrecorded_variables<'a>(
    launches: impl IntoIterator<Item = &'a LaunchSettings>,
    caller: &Caller,
) -> Option<String> {
    let mut names = BTreeSet::new();
    for settings in launches {
        let is_unrecorded = |name: &String| {
            caller.variable(name).is_some()
                && !KEPT_VARIABLES.contains(&name.as_str())
                && !NEED_NO_RECORD.contains(&name.as_str())
                && !slurm::is_job_variable(name)
                && settings.variables().all(|(own, _)| own != name)
        };
        let script = [&settings.setup[..], &settings.commands].concat().join("\n");
        if script.contains('$') {
            names.extend(bash::inherited_variables(&script).into_iter().filter(is_unrecorded));
        }
    }
    if names.is_empty() {
        return None;
    }
    let used: Vec<String> = names.iter().map(|name| format!("${name}")).collect();
    let options: Vec<String> = names.iter().map(|name| format!("--env {name}")).collect();
    Some(format!(
        "a retry would take {} from whichever shell it runs in; {} records today's value",
        used.join(", "),
        options.join(" ")
    ))
}

/// Makes the path of a container image absolute, and checks that it is there.
pub(super) fn find_image(settings: &mut LaunchSettings, caller: &Caller) -> Result<(), BadRequest> {
    let Some(image) = settings.image.as_mut().filter(|image| !image.contains("://")) else {
        return Ok(());
    };
    let folder = match caller.variable("SINGULARITY_ALLOWED_DIR") {
        Some(allowed) if !image.contains('/') => allowed,
        _ => ".",
    };
    let path = caller.folder.join(folder).join(&image);
    let path = std::path::absolute(&path).unwrap_or(path);
    *image = path.display().to_string();
    if !path.exists() {
        return Err(bad_request!("the image {image} does not exist").of_option("image"));
    }
    Ok(())
}
