//! The options for `sbatch` that generated scripts and the user's own have in common.

use crate::model::error::BadRequest;
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm::sbatch::Directives;

/// The options that are the same for a generated script and for the user's own.
pub(super) fn common_options(settings: &LaunchSettings) -> Result<Vec<String>, BadRequest> {
    let option = |name: &str, value: Option<&str>| value.map(|value| format!("--{name}={value}"));
    let mut options: Vec<String> = [
        option("mem", settings.mem.map(|memory| memory.to_string()).as_deref()),
        option("qos", settings.qos.as_deref()),
        option("account", settings.account.as_deref()),
        option("constraint", settings.constraint.as_deref()),
        settings.exclusive.then(|| "--exclusive".into()),
        option("mail-user", settings.email.as_deref()),
        option(
            "mail-type",
            settings.email.as_ref().map(|_| settings.mail_type.as_deref().unwrap_or("END,FAIL")),
        ),
    ]
    .into_iter()
    .flatten()
    .collect();
    for directive in &settings.directives {
        options.extend(Directives::extra(directive)?);
    }
    Ok(options)
}

pub(super) fn gres(settings: &LaunchSettings, per_node: u32) -> String {
    format!(
        "--gres=gpu:{}{per_node}",
        settings.gpu_type.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default()
    )
}

pub fn stem(path: &str) -> String {
    std::path::Path::new(path)
        .file_stem()
        .map_or("job".into(), |stem| stem.to_string_lossy().into_owned())
}
