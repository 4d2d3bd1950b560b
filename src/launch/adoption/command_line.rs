//! Reads the command line that submitted a job. Slurm keeps it without its quotes, so the job's
//! record has to show where each value ends.

use std::cmp::Ordering;
use std::path::Path;

use super::recovery::{ScriptFile, Traces};
use crate::launch::bash::quote;
use crate::model::demand::Memory;
use crate::model::detail::Detail;
use crate::model::error::BadRequest;
use crate::model::job::Job;
use crate::model::units::Bytes;
use crate::scheduler::slurm::directives::Directives;
use crate::scheduler::slurm::directives::submit_line::{
    self, Clues, SbatchOption, SubmitLine, SubmittedProgram,
};

/// Finds a job's options and its program. `open` reads a script, by its path as it was typed.
pub fn read(
    traces: &Traces<'_>,
    detail: &Detail,
    open: &dyn Fn(&str) -> Option<ScriptFile>,
) -> Result<SubmitLine, BadRequest> {
    let kept = traces.kept_script.as_ref().map(|(_, text)| text.to_text());
    let wrapped = kept.as_deref().and_then(submit_line::wrapped_in);
    let mut values = vec![
        SbatchOption::new("job-name", &traces.job.name),
        SbatchOption::new("chdir", detail.work_dir.display()),
    ];
    let comment = detail.comment.as_deref().or(traces.job.comment.as_deref());
    values.extend(comment.map(|comment| SbatchOption::new("comment", comment)));
    values.extend(wrapped.map(|command| SbatchOption::new("wrap", command)));
    // A job with no name of its own is named after its script, whose file may be gone.
    let is_named_so = |path: &str| Path::new(path).file_name() == Some(traces.job.name.as_ref());
    let is_named_for_script = traces.submit_line.as_ref().is_some_and(|line| {
        let words: Vec<&str> = line.split(' ').collect();
        let is_name = |word: &str| word == "-J" || word.starts_with("--job");
        words.windows(2).any(|pair| is_named_so(pair[1]) && !is_name(pair[0]))
    });
    let is_script =
        |path: &str| is_named_so(path) || (!is_named_for_script && open(path).is_some());
    let clues = Clues {
        values: &values,
        is_script: &|path| wrapped.is_none() && is_script(path),
        bears_out: &|option| bears_out(traces.job, option),
    };
    let without_options = |program| SubmitLine { options: Vec::new(), program, is_exact: true };
    let line = match (&traces.submit_line, wrapped, &detail.command) {
        (Some(line), _, _) => submit_line::read(line, &clues),
        (None, Some(command), _) => without_options(SubmittedProgram::Wrapped(command.to_owned())),
        (None, None, Some(command)) => submit_line::read_command(command, &clues),
        (None, None, None) => without_options(SubmittedProgram::StandardInput),
    };
    let is_mangled = match &line.program {
        SubmittedProgram::File { args, .. } => {
            args.iter().any(|arg| arg.contains(char::REPLACEMENT_CHARACTER))
        }
        SubmittedProgram::Wrapped(command) => {
            kept.is_none() && command.contains(char::REPLACEMENT_CHARACTER)
        }
        SubmittedProgram::StandardInput => false,
    };
    if is_mangled {
        return Err("its command line is not UTF-8, and cannot be repeated exactly".into());
    }
    Ok(line)
}

/// Whether a job's record agrees with an option. `None` if it does not show.
fn bears_out(job: &Job, option: &SbatchOption) -> Option<bool> {
    let value = option.value.as_deref()?;
    let is = |known: Option<&str>| Some(known?.eq_ignore_ascii_case(value));
    let Ok(demand) = Directives::default().with(&[option.word()]).first().demand() else {
        return Some(false);
    };
    let fits = |count: Option<u32>, total: Option<u32>| match count?.cmp(&total?) {
        Ordering::Greater => Some(false),
        Ordering::Equal if count > Some(1) => Some(true),
        _ => None,
    };
    match option.name.as_str() {
        "job-name" => is(Some(&job.name)),
        "account" => is(job.account.as_deref()),
        "qos" => is(job.qos.as_deref()),
        "partition" => Some(job.partitions().all(|name| value.split(',').any(|own| own == name))),
        "time" => Some(demand.time == Some(job.time_limit)),
        "array" => Some(job.id.is_array()),
        "nodes" => fits(demand.least_nodes, job.resources.nodes),
        "ntasks" => fits(demand.tasks, job.resources.cpus),
        "cpus-per-task" => fits(demand.cpus_per_task, job.resources.cpus),
        "mem" => {
            let per_node = job.resources.memory?.0 / u64::from(job.resources.nodes?.max(1));
            Some(demand.memory == Some(Memory::PerNode(Bytes(per_node))))
        }
        _ if !demand.gpus.is_empty() => Some(job.resources.gpus? > 0),
        _ => None,
    }
}

/// The line as it would be typed.
pub fn typed(line: &SubmitLine) -> String {
    let mut words = vec!["sbatch".to_owned()];
    words.extend(line.options.iter().map(|option| quote(option.word())));
    match &line.program {
        SubmittedProgram::File { path, args } => {
            words.extend([path].into_iter().chain(args).map(quote))
        }
        SubmittedProgram::Wrapped(command) => words.push(format!("--wrap {}", quote(command))),
        SubmittedProgram::StandardInput => {}
    }
    words.join(" ")
}
