//! The report of `slurmtop check`.

use crate::insight::fit::Grant;
use crate::model::units::brief;
use crate::submit::{Checked, Prepared};
use crate::text::{self, plural, printable};

/// A line for each finding, and then what Slurm would allocate and what that may cost.
pub fn text(file: &str, checked: &Checked) -> String {
    let mut lines: Vec<String> = checked.findings.iter().map(|each| each.in_file(file)).collect();
    lines.extend(checked.launch.iter().flat_map(Prepared::remarks));
    lines.extend(text::unchecked(&checked.unchecked));
    match &checked.launch {
        Some(launch) => lines.extend([allocation(launch), cost(launch)]),
        None => lines.push("Slurm would allocate nothing until the errors are mended.".into()),
    }
    lines.iter().map(|line| format!("{}\n", printable(&super::section::aim(line)))).collect()
}

fn allocation(launch: &Prepared) -> String {
    let Grant { nodes, cpus, memory, gpus } = launch.grants[0];
    let spec = &launch.plan.specs[0];
    let amounts = [
        nodes.map(|nodes| plural(nodes.into(), "node")),
        cpus.map(|cpus| plural(cpus.into(), "CPU")),
        memory.map(|memory| format!("{memory} of memory")),
        gpus.or(spec.gpus).filter(|gpus| *gpus > 0).map(|gpus| plural(gpus.into(), "GPU")),
    ];
    let amounts: Vec<String> = amounts.into_iter().flatten().collect();
    let mut sentence = match amounts.as_slice() {
        [] => "Slurm would choose what to allocate".to_owned(),
        _ => format!("Slurm would allocate {}", amounts.join(", ")),
    };
    let jobs = launch.job_count();
    if jobs > 1 {
        sentence += &format!(" to each of {jobs} tasks");
    }
    if let Some(partition) = &spec.partition {
        sentence += &format!(" in partition {partition}");
    }
    if let Some(time) = spec.time {
        sentence += &format!(", for up to {}", brief(time.duration()));
    }
    if !amounts.is_empty() && (nodes.is_none() || cpus.is_none() || memory.is_none()) {
        sentence += "; the rest depends on where it is placed";
    }
    sentence + "."
}

fn cost(launch: &Prepared) -> String {
    let cpu_hours = launch.cpu_hours().map(text::hours);
    match cpu_hours {
        Some(hours) if launch.gpu_hours() == Ok(0.0) => {
            format!(
                "Cost: {}, {hours} CPU-hours at the time limit.",
                plural(launch.job_count(), "job")
            )
        }
        _ => format!("Cost: {}.", super::runs::cost(launch)),
    }
}
