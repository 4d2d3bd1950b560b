//! Plans the user's own batch script, which goes in unchanged.

use super::options::{common_options, gres, stem};
use crate::model::error::{BadRequest, bad_request};
use crate::model::policy::PartitionRules;
use crate::model::tasks::TaskSet;
use crate::plan::Spec;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::scheduler::slurm::sbatch::Directives;

/// `settings` are those `given`, with the site's defaults.
pub fn script_spec(
    file_name: &str,
    text: &str,
    given: &LaunchSettings,
    settings: &LaunchSettings,
    partitions: &[PartitionRules],
) -> Result<Spec, BadRequest> {
    let s = settings;
    if !given.modules.is_empty()
        || s.image.is_some()
        || !s.setup.is_empty()
        || s.verbose
        || s.own_ranks
        || s.requeue.is_some()
        || s.gpus_per_task.is_some()
    {
        return Err("--script is submitted unchanged, so it takes none of --module, --image, --setup, --verbose, --own-ranks, --gpus-per-task and --requeue".into());
    }
    let own = Directives::of(text).map_err(|problem| format!("{file_name}: {problem}"))?;
    let nodes = s.nodes.or(own.nodes()).unwrap_or(1);
    let gpus = s.gpus.first().copied().or(s.gpu_type.as_ref().map(|_| nodes));
    if gpus.is_some_and(|gpus| !gpus.is_multiple_of(nodes)) {
        return Err(bad_request!(
            "--gpus is the total, and cannot be spread evenly over the script's {nodes} nodes"
        ));
    }
    let kind = s.gpu_type.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default();
    let overrides = [
        // An option only overrides the directive of the same name.
        gpus.map(|gpus| match (own.get("gpus", 'G'), own.get("gpus-per-node", ' ')) {
            (Some(_), _) => format!("--gpus={kind}{gpus}"),
            (_, Some(_)) => format!("--gpus-per-node={kind}{}", gpus / nodes),
            _ if gpus == 0 => "--gres=none".into(),
            _ => gres(s, gpus / nodes),
        }),
        s.nodes.map(|nodes| format!("--nodes={nodes}")),
        s.tasks_per_node.map(|tasks| format!("--ntasks-per-node={tasks}")),
        s.cpus.map(|cpus| format!("--cpus-per-task={cpus}")),
        s.time.map(|time| format!("--time={time}")),
        s.partition.as_ref().map(|partition| format!("--partition={partition}")),
        s.signal.map(|warning| format!("--signal={warning}")),
    ];
    let partition = s.partition.clone().or(own.get("partition", 'p').map(str::to_owned));
    let rules = partitions
        .iter()
        .find(|rules| partition.as_ref().map_or(rules.is_default, |name| *name == rules.name));
    let time = s.time.or(own.get("time", 't').and_then(|time| time.parse().ok()));
    if let Some((time, most)) =
        time.zip(rules.and_then(|rules| rules.max_time.duration())).filter(|(time, most)| {
            time.duration() > *most && s.qos.is_none() && own.get("qos", 'q').is_none()
        })
    {
        return Err(bad_request!(
            "it asks for {time}, and its partition allows {}",
            Minutes::of(most)
        ));
    }
    Ok(Spec {
        name: s
            .name
            .clone()
            .or(own.get("job-name", 'J').map(str::to_owned))
            .unwrap_or_else(|| stem(file_name)),
        command: file_name.to_owned(),
        layout: None,
        gpus: gpus.or(own.gpus(nodes)),
        partition,
        time: time.or(rules
            .and_then(|rules| rules.default_time.or(rules.max_time.duration()))
            .map(Minutes::of)),
        own_ranks: false,
        options: overrides.into_iter().flatten().chain(common_options(s)?).collect(),
        purge_modules: false,
        modules: Vec::new(),
        points: own
            .get("array", 'a')
            .map(|tasks| {
                TaskSet::parse(tasks)
                    .map(|_| tasks.to_owned())
                    .map_err(|_| format!("--array={tasks} is not a list of tasks"))
            })
            .transpose()?,
    })
}

/// The part of a pipeline's defaults that a script can take, and does not settle itself.
pub fn defaults_for_script(text: &str, defaults: &LaunchSettings) -> LaunchSettings {
    let own = Directives::of(text).ok();
    let open = |long, short| own.as_ref().is_none_or(|own| own.get(long, short).is_none());
    let given = defaults.clone();
    LaunchSettings {
        cpus: given.cpus.filter(|_| open("cpus-per-task", 'c')),
        mem: given
            .mem
            .filter(|_| ["mem", "mem-per-cpu", "mem-per-gpu"].iter().all(|key| open(key, ' '))),
        time: given.time.filter(|_| open("time", 't')),
        partition: given.partition.filter(|_| open("partition", 'p')),
        qos: given.qos.filter(|_| open("qos", 'q')),
        account: given.account.filter(|_| open("account", 'A')),
        constraint: given.constraint.filter(|_| open("constraint", 'C')),
        ..LaunchSettings::default()
    }
}
