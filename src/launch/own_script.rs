//! Plans the user's own batch script, which goes in unchanged but for a directive that clashes
//! with the memory that the settings ask for.

use std::borrow::Cow;

use super::options::{common_options, push_option, stem};
use super::shape::joint_refusal;
use crate::insight::allocation::{self, JobSize};
use crate::insight::fit;
use crate::model::error::{BadRequest, bad_request};
use crate::model::tasks::TaskSet;
use crate::plan::Spec;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::query::readings::Readings;
use crate::scheduler::slurm::GpuOption;
use crate::scheduler::slurm::directives::{self, Directives, MEMORY_OPTIONS};

/// Makes the spec of a script, in which the settings override its directives. `settings` are those
/// `given`, with the site's defaults.
pub fn script_spec(
    file_name: &str,
    text: &ScriptText,
    given: &LaunchSettings,
    settings: &LaunchSettings,
    gpu_option: GpuOption,
) -> Result<Spec, BadRequest> {
    check_needs_no_change(given, settings)?;
    let own = Directives::checked(text.as_bytes()).map_err(|problem| problem.about(file_name))?;
    let options = command_line(&own, settings, gpu_option)?;
    let spec = spec_with(file_name, text, options);
    if let Some(tasks) = own.with(&spec.options).get("array")
        && spec.points.is_none()
    {
        return Err(bad_request!("--array={tasks} is not a list of tasks"));
    }
    Ok(Spec { name: settings.name.clone().unwrap_or(spec.name), ..spec })
}

/// Lists the options of `sbatch` by which the settings override a script's own directives.
pub fn command_line(
    own: &Directives,
    settings: &LaunchSettings,
    gpu_option: GpuOption,
) -> Result<Vec<String>, BadRequest> {
    let mut options = Vec::new();
    push_option(&mut options, "nodes", settings.nodes);
    push_option(&mut options, "ntasks-per-node", settings.tasks_per_node);
    push_option(&mut options, "cpus-per-task", settings.cpus);
    push_option(&mut options, "time", settings.time);
    push_option(&mut options, "partition", settings.partition.as_ref());
    push_option(&mut options, "signal", settings.signal);
    if settings.reservation.as_deref() == Some("") && own.has("reservation") {
        options.push("--reservation=".into());
    }
    options.extend(common_options(settings)?);
    let nodes = node_count(&own.clone().with(&options));
    if let Some(gpus) = asked_gpus(settings, nodes)? {
        let option = match gpu_option_of(own).unwrap_or(gpu_option) {
            GpuOption::Gres if gpus == 0 => "--gres=none".into(),
            way => way.asking(settings.gpu_type.as_deref(), gpus / nodes, nodes),
        };
        options.insert(0, option);
    }
    Ok(options)
}

/// Makes the spec of a script that goes to `sbatch` with these options.
pub fn spec_with(file_name: &str, text: &ScriptText, options: Vec<String>) -> Spec {
    let all = directives_as_sent(text, &options);
    // An option that cannot be read here is left for sbatch to judge.
    let demand = all.first().demand().ok();
    Spec {
        name: all.get("job-name").map_or_else(|| stem(file_name), str::to_owned),
        command: file_name.to_owned(),
        layout: None,
        gpus: demand.as_ref().and_then(JobSize::as_asked).and_then(|size| size.gpus.exact()),
        partition: all.get("partition").map(str::to_owned),
        time: demand.and_then(|demand| demand.time?.duration()).map(Minutes::of),
        own_ranks: false,
        options,
        purge_modules: false,
        modules: Vec::new(),
        points: all.get("array").filter(|tasks| TaskSet::parse(tasks).is_ok()).map(str::to_owned),
    }
}

/// Gives a script as it goes to `sbatch` with these options. Where they ask for memory in one way,
/// its directives that ask in another are taken out, since `sbatch` would refuse the two together.
pub fn as_sent<'a>(text: &'a ScriptText, options: &[String]) -> Cow<'a, ScriptText> {
    let given = Directives::default().with(options);
    let Some(chosen) = given.last_of(&MEMORY_OPTIONS) else { return Cow::Borrowed(text) };
    let others: Vec<&str> = MEMORY_OPTIONS.into_iter().filter(|name| *name != chosen).collect();
    Cow::Owned(directives::script_without(text.as_bytes(), &others).into())
}

/// Gathers all that `sbatch` is told, by a script and then by these options.
pub(super) fn directives_as_sent(text: &ScriptText, options: &[String]) -> Directives {
    Directives::of(&as_sent(text, options).to_text()).with(options)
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
        ("bind-gpus", settings.bind_gpus),
        ("no-ranks", settings.no_ranks),
        ("gpus-per-task", settings.gpus_per_task.is_some()),
        ("requeue", settings.requeue.is_some()),
    ];
    let used: Vec<&str> =
        options.into_iter().filter(|(_, is_set)| *is_set).map(|(option, _)| option).collect();
    const PROBLEM: &str = "--script is submitted unchanged, so it takes none of --module, --image, \
        --setup, --verbose, --own-ranks, --bind-gpus, --no-ranks, --gpus-per-task and --requeue";
    match used[..] {
        [] => Ok(()),
        [only] => Err(BadRequest::from(PROBLEM).of_option(only)),
        _ => Err(PROBLEM.into()),
    }
}

/// Counts the nodes over which `--gpus` is spread: as many as the script allows, or else needs.
fn node_count(directives: &Directives) -> u32 {
    let Ok(demand) = directives.first().demand() else { return 1 };
    demand.most_nodes.unwrap_or_else(|| allocation::fewest_nodes(&demand, &[]))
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

/// Finds the way in which a script asks for GPUs. The settings must ask in the same way, since an
/// option only overrides the directive of the same name.
fn gpu_option_of(own: &Directives) -> Option<GpuOption> {
    if own.has("gpus") {
        Some(GpuOption::Gpus)
    } else if own.has("gpus-per-node") {
        Some(GpuOption::GpusPerNode)
    } else if own.get("gres").is_some_and(|gres| gres.contains("gpu")) {
        Some(GpuOption::Gres)
    } else {
        None
    }
}

/// Takes `--gres` out of a Dask worker's script where the site asks for GPUs in another way, and
/// gives the option to send in its place.
pub fn replace_gres(script: &mut String, gpu_option: GpuOption) -> Option<String> {
    let own = Directives::of(script);
    let option = gpu_option.in_place_of_gres(own.get("gres")?, node_count(&own))?;
    let without = directives::script_without(script.as_bytes(), &["gres"]);
    *script = String::from_utf8_lossy(&without).into_owned();
    Some(option)
}

/// Refuses a script that could run in none of its partitions, and warns of each that it cannot use.
pub fn check_rules(
    text: &ScriptText,
    spec: &Spec,
    settings: &LaunchSettings,
    readings: &Readings<'_>,
) -> Result<Vec<String>, BadRequest> {
    let all = directives_as_sent(text, &spec.options);
    let mut warnings = Vec::new();
    for demand in all.components().iter().filter_map(|component| component.demand().ok()) {
        let forecast = fit::forecast(&demand, readings);
        if forecast.is_hopeless {
            let mut problem =
                joint_refusal(forecast.barred.into_iter().map(|(_, problem)| problem).collect());
            // What the script's own directive asks for is no option's fault.
            problem.option = problem.option.filter(|option| is_given(option, settings));
            return Err(problem);
        }
        for (partition, problem) in forecast.barred {
            warnings.push(format!("the job cannot use partition {partition}: {}", problem.message));
        }
    }
    Ok(warnings)
}

fn is_given(option: &str, settings: &LaunchSettings) -> bool {
    match option {
        "time" => settings.time.is_some(),
        "partition" => settings.partition.is_some(),
        "account" => settings.account.is_some(),
        "qos" => settings.qos.is_some(),
        "reservation" => settings.reservation.is_some(),
        _ => false,
    }
}

/// Picks the part of a pipeline's defaults that a script can take, and does not settle itself.
pub fn defaults_for_script(text: &ScriptText, defaults: &LaunchSettings) -> LaunchSettings {
    let own = Directives::of(&text.to_text());
    let is_open = |name| !own.has(name);
    let mut taken = LaunchSettings { force: defaults.force, ..LaunchSettings::default() };
    if is_open("cpus-per-task") {
        taken.cpus = defaults.cpus;
    }
    if own.last_of(&MEMORY_OPTIONS).is_none() {
        taken.mem = defaults.mem;
        taken.mem_per_cpu = defaults.mem_per_cpu;
        if own.first().demand().is_ok_and(|demand| !demand.gpus.is_empty()) {
            taken.mem_per_gpu = defaults.mem_per_gpu;
        }
    }
    if is_open("time") {
        taken.time = defaults.time;
    }
    if is_open("time") && is_open("time-min") {
        taken.time_min = defaults.time_min;
    }
    if is_open("reservation") {
        taken.reservation = defaults.reservation.clone();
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
