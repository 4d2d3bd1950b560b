//! The calls of `srun` that give the user a shell.

use crate::model::demand::Memory;
use crate::model::job::Job;
use crate::model::request::ResourceRequest;
use crate::scheduler::slurm::{GpuOption, SlurmCommand, Target, Tool, Version, srun};

/// A shell beside the work of a running job, which sees the job's GPUs.
pub fn shell_inside(
    job: &Job,
    shell: &str,
    target: &Target,
    version: Option<Version>,
) -> SlurmCommand {
    // Up to 21.08, --overlap shares only CPUs, and the step would wait for memory.
    let shares_only_cpus = version.is_some_and(|version| version <= Version(21, 8));
    let command = SlurmCommand::new(Tool::Srun, target).with([format!("--jobid={}", job.raw_id)]);
    command
        .with(["--overlap", "--nodes=1", "--ntasks=1"])
        .with_if(job.resources.gpus > Some(0), srun::every_gpu(version))
        .with_if(shares_only_cpus, "--mem=0")
        .with(["--pty", shell])
}

/// A shell in a new job, which asks for these resources.
pub fn shell_allocation(
    request: &ResourceRequest,
    gpu_option: GpuOption,
    shell: &str,
    target: &Target,
) -> SlurmCommand {
    let nodes = request.nodes.unwrap_or(1);
    let kind = request.gpu_type.as_deref();
    let gpus = request.gpu_count();
    SlurmCommand::new(Tool::Srun, target)
        .with(["--job-name=shell", "--ntasks-per-node=1", &format!("--nodes={nodes}")])
        .with_if(gpus > 0, gpu_option.asking(kind, gpus.div_ceil(nodes), nodes))
        .with(request.cpus.map(|cpus| format!("--cpus-per-task={cpus}")))
        .with(request.memory.map(memory_option))
        .with(request.time.map(|time| format!("--time={}", time.as_secs().div_ceil(60))))
        .with(request.least_time.map(|time| format!("--time-min={}", time.as_secs().div_ceil(60))))
        .with(request.reservation.as_ref().map(|name| format!("--reservation={name}")))
        .with_if(
            !request.partitions.is_empty(),
            format!("--partition={}", request.partitions.join(",")),
        )
        .with(request.qos.as_ref().map(|qos| format!("--qos={qos}")))
        .with(request.account.as_ref().map(|account| format!("--account={account}")))
        .with(request.constraint.as_ref().map(|wanted| format!("--constraint={}", wanted.text)))
        .with_if(request.exclusive, "--exclusive")
        .with(["--pty", shell])
}

fn memory_option(memory: Memory) -> String {
    let (option, size) = match memory {
        Memory::PerNode(size) => ("mem", size.0),
        Memory::PerCpu(size) => ("mem-per-cpu", size.0),
        Memory::PerGpu(size) => ("mem-per-gpu", size.0),
        Memory::Whole => ("mem", 0),
    };
    format!("--{option}={}M", size.div_ceil(1 << 20))
}
