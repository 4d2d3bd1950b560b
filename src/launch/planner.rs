//! Works a launch out, and checks it in full, before anything is submitted.

use super::layout::{self, Layout, Pool, Tasks};
use super::own_script::script_spec;
use super::plan::{Plan, Spec, Work};
use super::settings::Settings;
use super::shell;
use super::site::Site;
use super::values::Minutes;
use crate::insight::facts::Facts;
use crate::insight::limits::{self, Shared, Standing};
use crate::model::cluster;
use crate::model::id::JobId;
use crate::model::job::{Job, Resources};
use crate::model::node::{Node, NodeState};
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;
use crate::scheduler::Query;
use crate::scheduler::slurm::sbatch::Directives;

/// A larger launch is refused before it is expanded.
pub const MOST_JOBS: u64 = 100_000;
const SWEEP_TIME: Minutes = Minutes(120);

pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<String>,
}

pub fn plan(
    work: &Work,
    given: &Settings,
    site: &Site,
    facts: &Facts<'_>,
) -> Result<Planned, String> {
    given.check()?;
    let points = grid_size(work, given)?;
    let (nodes, partitions) =
        (facts.rows::<Node>(Query::Nodes), facts.rows::<PartitionRules>(Query::PartitionRules));
    let cluster = facts
        .get::<cluster::Settings>(Query::Settings)
        .ok_or_else(|| facts.store.why_missing(&Query::Settings))?;
    let settings = with_site_defaults(given, site)?;
    let mut warnings = Vec::new();
    let specs = match work {
        Work::Script { file_name, text, .. } => {
            vec![script_spec(file_name, text, given, &settings, partitions.unwrap_or_default())?]
        }
        _ => {
            let partitions =
                partitions.ok_or_else(|| facts.store.why_missing(&Query::PartitionRules))?;
            let nodes = nodes.ok_or_else(|| {
                format!(
                    "the layout needs the nodes, and they cannot be read ({}); use submit --script",
                    facts.store.why_missing(&Query::Nodes)
                )
            })?;
            let planner = Planner { work, settings: &settings, site, facts, points };
            let pools =
                partitions.iter().map(|rules| Pool::new(rules, nodes, &settings, site)).collect();
            let needs_gpus = planner.counts().iter().any(|&gpus| gpus > 0);
            let named = settings
                .partition
                .as_deref()
                .or(site.default_partition.as_deref().filter(|_| needs_gpus));
            let pool =
                layout::choose(pools, named, needs_gpus, |pool| planner.specs(pool).map(|_| ()))?;
            warnings.extend(crowding(&pool, nodes, needs_gpus));
            planner.specs(&pool)?
        }
    };
    let log_name = site.log_name.clone().unwrap_or_else(|| cluster.name.clone());
    Ok(Planned {
        plan: Plan {
            work: work.clone(),
            settings: given.clone(),
            cluster: cluster.name.clone(),
            log_name,
            specs,
        },
        warnings,
    })
}

fn grid_size(work: &Work, settings: &Settings) -> Result<Option<u64>, String> {
    match work {
        Work::Sweep => {}
        _ if settings.gpus.len() > 1 => return Err("--gpus takes a list only in a sweep".into()),
        Work::Line { logs } => logs.as_deref().map_or(Ok(()), check_log_folder)?,
        _ => return Ok(None),
    }
    if settings.commands.is_empty() {
        return Err("there is no command to run".into());
    }
    let points = settings
        .params
        .iter()
        .fold(1_u64, |points, param| points.saturating_mul(param.values.len() as u64));
    let jobs = points.saturating_mul((settings.gpus.len().max(1) * settings.commands.len()) as u64);
    if jobs > MOST_JOBS {
        return Err(format!("the plan has {jobs} jobs, and the limit is {MOST_JOBS}"));
    }
    let unused = |index: &usize| {
        !settings.commands.iter().any(|command| shell::fill(command, &settings.params).1[*index])
    };
    if let Some(index) = (0..settings.params.len()).find(unused) {
        return Err(format!(
            "no command uses {{{}}}, so every value would run the same thing",
            settings.params[index].name
        ));
    }
    Ok((!settings.params.is_empty()).then_some(points))
}

/// The folder must be made before the job starts, so its name must be known by then.
fn check_log_folder(pattern: &str) -> Result<(), String> {
    let plain = pattern.replace("%%", "");
    let is_known = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['j', 'x', 'u'])
    };
    if plain.contains(|c: char| c == '\\' || c.is_control())
        || !plain.split('%').skip(1).all(is_known)
    {
        return Err(format!(
            "the path of the logs, {pattern:?}, may hold %j, %x, %u and %%, but no other % and no backslash"
        ));
    }
    Ok(())
}

fn with_site_defaults(given: &Settings, site: &Site) -> Result<Settings, String> {
    if let Some(most) = site.max_gpus.filter(|most| given.gpus.iter().any(|gpus| gpus > most)) {
        return Err(format!("this site allows at most {most} GPUs for a job"));
    }
    if given.mem.is_some() && site.allow_mem == Some(false) {
        return Err(
            "this site does not take --mem: memory follows the CPUs, so ask for more of those"
                .into(),
        );
    }
    let mut settings = given.clone();
    if let Some(account) = site.account(given.account.as_deref()) {
        settings.partition = settings.partition.or(account.partition.clone());
        settings.constraint = match (settings.constraint, &account.constraint) {
            (Some(own), Some(site)) if own != *site => Some(format!("({own})&{site}")),
            (own, site) => own.or(site.clone()),
        };
        settings.modules.splice(0..0, account.module.clone());
    }
    settings.modules.extend(site.container_module.clone().filter(|_| given.image.is_some()));
    Ok(settings)
}

fn crowding(pool: &Pool<'_>, nodes: &[Node], needs_gpus: bool) -> Option<String> {
    let rules = pool.rules;
    let has_room = |node: &Node| {
        let (used, total) = node.gpus_of(None);
        node.is_in(&rules.name)
            && !matches!(node.state, NodeState::Unavailable | NodeState::Allocated)
            && (!needs_gpus || used < total)
    };
    let state = if rules.state == "up" {
        (!nodes.iter().any(has_room)).then_some("full")
    } else {
        Some(rules.state.as_str())
    };
    state.map(|state| format!("partition {} is {state}, so the jobs will wait", rules.name))
}

/// The options that are the same for a generated script and for the user's own.
pub(super) fn common_options(settings: &Settings) -> Result<Vec<String>, String> {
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

pub(super) fn gres(settings: &Settings, per_node: u32) -> String {
    format!(
        "--gres=gpu:{}{per_node}",
        settings.gpu_type.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default()
    )
}

pub(super) fn stem(path: &str) -> String {
    std::path::Path::new(path)
        .file_stem()
        .map_or("job".into(), |stem| stem.to_string_lossy().into_owned())
}

struct Planner<'a> {
    work: &'a Work,
    settings: &'a Settings,
    site: &'a Site,
    facts: &'a Facts<'a>,
    points: Option<u64>,
}

impl Planner<'_> {
    fn counts(&self) -> Vec<u32> {
        let default = u32::from(*self.work == Work::Sweep || self.settings.gpu_type.is_some())
            * self.settings.nodes.unwrap_or(1);
        if self.settings.gpus.is_empty() { vec![default] } else { self.settings.gpus.clone() }
    }

    fn specs(&self, pool: &Pool<'_>) -> Result<Vec<Spec>, String> {
        let commands = match self.work {
            Work::Program(words) => vec![words.join(" ")],
            _ => self.settings.commands.clone(),
        };
        let mut specs = Vec::new();
        for gpus in self.counts() {
            // Commands differ only in whether they start their own ranks, so two layouts serve them all.
            let mut templates: [Option<Spec>; 2] = [None, None];
            for command in &commands {
                let words = shell::words(command);
                let own_ranks = self.settings.own_ranks || starts_ranks(&words);
                let template = match &mut templates[usize::from(own_ranks)] {
                    Some(template) => template,
                    empty => empty.insert(self.spec(pool, gpus, own_ranks)?),
                };
                let script = words.iter().find(|word| word.ends_with(".py")).or(words.first());
                let name = self
                    .settings
                    .name
                    .clone()
                    .unwrap_or_else(|| stem(script.map_or("", String::as_str)));
                specs.push(Spec { name, command: command.clone(), ..template.clone() });
            }
        }
        Ok(specs)
    }

    fn spec(&self, pool: &Pool<'_>, gpus: u32, own_ranks: bool) -> Result<Spec, String> {
        let (settings, rules) = (self.settings, pool.rules);
        let sweep = *self.work == Work::Sweep;
        let layout = pool.layout(
            gpus,
            if own_ranks {
                Tasks::PerNode
            } else if sweep {
                Tasks::PerGpu
            } else {
                Tasks::Once
            },
        )?;
        let most = rules.max_time.duration().map(Minutes::of);
        let time =
            settings.time.or(sweep.then(|| most.map_or(SWEEP_TIME, |most| most.min(SWEEP_TIME))));
        let longest = time.or(rules.default_time.map(Minutes::of)).or(most);
        let warning = settings.signal.or(settings.requeue.map(|_| Default::default()));
        if let Some((warning, time)) =
            warning.zip(longest).filter(|(warning, time)| u64::from(warning.seconds) >= time.0 * 60)
        {
            return Err(format!(
                "the signal {warning} would come before the job starts, with a time limit of {time}; set --signal"
            ));
        }
        self.check_limits(rules, layout, time)?;
        let partition = settings.partition.clone().unwrap_or_else(|| rules.name.to_string());
        let options = [
            Some(format!("--partition={partition}")),
            Some(format!("--nodes={}", layout.nodes)),
            Some(format!("--ntasks-per-node={}", layout.tasks_per_node)),
            layout.cpus_per_task.map(|cpus| format!("--cpus-per-task={cpus}")),
            (gpus > 0).then(|| gres(settings, layout.gpus_per_node)),
            time.map(|time| format!("--time={time}")),
            // The share of a GPU is counted in cores, which Slurm would otherwise take for threads.
            (gpus > 0
                && settings.cpus.is_none()
                && pool.has_threads()
                && self.site.directives.is_empty())
            .then(|| "--hint=nomultithread".into()),
            warning.map(|warning| {
                format!("--signal={}{warning}", if settings.requeue.is_some() { "B:" } else { "" })
            }),
            settings.requeue.map(|_| "--requeue".into()),
            settings.requeue.map(|_| "--open-mode=append".into()),
        ];
        Ok(Spec {
            name: String::new(),
            command: String::new(),
            layout: Some(layout),
            // An exclusive job holds, and pays for, all the GPUs of its nodes.
            gpus: Some(if settings.exclusive || rules.exclusive {
                gpus.max(pool.gpus_per_node().unwrap_or(0) * layout.nodes)
            } else {
                gpus
            }),
            partition: Some(partition),
            time: longest,
            own_ranks,
            options: options
                .into_iter()
                .flatten()
                .chain(self.site.directives.clone())
                .chain(common_options(settings)?)
                .collect(),
            purge_modules: self.site.purge_modules && !settings.modules.is_empty(),
            modules: settings.modules.clone(),
            points: self.points.map(|points| format!("0-{}", points - 1)),
        })
    }

    /// Slurm accepts a job that can never start, and lets it wait for ever.
    fn check_limits(
        &self,
        rules: &PartitionRules,
        layout: Layout,
        time: Option<Minutes>,
    ) -> Result<(), String> {
        let (settings, me) = (self.settings, self.facts.me);
        let enforced = self
            .facts
            .get::<cluster::Settings>(Query::Settings)
            .is_some_and(|cluster| cluster.enforces_associations);
        let associations = enforced
            .then(|| limits::associations(&me.name, self.facts))
            .flatten()
            .unwrap_or_default();
        let association = associations.iter().find(|association| {
            settings.account.as_ref().is_none_or(|account| *account == association.account)
        });
        let account = settings
            .account
            .as_deref()
            .or(association.map(|association| association.account.as_str()));
        if let Some(account) = account.filter(|account| !rules.accounts.admits(account)) {
            return Err(format!("partition {} does not admit the account {account}", rules.name));
        }
        let job = Job {
            uid: Some(me.uid),
            user: me.name.as_str().into(),
            account: account.map(Into::into),
            qos: settings
                .qos
                .as_deref()
                .or(association.map(|association| association.default_qos()))
                .map(Into::into),
            resources: Resources {
                nodes: Some(layout.nodes),
                cpus: Some(
                    layout
                        .cpus_per_task
                        .unwrap_or(1)
                        .saturating_mul(layout.tasks_per_node)
                        .saturating_mul(layout.nodes),
                ),
                gpus: Some(layout.gpus()),
                gpu_type: settings.gpu_type.as_deref().map(Into::into),
                memory: settings.mem.map(|memory| {
                    crate::model::units::Bytes(memory.bytes().0.saturating_mul(layout.nodes.into()))
                }),
            },
            time_limit: time.map_or(Limit::Unknown, |time| Limit::Of(time.duration())),
            ..Job::unknown(JobId::whole(0))
        };
        let breaches = limits::check(&job, &rules.name, Shared::Skip, self.facts).breaches;
        breaches
            .iter()
            .find(|breach| breach.standing == Standing::Never)
            .map_or(Ok(()), |breach| Err(breach.describe()))
    }
}

fn starts_ranks(words: &[String]) -> bool {
    let is_module = |word: &String| {
        matches!(word.as_str(), "torch.distributed.run" | "torch.distributed.launch")
    };
    words.iter().any(|word| word.rsplit('/').next() == Some("torchrun"))
        || words.iter().take(4).any(is_module)
}
