//! Slurm's and OAR's syntax and wording. This builds commands and parses replies, and starts no process.

pub mod oar;
pub mod slurm;

/// Ten times the reply for 100,000 jobs.
pub const LARGEST_REPLY: u64 = 256 << 20;

/// What a command wrote, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub ending: CommandExit,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandExit {
    Exited(i32),
    /// It passed its deadline, or something else stopped it. `stderr` says which.
    Killed,
    /// `stderr` says why.
    NotStarted,
}

/// A command of either scheduler.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call {
    Slurm(slurm::SlurmCommand),
    Oar(oar::OarCommand),
}

impl Call {
    /// The command as it could be typed.
    pub fn line(&self) -> String {
        match self {
            Self::Slurm(command) => command.line(),
            Self::Oar(command) => typed(command.program, &command.args),
        }
    }
}

/// What a scheduler said against acting on a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Complaint {
    /// The job was to be cancelled, and is over already.
    AlreadyEnded,
    /// In the scheduler's words.
    Refused(String),
}

fn typed(program: &str, args: &[String]) -> String {
    let mut line = program.to_owned();
    for arg in args {
        line.push(' ');
        line += &shlex::try_quote(arg).unwrap_or(arg.into());
    }
    line
}
