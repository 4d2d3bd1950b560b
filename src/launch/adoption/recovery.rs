//! Works out what a job was submitted with, from whatever Slurm and the disk still have. The result is
//! one script that holds all of the job's options as directives.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command_line;
use super::options::Options;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::Part;
use crate::model::identity::submit_times;
use crate::model::job::Job;
use crate::model::policy::DefaultMemory;
use crate::model::units::Timestamp;
use crate::plan::Work;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm::directives::submit_line::{self, SubmittedProgram};
use crate::scheduler::slurm::job_request::JobRequest;

/// What a script says if it reads its arguments, in the usual languages.
const SIGNS_OF_ARGUMENTS: [&str; 9] =
    ["$1", "${1", "$@", "${@", "$*", "$#", "getopts", "argv", "argparse"];

/// A batch script as it is on the disk now.
#[derive(Debug, Clone)]
pub struct ScriptFile {
    pub path: PathBuf,
    pub text: ScriptText,
    pub modified: Timestamp,
    /// Whether it belongs to the user, or to root.
    pub is_users_own: bool,
}

/// Which of Slurm's daemons still had a job's script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScriptKeeper {
    Controller,
    Accounting,
}

/// All that is left of a job's submission.
pub struct Traces<'a> {
    /// All its rows, for an array.
    pub rows: &'a [Job],
    /// The row whose resources count.
    pub job: &'a Job,
    pub request: Option<JobRequest>,
    pub submit_line: Option<String>,
    pub kept_script: Option<(ScriptKeeper, ScriptText)>,
    /// What a job in its partition gets if it asks for no memory.
    pub default_memory: DefaultMemory,
    /// Whether a job with GPUs gets memory for each of those instead.
    pub has_default_per_gpu: bool,
    /// What it gets if it names no time limit.
    pub default_time: Option<Duration>,
    /// Whether the reservation in its record is still there.
    pub has_reservation: bool,
    pub now: Timestamp,
}

/// A job as it can be submitted again.
#[derive(Debug)]
pub struct Recovered {
    pub work: Work,
    pub settings: LaunchSettings,
    pub remarks: Remarks,
}

/// What the user is told of a recovery.
#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    /// What may be wrong. The user has to agree to these.
    pub guesses: Vec<String>,
}

/// Recovers a job. `open` reads a script, by its path as it was typed.
pub fn recover(
    traces: &Traces<'_>,
    open: &dyn Fn(&str) -> Option<ScriptFile>,
) -> Result<Recovered, BadRequest> {
    let job = traces.job;
    let detail = job.detail.as_deref().ok_or("Slurm does not say which folder it ran in")?;
    check_is_batch(traces)?;
    let mut remarks = Remarks::default();
    let line = command_line::read(traces, detail, open)?;
    let text = script(traces, &line.program, open, &mut remarks)?;
    let (file_name, args) = match &line.program {
        SubmittedProgram::File { path, args } => (path.clone(), args.clone()),
        SubmittedProgram::Wrapped(_) => ("--wrap".into(), Vec::new()),
        SubmittedProgram::StandardInput => ("(standard input)".into(), Vec::new()),
    };
    if !line.is_exact {
        remarks.guesses.push(format!(
            "Slurm keeps a command line without its quotes, so this is a guess: {}",
            command_line::typed(&line)
        ));
    }
    note_what_the_script_reads(traces, &line.program, &text.to_text(), &mut remarks);
    let options = Options::of(traces, detail, &text, line.options, &mut remarks)?;
    let (text, directives) = options.written_into(&text, &mut remarks)?;
    let name = Some(job.name.to_string()).filter(|name| !name.trim().is_empty());
    let settings = LaunchSettings { name, directives, ..LaunchSettings::default() };
    Ok(Recovered { work: Work::Script { file_name, text, args }, settings, remarks })
}

fn check_is_batch(traces: &Traces<'_>) -> Result<(), BadRequest> {
    let program = traces.submit_line.as_deref().and_then(|line| line.split(' ').next());
    let program = program.and_then(|path| path.rsplit('/').next());
    if traces.job.batch == Some(false) || matches!(program, Some("srun" | "salloc")) {
        return Err("it came from srun or salloc, so it has no batch script to run again".into());
    }
    let is_heterogeneous = matches!(traces.job.id.part, Part::Component(_));
    if is_heterogeneous && traces.submit_line.as_deref().is_some_and(|line| line.contains(" : ")) {
        return Err(
            "its components were given on the command line, which slurmtop cannot repeat; \
                    write them in a script with `#SBATCH hetjob`"
                .into(),
        );
    }
    Ok(())
}

/// Takes the script from the controller, or else from accounting, the command line or the disk.
fn script(
    traces: &Traces<'_>,
    program: &SubmittedProgram,
    open: &dyn Fn(&str) -> Option<ScriptFile>,
    remarks: &mut Remarks,
) -> Result<ScriptText, BadRequest> {
    let file = if let SubmittedProgram::File { path, .. } = program { open(path) } else { None };
    if let Some((keeper, text)) = &traces.kept_script {
        let keeper =
            if *keeper == ScriptKeeper::Controller { "the controller" } else { "accounting" };
        remarks.notes.push(format!("the script is the copy that {keeper} kept"));
        if let Some(file) = file
            && file.text.as_bytes().trim_ascii_end() != text.as_bytes().trim_ascii_end()
        {
            remarks.notes.push(edited_since(&file.path));
        }
        return Ok(text.clone());
    }
    let gone = "Slurm no longer has its script";
    match (program, file) {
        (SubmittedProgram::Wrapped(command), _) => {
            remarks.notes.push(format!("the command is from its submit line: {command}"));
            Ok(submit_line::wrapping(command).into())
        }
        (SubmittedProgram::File { .. }, Some(file)) => from_disk(traces, file, remarks),
        (SubmittedProgram::File { path, .. }, None) => {
            Err(bad_request!("{gone}, and {path} is not a batch script that can be read now"))
        }
        (SubmittedProgram::StandardInput, _) if traces.submit_line.is_some() => {
            Err(bad_request!("{gone}, which sbatch read from its standard input"))
        }
        (SubmittedProgram::StandardInput, _) => {
            Err(bad_request!("{gone}, and does not say which file it was"))
        }
    }
}

fn from_disk(
    traces: &Traces<'_>,
    file: ScriptFile,
    remarks: &mut Remarks,
) -> Result<ScriptText, BadRequest> {
    let path = file.path.display();
    let submitted = traces.rows.iter().filter_map(submit_times).map(|(first, _)| first).min();
    // Slurm gives whole seconds.
    if submitted.is_some_and(|submitted| file.modified.timestamp() <= submitted.timestamp()) {
        remarks.notes.push(format!("the script is {path}, since Slurm no longer has its copy"));
    } else if file.is_users_own {
        remarks.notes.push(format!(
            "the script is {path}, which is newer than the job: Slurm no longer has the copy that \
             ran"
        ));
    } else {
        remarks.guesses.push(format!(
            "the script is {path}, which belongs to another user and is newer than the job; read \
             it first"
        ));
    }
    Ok(file.text)
}

/// What to tell whoever has mended a script's file, and expects a retry to use it.
pub fn edited_since(path: &Path) -> String {
    format!(
        "{} has changed since, and a retry does not read it; `slurmtop submit --script FILE` does",
        path.display()
    )
}

fn note_what_the_script_reads(
    traces: &Traces<'_>,
    program: &SubmittedProgram,
    script: &str,
    remarks: &mut Remarks,
) {
    let shows_no_arguments =
        matches!(program, SubmittedProgram::File { args, .. } if args.is_empty());
    if traces.submit_line.is_none()
        && shows_no_arguments
        && SIGNS_OF_ARGUMENTS.iter().any(|sign| script.contains(sign))
    {
        let guess = "the script seems to read arguments, and Slurm shows none, so it gets none";
        remarks.guesses.push(guess.into());
    }
    if script.contains("submitit.core._submit") {
        let guess =
            "submitit finds a job's function by the job's id, so the new job may not find it";
        remarks.guesses.push(guess.into());
    }
}
