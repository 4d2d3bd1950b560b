//! Gives each job of a launch its shape in one partition, and the options that ask for it.

use super::bash;
use super::layout::{Pool, Tasks};
use super::options::{common_options, gres, stem};
use super::site::Site;
use crate::insight::limits::{self, Shared, Standing};
use crate::model::cluster;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::{Job, Resources};
use crate::model::policy::PartitionRules;
use crate::model::units::Limit;
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::plan::{Spec, Work};
use crate::query::Query;
use crate::query::readings::Readings;

pub struct Shaper<'a> {
    pub work: &'a Work,
    pub settings: &'a LaunchSettings,
    pub site: &'a Site,
    pub readings: &'a Readings<'a>,
    pub points: Option<u64>,
    pub usual_time: Option<Minutes>,
}

impl Shaper<'_> {
    pub fn counts(&self) -> Vec<u32> {
        let default = u32::from(*self.work == Work::Sweep || self.settings.gpu_type.is_some())
            * self.settings.nodes.unwrap_or(1);
        if self.settings.gpus.is_empty() { vec![default] } else { self.settings.gpus.clone() }
    }

    pub fn specs(&self, pool: &Pool<'_>) -> Result<Vec<Spec>, BadRequest> {
        let commands = match self.work {
            Work::Program(words) => vec![words.join(" ")],
            _ => self.settings.commands.clone(),
        };
        let mut specs = Vec::new();
        for gpus in self.counts() {
            // Commands differ only in whether they start their own ranks, so two layouts serve them all.
            let mut templates: [Option<Spec>; 2] = [None, None];
            for command in &commands {
                let words = bash::words(command);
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

    fn spec(&self, pool: &Pool<'_>, gpus: u32, own_ranks: bool) -> Result<Spec, BadRequest> {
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
        let time = settings
            .time
            .or(self.usual_time.map(|usual| most.map_or(usual, |most| most.min(usual))));
        let longest = time.or(rules.default_time.map(Minutes::of)).or(most);
        let warning = settings.signal.or(settings.requeue.map(|_| Default::default()));
        if let Some((warning, time)) =
            warning.zip(longest).filter(|(warning, time)| u64::from(warning.seconds) >= time.0 * 60)
        {
            return Err(bad_request!(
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
        layout: TaskLayout,
        time: Option<Minutes>,
    ) -> Result<(), BadRequest> {
        let (settings, me) = (self.settings, self.readings.me);
        let enforced = self
            .readings
            .need::<cluster::ClusterSettings>(Query::Settings)
            .is_some_and(|cluster| cluster.enforces_associations);
        let associations = enforced
            .then(|| limits::associations(&me.name, self.readings))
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
            return Err(bad_request!(
                "partition {} does not admit the account {account}",
                rules.name
            ));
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
        let breaches = limits::check(&job, &rules.name, Shared::Skip, self.readings).breaches;
        breaches
            .iter()
            .find(|breach| breach.standing == Standing::Never)
            .map_or(Ok(()), |breach| Err(breach.describe().into()))
    }
}

pub fn starts_ranks(words: &[String]) -> bool {
    let is_module = |word: &String| {
        matches!(word.as_str(), "torch.distributed.run" | "torch.distributed.launch")
    };
    words.iter().any(|word| word.rsplit('/').next() == Some("torchrun"))
        || words.iter().take(4).any(is_module)
}
