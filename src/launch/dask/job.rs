//! A worker job, from the parameters of dask-jobqueue's classes. docs/dask.md lists where the script
//! differs from that library's.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::size::Size;
use super::{Contact, NUMBER, ON_LOOPBACK, WORKER_MODULE, folder_word, usual_processes};
use crate::launch::bash::quote;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::dask::Manager;
use crate::plan::values::Minutes;
use crate::scheduler::{oar, slurm::sbatch};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobOptions {
    cores: Option<u32>,
    memory: Option<String>,
    processes: Option<u32>,
    job_name: Option<String>,
    /// Shell words, as are `worker_extra_args`.
    python: String,
    interface: Option<String>,
    protocol: Option<String>,
    nanny: Option<bool>,
    death_timeout: Option<String>,
    local_directory: Option<String>,
    worker_command: Option<String>,
    worker_extra_args: Vec<String>,
    job_script_prologue: Vec<String>,
    job_script_epilogue: Vec<String>,
    job_extra_directives: Vec<String>,
    job_directives_skip: Vec<String>,
    pub log_directory: Option<String>,
    shebang: Option<String>,
    queue: Option<String>,
    walltime: Option<String>,
    account: Option<String>,
    job_cpu: Option<u32>,
    job_mem: Option<String>,
    resource_spec: Option<String>,
    memory_per_core_property_name: Option<String>,
}

/// Options that have been checked.
#[derive(Debug, Clone)]
pub struct WorkerJob {
    options: JobOptions,
    pub name: String,
    pub cores: u32,
    pub processes: u32,
    pub memory: Size,
    pub header: String,
}

impl JobOptions {
    pub fn check(self, manager: Manager) -> Result<WorkerJob, BadRequest> {
        let (Some(cores), Some(memory)) = (self.cores, &self.memory) else {
            return Err("cores and memory must say what one job has, such as 8 and 24GB; give them, or put them in jobqueue.yaml".into());
        };
        let memory: Size = memory.parse().map_err(|problem| format!("memory: {problem}"))?;
        if !(1..=100_000).contains(&cores) {
            return Err(bad_request!("cores must be from 1 to 100000, not {cores}"));
        }
        let processes = self.processes.unwrap_or(usual_processes(cores));
        if !(1..=cores).contains(&processes) {
            return Err(bad_request!(
                "processes must be from 1 to the job's {cores} cores, not {processes}"
            ));
        }
        if processes > 1 && self.nanny == Some(false) {
            return Err(bad_request!("nanny=False needs processes=1, and there are {processes}"));
        }
        self.check_lines()?;
        let name = self.job_name.clone().unwrap_or_else(|| "dask-worker".into());
        let mut job =
            WorkerJob { options: self, name, cores, processes, memory, header: String::new() };
        job.header = match manager {
            Manager::Slurm => job.slurm_header(),
            Manager::Oar => job.oar_header(),
        }?
        .join("\n");
        Ok(job)
    }

    fn check_lines(&self) -> Result<(), BadRequest> {
        let single = [
            ("job_name", &self.job_name),
            ("log_directory", &self.log_directory),
            ("shebang", &self.shebang),
            ("queue", &self.queue),
            ("account", &self.account),
            ("job_mem", &self.job_mem),
            ("resource_spec", &self.resource_spec),
            ("memory_per_core_property_name", &self.memory_per_core_property_name),
        ];
        let single = single.iter().filter_map(|(key, value)| Some((*key, value.as_ref()?)));
        let mut lines = single
            .chain(self.job_extra_directives.iter().map(|line| ("job_extra_directives", line)));
        match lines.find(|(_, line)| line.trim().is_empty() || line.contains(char::is_control)) {
            Some((key, line)) => Err(bad_request!("{key} must be one line of text, not {line:?}")),
            None if self.shebang.as_ref().is_some_and(|line| !line.starts_with("#!")) => {
                Err("shebang must begin with #!".into())
            }
            None => Ok(()),
        }
    }

    fn is_kept(&self, line: &str) -> bool {
        !self.job_directives_skip.iter().any(|part| line.contains(part))
    }
}

impl WorkerJob {
    fn walltime(&self) -> &str {
        self.options.walltime.as_deref().unwrap_or("00:30:00")
    }

    fn log(&self, id: &str, ending: &str) -> Option<String> {
        let name = format!("{}-{id}.{ending}", self.name.replace(['/', '%'], "_"));
        Some(Path::new(self.options.log_directory.as_ref()?).join(name).display().to_string())
    }

    fn slurm_header(&self) -> Result<Vec<String>, BadRequest> {
        let options = &self.options;
        let walltime = self.walltime();
        let time: Minutes = walltime.parse().map_err(|problem| format!("walltime: {problem}"))?;
        let is_slurms = walltime.chars().all(|c| c.is_ascii_digit() || ":-".contains(c));
        let values = [
            ("-J ", Some(self.name.clone())),
            ("-e ", self.log("%J", "err")),
            ("-o ", self.log("%J", "out")),
            ("-p ", options.queue.clone()),
            ("-A ", options.account.clone()),
            ("-n ", Some("1".into())),
            ("--cpus-per-task=", Some(options.job_cpu.unwrap_or(self.cores).to_string())),
            ("--mem=", Some(options.job_mem.clone().unwrap_or_else(|| self.memory.for_slurm()))),
            ("-t ", Some(if is_slurms { walltime.to_owned() } else { time.to_string() })),
        ];
        let line = |(key, value): (&str, Option<String>)| {
            Some(format!("#SBATCH {key}{}", sbatch::quoted(&value?)))
        };
        let own = values.into_iter().filter_map(line).filter(|line| options.is_kept(line));
        let extra =
            options.job_extra_directives.iter().map(|line| format!("#SBATCH {}", line.trim()));
        let lines: Vec<String> = own.chain(extra).collect();
        let directives = sbatch::Directives::of(&format!("#!\n{}", lines.join("\n")))
            .map_err(|problem| format!("job_extra_directives: {problem}"))?;
        match directives.get("array", 'a') {
            Some(_) => {
                Err("job_extra_directives cannot hold --array; use scale() for more jobs".into())
            }
            None => Ok(lines),
        }
    }

    fn oar_header(&self) -> Result<Vec<String>, BadRequest> {
        let options = &self.options;
        let walltime = self.walltime();
        if oar::walltime(walltime).is_none_or(|time| time == Duration::ZERO) {
            return Err(bad_request!(
                "walltime must be hours:minutes:seconds for OAR, not {walltime:?}"
            ));
        }
        if self.name.contains('/') {
            return Err("job_name cannot hold a /, since OAR names the logs after it".into());
        }
        let spec = options
            .resource_spec
            .clone()
            .unwrap_or_else(|| format!("/nodes=1/core={}", self.cores));
        let memory =
            options.memory_per_core_property_name.as_ref().filter(|name| *name != "not_applicable");
        let per_core = self.memory.0.div_ceil(u64::from(self.cores) << 20);
        let own = [
            ("-n", Some(self.name.clone())),
            ("-q", options.queue.clone()),
            ("--project", options.account.clone()),
            ("-l", Some(format!("{spec},walltime={walltime}"))),
            ("-O", self.log("%jobid%", "out")),
            ("-E", self.log("%jobid%", "err")),
        ];
        let own = own.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let mut all: Vec<(String, String)> =
            own.filter(|(key, value)| options.is_kept(&format!("#OAR {key} {value}"))).collect();
        for line in &options.job_extra_directives {
            all.extend(
                oar::options(line).map_err(|problem| format!("job_extra_directives: {problem}"))?,
            );
        }
        all.extend(memory.map(|name| ("-p".into(), format!("{name}>={per_core}"))));
        Ok(oar::directives(all))
    }

    /// `NUMBER` stands for the job's number, which ends the names of its workers.
    pub fn script(&self, cluster_name: &str, contact: &Contact) -> String {
        let options = &self.options;
        let option = |name: &str, value: &Option<String>| {
            Some(format!("--{name} {}", quote(value.as_ref()?)))
        };
        let module = options.worker_command.as_deref().unwrap_or(WORKER_MODULE);
        let words = [
            Some(format!("{} -m {module} {}", options.python, quote(&contact.address))),
            Some(format!("--name {}-{NUMBER}", quote(cluster_name))),
            Some(format!("--nthreads {}", self.cores / self.processes)),
            Some(format!("--memory-limit {}", Size(self.memory.0 / u64::from(self.processes)))),
            (self.processes > 1).then(|| format!("--nworkers {}", self.processes)),
            Some(if options.nanny == Some(false) { "--no-nanny" } else { "--nanny" }.into()),
            Some(format!(
                "--death-timeout {}",
                quote(options.death_timeout.as_deref().unwrap_or("60"))
            )),
            options
                .local_directory
                .as_deref()
                .map(|folder| format!("--local-directory {}", folder_word(folder))),
            Some(ON_LOOPBACK.into()),
        ];
        let words = words.into_iter().flatten().chain(options.worker_extra_args.clone());
        let network =
            [option("interface", &options.interface), option("protocol", &options.protocol)];
        let command: Vec<String> =
            words.chain(network.into_iter().flatten()).chain(contact.tls_options()).collect();
        let opening =
            [options.shebang.as_deref().unwrap_or("#!/usr/bin/env bash"), "", &self.header];
        let mut lines: Vec<String> = opening.map(str::to_owned).to_vec();
        lines.push(options.job_script_prologue.join("\n"));
        lines.push(command.join(" "));
        lines.extend(options.job_script_epilogue.iter().cloned());
        lines.join("\n") + "\n"
    }
}
