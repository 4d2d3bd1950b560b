//! The options that describe resources, as typed on the command line or in the dashboard.

use std::time::Duration;

use clap::{Args, Parser, value_parser};

use crate::model::error::{BadRequest, bad_request};
use crate::model::request::{Constraint, ResourceRequest};
use crate::model::units::{Bytes, MINUTE, parse_size, parse_time};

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
    /// CPUs on each node
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=65_535))]
    cpus: Option<u32>,
    /// Memory on each node, such as 16G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    mem: Option<Bytes>,
    /// The time limit, such as 2h30m; a bare number is minutes
    #[arg(long, value_name = "T", value_parser = time_limit)]
    time: Option<Duration>,
    /// Partitions, as a comma list
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    partition: Vec<String>,
    /// The quality of service
    #[arg(short, long, value_name = "NAME")]
    qos: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long, value_name = "NAME")]
    account: Option<String>,
    /// Node features, such as 'a100|h100'
    #[arg(long, value_name = "FEATURES")]
    constraint: Option<Constraint>,
    /// Whole nodes
    #[arg(long)]
    exclusive: bool,
}

fn time_limit(text: &str) -> Result<Duration, BadRequest> {
    Some(parse_time(text, MINUTE)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "the time must be more than zero".into())
}

impl ResourceArgs {
    pub fn to_request(&self) -> Result<ResourceRequest, BadRequest> {
        if let (Some(gpus), Some(nodes)) = (self.gpus, self.nodes)
            && !gpus.is_multiple_of(nodes)
        {
            return Err(bad_request!(
                "--gpus {gpus} is the total, and cannot be spread evenly over {nodes} nodes"
            ));
        }
        Ok(ResourceRequest {
            gpus: self.gpus,
            gpu_type: self.gpu_type.clone(),
            nodes: self.nodes,
            cpus: self.cpus,
            memory: self.mem,
            time: self.time,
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
    #[derive(Parser)]
    #[command(no_binary_name = true, disable_help_flag = true)]
    struct Line {
        #[command(flatten)]
        resources: ResourceArgs,
    }
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    Line::try_parse_from(words).map_err(|error| first_line(&error))?.resources.to_request()
}

/// clap's complaint, without its usage text.
pub fn first_line(error: &clap::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
