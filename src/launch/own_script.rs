//! Plans the user's own batch script, which goes in unchanged.

use super::options::{common_options, gres, push_option, stem, typed_gpus};
use crate::model::error::{BadRequest, bad_request};
use crate::model::policy::PartitionRules;
use crate::model::tasks::TaskSet;
use crate::plan::Spec;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::scheduler::slurm::directives::Directives;

/// Makes the spec of a script, in which the settings override its directives. `settings` are those
/// `given`, with the site's defaults.
pub fn script_spec(
    file_name: &str,
    text: &ScriptText,
    given: &LaunchSettings,
    settings: &LaunchSettings,
    partitions: &[PartitionRules],
) -> Result<Spec, BadRequest> {
    check_needs_no_change(given, settings)?;
    let own = Directives::checked(text.as_bytes()).map_err(|problem| problem.about(file_name))?;
    let nodes = settings.nodes.or(own.nodes()).unwrap_or(1);
    let gpus = asked_gpus(settings, nodes)?;
    let partition = settings.partition.as_deref().or(own.get("partition"));
    let rules = partitions.iter().find(|rules| match partition {
        Some(name) => rules.name.as_str() == name,
        None => rules.is_default,
    });
    let time = time_limit(settings, &own, rules)?;

    let mut options = Vec::new();
    if let Some(gpus) = gpus {
        options.push(gpu_override(settings, &own, gpus, nodes));
    }
    push_option(&mut options, "nodes", settings.nodes);
    push_option(&mut options, "ntasks-per-node", settings.tasks_per_node);
    push_option(&mut options, "cpus-per-task", settings.cpus);
    push_option(&mut options, "time", settings.time);
    push_option(&mut options, "partition", settings.partition.as_ref());
    push_option(&mut options, "signal", settings.signal);
    options.extend(common_options(settings)?);

    let name = settings.name.as_deref().or(own.get("job-name"));
    Ok(Spec {
        name: name.map_or_else(|| stem(file_name), str::to_owned),
        command: file_name.to_owned(),
        layout: None,
        gpus: gpus.or(own.gpus(nodes)),
        partition: partition.map(str::to_owned),
        time,
        own_ranks: false,
        options,
        purge_modules: false,
        modules: Vec::new(),
        points: array_tasks(&own)?,
    })
}

/// Refuses the settings that only a generated script can carry out.
fn check_needs_no_change(
    given: &LaunchSettings,
    settings: &LaunchSettings,
) -> Result<(), BadRequest> {
    let options = [
        // A module that the site adds is not the user's fault, and is left out.
        ("module", !given.modules.is_empty()),
        ("image", settings.image.is_some()),
        ("setup", !settings.setup.is_empty()),
        ("verbose", settings.verbose),
        ("own-ranks", settings.own_ranks),
        ("gpus-per-task", settings.gpus_per_task.is_some()),
        ("requeue", settings.requeue.is_some()),
    ];
    let used: Vec<&str> =
        options.into_iter().filter(|(_, is_set)| *is_set).map(|(option, _)| option).collect();
    const PROBLEM: &str = "--script is submitted unchanged, so it takes none of --module, --image, --setup, --verbose, --own-ranks, --gpus-per-task and --requeue";
    match used[..] {
        [] => Ok(()),
        [only] => Err(BadRequest::from(PROBLEM).of_option(only)),
        _ => Err(PROBLEM.into()),
    }
}

/// Counts the GPUs that the settings ask for in all. A type with no count means one on each node.
fn asked_gpus(settings: &LaunchSettings, nodes: u32) -> Result<Option<u32>, BadRequest> {
    match settings.gpus.first() {
        Some(gpus) if !gpus.is_multiple_of(nodes) => Err(bad_request!(
            "--gpus is the total, and cannot be spread evenly over the script's {nodes} nodes"
        )
        .of_option("gpus")),
        Some(&gpus) => Ok(Some(gpus)),
        None if settings.gpu_type.is_some() => Ok(Some(nodes)),
        None => Ok(None),
    }
}

/// Asks for GPUs in the way that the script does, since an option only overrides the directive of
/// the same name.
fn gpu_override(settings: &LaunchSettings, own: &Directives, gpus: u32, nodes: u32) -> String {
    if own.get("gpus").is_some() {
        format!("--gpus={}", typed_gpus(settings, gpus))
    } else if own.get("gpus-per-node").is_some() {
        format!("--gpus-per-node={}", typed_gpus(settings, gpus / nodes))
    } else if gpus == 0 {
        "--gres=none".into()
    } else {
        gres(settings, gpus / nodes)
    }
}

/// Finds the longest that the job can run, and refuses a time that its partition does not allow.
fn time_limit(
    settings: &LaunchSettings,
    own: &Directives,
    rules: Option<&PartitionRules>,
) -> Result<Option<Minutes>, BadRequest> {
    let asked = settings.time.or(own.get("time").and_then(|time| time.parse().ok()));
    let Some(rules) = rules else { return Ok(asked) };
    let most = rules.max_time.duration();
    let Some(time) = asked else { return Ok(rules.default_time.or(most).map(Minutes::of)) };
    // A QoS can lift the partition's limit.
    let has_qos = settings.qos.is_some() || own.get("qos").is_some();
    if let Some(most) = most
        && time.duration() > most
        && !has_qos
    {
        let problem =
            bad_request!("it asks for {time}, and its partition allows {}", Minutes::of(most));
        return Err(if settings.time.is_some() { problem.of_option("time") } else { problem });
    }
    Ok(Some(time))
}

fn array_tasks(own: &Directives) -> Result<Option<String>, BadRequest> {
    let Some(tasks) = own.get("array") else { return Ok(None) };
    if TaskSet::parse(tasks).is_err() {
        return Err(bad_request!("--array={tasks} is not a list of tasks"));
    }
    Ok(Some(tasks.to_owned()))
}

/// Picks the part of a pipeline's defaults that a script can take, and does not settle itself.
pub fn defaults_for_script(text: &ScriptText, defaults: &LaunchSettings) -> LaunchSettings {
    let own = Directives::of(&text.to_text());
    let is_open = |name| !own.has(name);
    let mut taken = LaunchSettings::default();
    if is_open("cpus-per-task") {
        taken.cpus = defaults.cpus;
    }
    if is_open("mem") && is_open("mem-per-cpu") && is_open("mem-per-gpu") {
        taken.mem = defaults.mem;
    }
    if is_open("time") {
        taken.time = defaults.time;
    }
    if is_open("partition") {
        taken.partition = defaults.partition.clone();
    }
    if is_open("qos") {
        taken.qos = defaults.qos.clone();
    }
    if is_open("account") {
        taken.account = defaults.account.clone();
    }
    if is_open("constraint") {
        taken.constraint = defaults.constraint.clone();
    }
    taken
}
