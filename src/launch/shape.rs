//! Gives each job of a launch its shape in one partition, and the options that ask for it.

use super::bash;
use super::layout::{Pool, Tasks};
use super::options::{batch_signal, common_options, gres, pre_limit_signal, push_option, stem};
use super::site::Site;
use super::starter::starts_ranks;
use crate::insight::limits::{self, LimitStanding, Shared};
use crate::model::cluster::ClusterSettings;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::JobId;
use crate::model::job::{Job, Resources};
use crate::model::policy::{Association, PartitionRules};
use crate::model::units::{Bytes, Limit};
use crate::plan::layout::TaskLayout;
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Minutes;
use crate::plan::{Spec, Work};
use crate::query::Query;
use crate::query::readings::Readings;

/// A launch with a generated script, ready to be tried in any partition.
pub struct Shaper<'a> {
    pub work: &'a Work,
    pub settings: &'a LaunchSettings,
    pub site: &'a Site,
    pub readings: &'a Readings<'a>,
    /// The size of the grid, if there is one.
    pub points: Option<u64>,
    /// The time limit of a job that names none, unless its partition allows less.
    pub usual_time: Option<Minutes>,
}

impl<'a> Shaper<'a> {
    /// Lists the counts of GPUs to run with. Where none is given, a sweep or a job that names a
    /// type gets one GPU on each node.
    pub fn gpu_counts(&self) -> Vec<u32> {
        if !self.settings.gpus.is_empty() {
            self.settings.gpus.clone()
        } else if *self.work == Work::Sweep || self.settings.gpu_type.is_some() {
            vec![self.settings.nodes.unwrap_or(1)]
        } else {
            vec![0]
        }
    }

    /// Makes a spec for each count of GPUs and each command.
    pub fn specs(&self, pool: &Pool<'_>) -> Result<Vec<Spec>, BadRequest> {
        let commands = match self.work {
            Work::Program(words) => vec![words.join(" ")],
            _ => self.settings.commands.clone(),
        };
        let mut specs = Vec::new();
        for gpus in self.gpu_counts() {
            // Commands differ only in whether they start their own ranks, so two layouts serve them all.
            let mut with_own_ranks = None;
            let mut without = None;
            for command in &commands {
                let words = bash::words(command);
                let own_ranks = self.settings.own_ranks || starts_ranks(command);
                let known = if own_ranks { &mut with_own_ranks } else { &mut without };
                let template: &Spec = match known {
                    Some(template) => template,
                    None => known.insert(self.template(pool, gpus, own_ranks)?),
                };
                let name = self.job_name(&words);
                specs.push(Spec { name, command: command.clone(), ..template.clone() });
            }
        }
        Ok(specs)
    }

    /// Names a job as the settings say, or else after its Python script, or else after its program.
    fn job_name(&self, words: &[String]) -> String {
        if let Some(name) = &self.settings.name {
            return name.clone();
        }
        let script = words.iter().find(|word| word.ends_with(".py")).or(words.first());
        stem(script.map_or("", String::as_str))
    }

    /// Makes a spec that lacks only its name and its command.
    fn template(&self, pool: &Pool<'_>, gpus: u32, own_ranks: bool) -> Result<Spec, BadRequest> {
        let settings = self.settings;
        let rules = pool.rules;
        let layout = pool.layout(gpus, self.usual_tasks(own_ranks))?;
        let most = rules.max_time.duration().map(Minutes::of);
        let usual = self.usual_time.map(|usual| most.map_or(usual, |most| most.min(usual)));
        let usual = usual.map(|usual| settings.time_min.map_or(usual, |least| least.max(usual)));
        let time = settings.time.or(usual);
        let longest = time.or(rules.default_time.map(Minutes::of)).or(most);
        self.check_signal(settings.time_min.or(longest))?;
        if gpus == 0 && settings.mem_per_gpu.is_some() {
            let problem = bad_request!("--mem-per-gpu needs GPUs, and the job has none");
            return Err(problem.of_option("mem-per-gpu"));
        }
        if !settings.force {
            // Slurm holds the least time against its limits, and cuts the rest off.
            self.check_limits(rules, layout, settings.time_min.or(time))?;
        }
        let partition = settings.partition.clone().unwrap_or_else(|| rules.name.to_string());
        Ok(Spec {
            name: String::new(),
            command: String::new(),
            layout: Some(layout),
            gpus: Some(gpus),
            options: self.options(pool, &partition, layout, time)?,
            partition: Some(partition),
            time: longest,
            own_ranks,
            purge_modules: self.site.purge_modules && !settings.modules.is_empty(),
            modules: settings.modules.clone(),
            points: self.points.map(|points| format!("0-{}", points - 1)),
        })
    }

    fn usual_tasks(&self, own_ranks: bool) -> Tasks {
        if own_ranks {
            Tasks::PerNode
        } else if *self.work == Work::Sweep {
            Tasks::PerGpu
        } else {
            Tasks::Once
        }
    }

    fn options(
        &self,
        pool: &Pool<'_>,
        partition: &str,
        layout: TaskLayout,
        time: Option<Minutes>,
    ) -> Result<Vec<String>, BadRequest> {
        let settings = self.settings;
        let has_gpus = layout.gpus_per_node > 0;
        let mut options = vec![
            format!("--partition={partition}"),
            format!("--nodes={}", layout.nodes),
            format!("--ntasks-per-node={}", layout.tasks_per_node),
        ];
        push_option(&mut options, "cpus-per-task", layout.cpus_per_task);
        if has_gpus {
            options.push(gres(settings, layout.gpus_per_node));
        }
        push_option(&mut options, "time", time);
        // The share of a GPU is counted in cores, which Slurm would otherwise take for threads.
        let takes_share = has_gpus && settings.cpus.is_none();
        if takes_share && pool.has_threads() && self.site.directives.is_empty() {
            options.push("--hint=nomultithread".into());
        }
        if let Some(signal) = pre_limit_signal(settings) {
            // With `B:` the signal goes to the batch script, which passes it on.
            options.push(format!("--signal=B:{}", batch_signal(signal)));
        }
        if settings.requeue.is_some() {
            options.push("--requeue".into());
        }
        options.extend(self.site.directives_for(settings));
        options.extend(common_options(settings)?);
        Ok(options)
    }

    fn check_signal(&self, longest: Option<Minutes>) -> Result<(), BadRequest> {
        if let Some(signal) = pre_limit_signal(self.settings)
            && let Some(time) = longest
            && u64::from(signal.seconds) >= time.0 * 60
        {
            let problem = bad_request!(
                "the signal {signal} would come before the job starts, with a time limit of {time}; set --signal"
            );
            return Err(problem.of_option("signal"));
        }
        Ok(())
    }

    /// Refuses a job that can never start, which Slurm would accept and let wait for ever.
    fn check_limits(
        &self,
        rules: &PartitionRules,
        layout: TaskLayout,
        time: Option<Minutes>,
    ) -> Result<(), BadRequest> {
        let job = self.job_as_queued(layout, time);
        if let Some(account) = &job.account
            && !rules.accounts.admits(account)
        {
            let problem =
                bad_request!("partition {} does not admit the account {account}", rules.name);
            return Err(problem.of_option("account"));
        }
        let breaches = limits::check(&job, &rules.name, Shared::Skip, self.readings).breaches;
        match breaches.iter().find(|breach| breach.standing == LimitStanding::Never) {
            Some(breach) => Err(breach.describe().into()),
            None => Ok(()),
        }
    }

    /// Finds the association that the job would run under, if the cluster enforces them.
    fn association(&self) -> Option<&'a Association> {
        if !self.readings.need::<ClusterSettings>(Query::Settings)?.enforces_associations {
            return None;
        }
        let account = self.settings.account.as_deref();
        limits::associations(&self.readings.me.name, self.readings)?.into_iter().find(
            |association| {
                account.is_none_or(|account| account.eq_ignore_ascii_case(&association.account))
            },
        )
    }

    /// Describes the job as the queue would show it, which is what limits are checked against.
    fn job_as_queued(&self, layout: TaskLayout, time: Option<Minutes>) -> Job {
        let settings = self.settings;
        let me = self.readings.me;
        let association = self.association();
        let account = settings.account.as_deref().or(association.map(|own| own.account.as_str()));
        let qos = settings.qos.as_deref().or(association.map(Association::default_qos));
        let memory = settings
            .memory_per_node(layout)
            .map(|each| Bytes(each.0.saturating_mul(layout.nodes.into())));
        Job {
            uid: Some(me.uid),
            user: me.name.as_str().into(),
            account: account.map(|name| name.to_lowercase().into()),
            qos: qos.map(|name| name.to_lowercase().into()),
            resources: Resources {
                nodes: Some(layout.nodes),
                cpus: Some(layout.cpus_per_node().saturating_mul(layout.nodes)),
                gpus: Some(layout.gpus()),
                gpu_type: settings.gpu_type.as_deref().map(Into::into),
                memory,
            },
            time_limit: time.map_or(Limit::Unknown, |time| Limit::Of(time.duration())),
            ..Job::unknown(JobId::whole(0))
        }
    }
}
