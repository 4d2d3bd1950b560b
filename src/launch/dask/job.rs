//! A worker job, from the parameters of dask-jobqueue's classes. docs/dask.md lists where the script
//! differs from that library's.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::size::Size;
use super::{
    Contact, NUMBER, ON_LOOPBACK, WORKER_MODULE, blame, blame_value, folder_word, push_quoted,
    usual_processes,
};
use crate::launch::bash::quote;
use crate::model::error::BadRequest;
use crate::plan::dask::Manager;
use crate::plan::values::{Mebibytes, Minutes};
use crate::scheduler::oar;
use crate::scheduler::slurm::directives::{self, Directives, MEMORY_OPTIONS};

/// The parameters of a worker job, as Python sends them.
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
    mem_per_cpu: Option<String>,
    mem_per_gpu: Option<String>,
    time_min: Option<String>,
    reservation: Option<String>,
    /// Goes on waiting for a job that slurmtop thinks can never start.
    force: bool,
    resource_spec: Option<String>,
    memory_per_core_property_name: Option<String>,
}

/// A worker job whose options have been checked.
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
            let problem = "cores and memory must say what one job has, such as 8 and 24GB; give \
                them, or put them in jobqueue.yaml";
            return Err(problem.into());
        };
        let memory: Size = memory.parse().map_err(|problem| blame_value("memory", problem))?;
        if !(1..=100_000).contains(&cores) {
            return Err(blame("cores", format!("cores must be from 1 to 100000, not {cores}")));
        }
        let processes = self.checked_processes(cores)?;
        self.check_lines()?;
        let name = self.job_name.clone().unwrap_or_else(|| "dask-worker".into());
        let mut job =
            WorkerJob { options: self, name, cores, processes, memory, header: String::new() };
        let directives = match manager {
            Manager::Slurm => job.slurm_header()?,
            Manager::Oar => job.oar_header()?,
        };
        job.header = directives.join("\n");
        Ok(job)
    }

    /// Spells out a folder for logs that lies in a working folder with a `%` in its path. `sbatch`
    /// would put that path in front as it is, and Slurm then take it for a pattern.
    pub fn escape_working_folder(&mut self, folder: &Path) {
        let Some(logs) = &self.log_directory else { return };
        let name = folder.to_string_lossy();
        if name.contains('%')
            && let Ok(within) = folder.join(logs).strip_prefix(folder)
        {
            let escaped = Path::new(&name.replace('%', "%%")).join(within);
            self.log_directory = Some(escaped.display().to_string());
        }
    }

    fn has_nanny(&self) -> bool {
        self.nanny != Some(false)
    }

    fn checked_processes(&self, cores: u32) -> Result<u32, BadRequest> {
        let processes = self.processes.unwrap_or(usual_processes(cores));
        if !(1..=cores).contains(&processes) {
            let problem =
                format!("processes must be from 1 to the job's {cores} cores, not {processes}");
            return Err(blame("processes", problem));
        }
        if processes > 1 && !self.has_nanny() {
            let problem = format!("nanny=False needs processes=1, and there are {processes}");
            return Err(blame("nanny", problem));
        }
        Ok(processes)
    }

    /// Checks the values that go in the script's header, where a line break would begin a command.
    fn check_lines(&self) -> Result<(), BadRequest> {
        let parameters = [
            ("job_name", self.job_name.as_slice()),
            ("log_directory", self.log_directory.as_slice()),
            ("shebang", self.shebang.as_slice()),
            ("queue", self.queue.as_slice()),
            ("account", self.account.as_slice()),
            ("job_mem", self.job_mem.as_slice()),
            ("reservation", self.reservation.as_slice()),
            ("resource_spec", self.resource_spec.as_slice()),
            ("memory_per_core_property_name", self.memory_per_core_property_name.as_slice()),
            ("job_extra_directives", self.job_extra_directives.as_slice()),
        ];
        for (key, lines) in parameters {
            for line in lines {
                if line.trim().is_empty() || line.contains(char::is_control) {
                    return Err(blame(
                        key,
                        format!("{key} must be one line of text, not {line:?}"),
                    ));
                }
            }
        }
        if self.shebang.as_ref().is_some_and(|line| !line.starts_with("#!")) {
            return Err(blame("shebang", "shebang must begin with #!"));
        }
        Ok(())
    }

    fn is_kept(&self, line: &str) -> bool {
        !self.job_directives_skip.iter().any(|part| line.contains(part))
    }
}

impl WorkerJob {
    pub fn is_forced(&self) -> bool {
        self.options.force
    }

    fn walltime(&self) -> &str {
        self.options.walltime.as_deref().unwrap_or("00:30:00")
    }

    /// Keeps a time that is in Slurm's own form as it was written, and rewrites any other.
    fn slurm_walltime(&self) -> Result<String, BadRequest> {
        let walltime = self.walltime();
        let time: Minutes = walltime.parse().map_err(|problem| blame_value("walltime", problem))?;
        let is_in_slurm_form = walltime.chars().all(|c| c.is_ascii_digit() || ":-".contains(c));
        Ok(if is_in_slurm_form { walltime.to_owned() } else { time.to_string() })
    }

    fn log(&self, id: &str, ending: &str) -> Option<String> {
        let name = format!("{}-{id}.{ending}", self.name.replace(['/', '%'], "_"));
        Some(Path::new(self.options.log_directory.as_ref()?).join(name).display().to_string())
    }

    fn slurm_header(&self) -> Result<Vec<String>, BadRequest> {
        let options = &self.options;
        let mut extras: Vec<String> = options
            .job_extra_directives
            .iter()
            .map(|extra| format!("#SBATCH {}", extra.trim()))
            .collect();
        let given = Directives::checked(format!("#!\n{}", extras.join("\n")).as_bytes())
            .map_err(|problem| blame_value("job_extra_directives", problem))?;
        if given.has("array") {
            let problem = "job_extra_directives cannot hold --array; use scale() for more jobs";
            return Err(blame("job_extra_directives", problem));
        }
        // Some sites refuse a job that does not count its nodes. A user who lays the job out decides.
        let is_one_task = options.is_kept("#SBATCH -n 1") && !given.has("ntasks");
        let nodes = if is_one_task && !given.has("nodes") { Some("1".into()) } else { None };
        let memory = self.slurm_memory(&given)?;
        let least_time = self.slurm_least_time()?;
        let own = [
            ("-J ", Some(self.name.clone())),
            ("-e ", self.log("%J", "err")),
            ("-o ", self.log("%J", "out")),
            ("-p ", options.queue.clone()),
            ("-A ", options.account.clone()),
            ("-N ", nodes),
            ("-n ", Some("1".into())),
            ("--cpus-per-task=", Some(options.job_cpu.unwrap_or(self.cores).to_string())),
            memory,
            ("-t ", Some(self.slurm_walltime()?)),
            ("--time-min=", least_time),
            ("--reservation=", options.reservation.clone()),
        ];
        let mut lines = Vec::new();
        for (key, value) in own {
            let Some(value) = value else { continue };
            let line = format!("#SBATCH {key}{}", directives::quoted(&value));
            if options.is_kept(&line) {
                lines.push(line);
            }
        }
        if options.mem_per_cpu.is_some() || options.mem_per_gpu.is_some() {
            for extra in &mut extras {
                let without = directives::script_without(extra.as_bytes(), &MEMORY_OPTIONS);
                *extra = String::from_utf8_lossy(&without).trim_end().to_owned();
            }
        }
        lines.extend(extras);
        Ok(lines)
    }

    /// Finds the one option that asks for memory, and its value. It has none where a directive asks
    /// in another way, since `sbatch` refuses two.
    fn slurm_memory(
        &self,
        given: &Directives,
    ) -> Result<(&'static str, Option<String>), BadRequest> {
        let options = &self.options;
        let size = |parameter, text: &str| match text.parse::<Mebibytes>() {
            Ok(size) => Ok(Some(size.to_string())),
            Err(problem) => Err(blame_value(parameter, problem)),
        };
        match (&options.job_mem, &options.mem_per_cpu, &options.mem_per_gpu) {
            (None, Some(each), None) => Ok(("--mem-per-cpu=", size("mem_per_cpu", each)?)),
            (None, None, Some(each)) => Ok(("--mem-per-gpu=", size("mem_per_gpu", each)?)),
            (_, None, None) if given.has("mem-per-cpu") || given.has("mem-per-gpu") => {
                Ok(("--mem=", None))
            }
            (whole, None, None) => {
                Ok(("--mem=", Some(whole.clone().unwrap_or_else(|| self.memory.for_slurm()))))
            }
            _ => Err("give only one of job_mem, mem_per_cpu and mem_per_gpu".into()),
        }
    }

    fn slurm_least_time(&self) -> Result<Option<String>, BadRequest> {
        let Some(text) = &self.options.time_min else { return Ok(None) };
        let least: Minutes = text.parse().map_err(|problem| blame_value("time_min", problem))?;
        if self.walltime().parse().is_ok_and(|time: Minutes| least > time) {
            let problem = format!("time_min is {least}, and walltime is only {}", self.walltime());
            return Err(blame("time_min", problem));
        }
        Ok(Some(least.to_string()))
    }

    fn check_for_oar(&self) -> Result<(), BadRequest> {
        let walltime = self.walltime();
        if oar::walltime(walltime).is_none_or(|time| time == Duration::ZERO) {
            let problem =
                format!("walltime must be hours:minutes:seconds for OAR, not {walltime:?}");
            return Err(blame("walltime", problem));
        }
        if self.name.contains('/') {
            let problem = "job_name cannot hold a /, since OAR names the logs after it";
            return Err(blame("job_name", problem));
        }
        Ok(())
    }

    fn oar_header(&self) -> Result<Vec<String>, BadRequest> {
        self.check_for_oar()?;
        let options = &self.options;
        let resources = match &options.resource_spec {
            Some(spec) => spec.clone(),
            None => format!("/nodes=1/core={}", self.cores),
        };
        let own = [
            ("-n", Some(self.name.clone())),
            ("-q", options.queue.clone()),
            ("--project", options.account.clone()),
            ("-l", Some(format!("{resources},walltime={}", self.walltime()))),
            ("-O", self.log("%jobid%", "out")),
            ("-E", self.log("%jobid%", "err")),
        ];
        let mut all = Vec::new();
        for (key, value) in own {
            if let Some(value) = value
                && options.is_kept(&format!("#OAR {key} {value}"))
            {
                all.push((key.to_owned(), value));
            }
        }
        for line in &options.job_extra_directives {
            let extra = oar::options(line)
                .map_err(|problem| blame_value("job_extra_directives", problem))?;
            all.extend(extra);
        }
        if let Some(property) = &options.memory_per_core_property_name
            && property != "not_applicable"
        {
            let mebibytes_per_core = self.memory.0.div_ceil(u64::from(self.cores) << 20);
            all.push(("-p".into(), format!("{property}>={mebibytes_per_core}")));
        }
        Ok(oar::directives(all))
    }

    fn worker_command(&self, cluster_name: &str, contact: &Contact) -> String {
        let options = &self.options;
        let module = options.worker_command.as_deref().unwrap_or(WORKER_MODULE);
        let mut words = vec![
            format!("{} -m {module} {}", options.python, quote(&contact.address)),
            format!("--name {}-{NUMBER}", quote(cluster_name)),
            format!("--nthreads {}", self.cores / self.processes),
            format!("--memory-limit {}", Size(self.memory.0 / u64::from(self.processes))),
        ];
        if self.processes > 1 {
            words.push(format!("--nworkers {}", self.processes));
        }
        words.push(if options.has_nanny() { "--nanny" } else { "--no-nanny" }.into());
        let death_timeout = options.death_timeout.as_deref().unwrap_or("60");
        words.push(format!("--death-timeout {}", quote(death_timeout)));
        if let Some(folder) = &options.local_directory {
            words.push(format!("--local-directory {}", folder_word(folder)));
        }
        words.push(ON_LOOPBACK.into());
        words.extend_from_slice(&options.worker_extra_args);
        push_quoted(&mut words, "interface", options.interface.as_deref());
        push_quoted(&mut words, "protocol", options.protocol.as_deref());
        words.extend(contact.tls_options());
        words.join(" ")
    }

    /// Writes the job's script. `NUMBER` stands for the job's number, which ends the names of its
    /// workers.
    pub fn script(&self, cluster_name: &str, contact: &Contact) -> String {
        let options = &self.options;
        let mut lines = vec![
            options.shebang.as_deref().unwrap_or("#!/usr/bin/env bash").to_owned(),
            String::new(),
            self.header.clone(),
            options.job_script_prologue.join("\n"),
            self.worker_command(cluster_name, contact),
        ];
        lines.extend_from_slice(&options.job_script_epilogue);
        lines.join("\n") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn blamed(manager: Manager, key: &str, value: Value) -> Option<String> {
        let mut options = json!({"cores": 8, "memory": "24GB"});
        options[key] = value;
        serde_json::from_value::<JobOptions>(options).unwrap().check(manager).unwrap_err().option
    }

    #[test]
    fn a_bad_parameter_is_blamed_as_the_command_line_spells_it() {
        for (manager, key, value, option) in [
            (Manager::Slurm, "memory", json!("24"), "memory"),
            (Manager::Slurm, "cores", json!(0), "cores"),
            (Manager::Slurm, "processes", json!(9), "processes"),
            (Manager::Slurm, "nanny", json!(false), "nanny"),
            (Manager::Slurm, "log_directory", json!("a\nb"), "log-directory"),
            (Manager::Slurm, "shebang", json!("bash"), "shebang"),
            (Manager::Slurm, "walltime", json!("soon"), "walltime"),
            (Manager::Slurm, "job_extra_directives", json!(["-a 1-2"]), "job-extra-directives"),
            (Manager::Oar, "walltime", json!("2h"), "walltime"),
            (Manager::Oar, "job_name", json!("a/b"), "job-name"),
            (Manager::Oar, "job_extra_directives", json!(["x"]), "job-extra-directives"),
        ] {
            assert_eq!(blamed(manager, key, value).as_deref(), Some(option));
        }
    }
}
