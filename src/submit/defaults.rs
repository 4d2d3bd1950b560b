//! Completes a launch's settings from the caller's environment and folder.

use crate::host::caller::Caller;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::Work;
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm::directives::Directives;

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
