//! How a job in the queue differs from what was asked for, as it may after a site's filter.

use crate::insight::allocation::JobSize;
use crate::model::demand::{Demand, Memory};
use crate::model::job::Job;
use crate::model::units::{Bytes, Limit, brief};
use crate::scheduler::slurm::directives::Directives;
use crate::text::plural;

/// Says how the job differs from the request, if it does. What was not asked for cannot differ.
pub fn describe(directives: &Directives, job: &Job) -> Option<String> {
    let asked = directives.first().demand().ok()?;
    let changes = [
        partition(&asked, job),
        name("QoS", asked.qos.as_deref(), job.qos.as_deref()),
        name("account", asked.account.as_deref(), job.account.as_deref()),
        time(&asked, directives.has("time-min"), job),
        nodes(&asked, job),
        gpus(&asked, job),
        cpus(&asked, job),
        memory(&asked, job),
    ];
    let changes: Vec<String> = changes.into_iter().flatten().collect();
    if changes.is_empty() {
        return None;
    }
    Some(format!("job {} differs from the request: it has {}", job.id.base, changes.join("; ")))
}

/// A job that has started shows only the partition that it runs in.
fn partition(asked: &Demand, job: &Job) -> Option<String> {
    let is_asked = |name: &str| asked.partitions.iter().any(|own| own == name);
    if asked.partitions.is_empty() || job.partitions().all(is_asked) {
        return None;
    }
    Some(format!("the partition {}, not {}", job.partition, asked.partitions.join(",")))
}

fn name(what: &str, asked: Option<&str>, given: Option<&str>) -> Option<String> {
    let asked = asked?;
    let given = given?;
    if asked.eq_ignore_ascii_case(given) {
        return None;
    }
    Some(format!("the {what} {given}, not {asked}"))
}

fn time(asked: &Demand, may_be_cut: bool, job: &Job) -> Option<String> {
    let wanted = asked.time?.duration()?;
    match job.time_limit {
        Limit::Unknown => None,
        Limit::Of(given) if given == wanted || (may_be_cut && given < wanted) => None,
        Limit::Of(given) => {
            Some(format!("a time limit of {}, not {}", brief(given), brief(wanted)))
        }
        Limit::Unlimited => Some(format!("no time limit, not {}", brief(wanted))),
    }
}

fn nodes(asked: &Demand, job: &Job) -> Option<String> {
    let wanted = JobSize::as_asked(asked)?.nodes.exact()?;
    let given = job.resources.nodes?;
    if asked.most_nodes.is_none() || given == wanted {
        return None;
    }
    Some(format!("{}, not {wanted}", plural(given.into(), "node")))
}

fn gpus(asked: &Demand, job: &Job) -> Option<String> {
    let wanted = JobSize::as_asked(asked)?.gpus.exact()?;
    let given = job.resources.gpus?;
    if given == wanted {
        return None;
    }
    Some(format!("{}, not {wanted}", plural(given.into(), "GPU")))
}

/// Only a shortfall counts, since Slurm itself rounds CPUs up to whole cores or nodes.
fn cpus(asked: &Demand, job: &Job) -> Option<String> {
    let nodes = JobSize::as_asked(asked)?.nodes.least;
    let tasks = asked.tasks.unwrap_or(nodes.saturating_mul(asked.tasks_per_node.unwrap_or(1)));
    let wanted = tasks.saturating_mul(asked.least_cpus_per_task());
    let given = job.resources.cpus?;
    if given >= wanted {
        return None;
    }
    Some(format!("{}, not {wanted}", plural(given.into(), "CPU")))
}

fn memory(asked: &Demand, job: &Job) -> Option<String> {
    let Memory::PerNode(wanted) = asked.memory? else { return None };
    let given = Bytes(job.resources.memory?.0.checked_div(job.resources.nodes?.into())?);
    // Slurm rounds to mebibytes.
    if given.0.abs_diff(wanted.0) < 1 << 20 {
        return None;
    }
    Some(format!("{given} on each node, not {wanted}"))
}
