//! The options that describe resources, as typed on the command line or in the dashboard.

use std::time::Duration;

use clap::{Args, value_parser};

use super::words;
use crate::model::demand::Memory;
use crate::model::error::{BadRequest, bad_request};
use crate::model::request::{Constraint, ResourceRequest};
use crate::model::units::{Bytes, MINUTE, parse_size, parse_time};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::{Mebibytes, Minutes};

/// The resources of one job, as `free`, `shell` and `check` take them.
#[derive(Debug, Args)]
#[command(next_help_heading = "Resources")]
pub struct ResourceArgs {
    /// GPUs in all, spread evenly over the nodes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    gpus: Option<u32>,
    /// The type of GPU, such as a100
    #[arg(long, value_name = "TYPE")]
    gpu_type: Option<String>,
    /// Nodes
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    nodes: Option<u32>,
    /// CPUs on each node, where the job has one task
    #[arg(long, visible_alias = "cpus-per-task", value_name = "N", value_parser = value_parser!(u32).range(1..=65_535))]
    cpus: Option<u32>,
    /// Memory on each node, such as 16G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    mem: Option<Bytes>,
    /// Memory for each CPU
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with = "mem")]
    mem_per_cpu: Option<Bytes>,
    /// Memory for each GPU
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with_all = ["mem", "mem_per_cpu"])]
    mem_per_gpu: Option<Bytes>,
    /// The time limit, such as 2h30m; a bare number is minutes
    #[arg(short, long, value_name = "T", value_parser = time_limit)]
    time: Option<Duration>,
    /// Let Slurm lower the time limit as far as this, to start sooner
    #[arg(long, value_name = "T", value_parser = time_limit)]
    time_min: Option<Duration>,
    /// Partitions, as a comma list
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    partition: Vec<String>,
    /// The quality of service
    #[arg(short, long, value_name = "NAME")]
    qos: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_name = "NAME")]
    account: Option<String>,
    /// The reservation to run in
    #[arg(long, value_name = "NAME")]
    reservation: Option<String>,
    /// Node features, such as 'a100|h100'
    #[arg(long, value_name = "FEATURES")]
    constraint: Option<Constraint>,
    /// Whole nodes
    #[arg(long)]
    exclusive: bool,
}

pub(super) fn time_limit(text: &str) -> Result<Duration, BadRequest> {
    let time = parse_time(text, MINUTE)?;
    if time.is_zero() {
        return Err("the time must be more than zero".into());
    }
    Ok(time)
}

impl ResourceArgs {
    fn memory(&self) -> Option<Memory> {
        match (self.mem, self.mem_per_cpu, self.mem_per_gpu) {
            (Some(size), _, _) => Some(Memory::PerNode(size)),
            (_, Some(size), _) => Some(Memory::PerCpu(size)),
            (_, _, size) => size.map(Memory::PerGpu),
        }
    }

    /// The same options as those of a launch, in which they override a script's directives.
    pub fn to_settings(&self) -> Result<LaunchSettings, BadRequest> {
        let settings = LaunchSettings {
            gpus: self.gpus.into_iter().collect(),
            gpu_type: self.gpu_type.clone(),
            nodes: self.nodes,
            cpus: self.cpus,
            mem: self.mem.map(Mebibytes::of),
            mem_per_cpu: self.mem_per_cpu.map(Mebibytes::of),
            mem_per_gpu: self.mem_per_gpu.map(Mebibytes::of),
            time: self.time.map(Minutes::of),
            time_min: self.time_min.map(Minutes::of),
            partition: if self.partition.is_empty() {
                None
            } else {
                Some(self.partition.join(","))
            },
            qos: self.qos.clone(),
            account: self.account.clone(),
            reservation: self.reservation.clone(),
            constraint: self.constraint.as_ref().map(|constraint| constraint.text.clone()),
            exclusive: self.exclusive,
            ..LaunchSettings::default()
        };
        settings.check()?;
        Ok(settings)
    }

    pub fn to_request(&self) -> Result<ResourceRequest, BadRequest> {
        if let (Some(gpus), Some(nodes)) = (self.gpus, self.nodes)
            && !gpus.is_multiple_of(nodes)
        {
            let problem = bad_request!(
                "--gpus {gpus} is the total, and cannot be spread evenly over {nodes} nodes"
            );
            return Err(problem.of_option("gpus"));
        }
        if self.time.is_some() && self.time_min > self.time {
            return Err(
                bad_request!("--time-min must not be longer than --time").of_option("time-min")
            );
        }
        let has_gpus = self.gpus.map_or(self.gpu_type.is_some(), |gpus| gpus > 0);
        if self.mem_per_gpu.is_some() && !has_gpus {
            return Err(bad_request!("--mem-per-gpu needs --gpus").of_option("mem-per-gpu"));
        }
        Ok(ResourceRequest {
            gpus: self.gpus,
            gpu_type: self.gpu_type.clone(),
            nodes: self.nodes,
            cpus: self.cpus,
            memory: self.memory(),
            time: self.time,
            least_time: self.time_min,
            reservation: self.reservation.clone(),
            partitions: self.partition.clone(),
            qos: self.qos.clone(),
            account: self.account.clone(),
            constraint: self.constraint.clone(),
            exclusive: self.exclusive,
        })
    }
}

/// Reads options that were typed as one line.
pub fn parse_line(line: &str) -> Result<ResourceRequest, BadRequest> {
    words::parse_line::<ResourceArgs>(line)?.to_request()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_blames_its_option() {
        for (line, option) in [
            ("--gpus 3 --nodes 2", Some("gpus")),
            ("--time 0", Some("time")),
            ("--gpu-type", Some("gpu-type")),
            ("--gups=2", Some("gups")),
            ("stray", None),
            ("--qos 'open", None),
        ] {
            assert_eq!(parse_line(line).unwrap_err().option.as_deref(), option, "{line}");
        }
    }

    #[test]
    fn a_complaint_is_one_line_with_no_usage() {
        assert_eq!(
            parse_line("--time 0").unwrap_err().to_string(),
            "invalid value '0' for '--time <T>': the time must be more than zero"
        );
    }
}
