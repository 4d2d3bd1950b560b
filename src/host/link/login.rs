//! One try at logging in. Several run side by side, and those that must prompt take turns at the terminal.
//! ssh reads the terminal itself, so no secret passes through here.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, oneshot};
use tokio::time::{Instant, sleep};

use super::connection::{Connection, FirstLine};
use super::{Destination, start};
use crate::host::debug_log::OrLog;
use crate::host::exec::ssh::{LentTerminal, Master, SSH_FAILED, Ssh, SshEntry, SshState};
use crate::host::exec::{has_terminal, is_in_foreground};
use crate::model::units::brief;
use crate::text::{fit, printable};

const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
/// A login that takes longer shows what ssh prints, which may be an address to visit.
const QUIET_FOR: Duration = Duration::from_secs(3);
const KEPT_LINES: usize = 16;
/// Trying again after one of these could lock the account.
const REFUSALS: [&str; 4] = [
    "Permission denied",
    "authentication failures",
    "Host key verification failed",
    "Authentication failed",
];

/// Held by the login that has the terminal.
static TURN: Mutex<()> = Mutex::const_new(());
static IS_SCREEN_OPEN: AtomicBool = AtomicBool::new(false);

/// Waits for the prompts that are under way. From then on a login prompts only if the user asks for it.
pub async fn end_prompts() {
    let _turn = TURN.lock().await;
    IS_SCREEN_OPEN.store(true, Relaxed);
}

/// Waits for the prompts that are under way, and says whether there were any.
pub async fn await_prompts() -> bool {
    if TURN.try_lock().is_ok() {
        return false;
    }
    drop(TURN.lock().await);
    true
}

/// Why a login is tried, which decides whether it may prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    First,
    /// The user has asked for it, and the terminal is free.
    Asked,
    Unattended(SshEntry),
}

impl Occasion {
    fn entry(self) -> SshEntry {
        match self {
            Self::Unattended(entry) => entry,
            // With nowhere to ask, ssh would try empty passwords.
            _ if has_terminal() || std::env::var_os("SSH_ASKPASS").is_some() => SshEntry::AnyWay,
            _ => SshEntry::WithoutPrompts,
        }
    }

    fn has_terminal(self) -> bool {
        match self {
            Self::First => !IS_SCREEN_OPEN.load(Relaxed),
            Self::Asked => true,
            Self::Unattended(_) => false,
        }
    }
}

/// A login that has failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoginFailure {
    pub obstacle: LoginObstacle,
    pub message: String,
}

/// What a failed login says about trying again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginObstacle {
    /// It may pass by itself.
    Network,
    NeedsUser,
    /// There is no ssh here, or no slurmtop there that works.
    Setup,
    /// The user pressed Ctrl-C at a prompt.
    Interrupted,
}

/// A login that has been greeted.
pub struct LoggedIn {
    pub connection: Arc<Connection>,
    pub master: Arc<Master>,
    pub greeting: String,
    pub closed: oneshot::Receiver<Option<io::Error>>,
    /// It ends when this is dropped.
    pub ssh: Ssh,
}

pub async fn log_in(to: &Destination, occasion: Occasion) -> Result<LoggedIn, LoginFailure> {
    let host = &to.host;
    let failure = |obstacle, why: &str| LoginFailure {
        obstacle,
        message: format!("cannot log in to {host}: {why}"),
    };
    let cannot_start =
        |error: io::Error| failure(LoginObstacle::Setup, &format!("cannot run ssh: {error}"));
    let master = Master::choose(host).await.map_err(cannot_start)?;
    let entry = occasion.entry();
    if entry == SshEntry::ThroughTheirMaster && matches!(master, Master::Own(_)) {
        return Err(failure(LoginObstacle::NeedsUser, "no connection of yours is open"));
    }
    let line = start::line(to.program.as_deref(), "");
    let (ssh, pipes) = Ssh::start(host, &line, &master, entry).map_err(cannot_start)?;
    let (connection, mut milestones) = Connection::over(pipes).map_err(cannot_start)?;
    let mut login = Login {
        to,
        occasion,
        prompting: None,
        ssh,
        connection,
        said: Vec::new(),
        is_announced: false,
    };
    let first_line = tokio::select! {
        biased;
        Ok(first_line) = &mut milestones.opened => first_line,
        (obstacle, mut why) = login.until_failure() => {
            let lacks_terminal = occasion == Occasion::First && entry == SshEntry::WithoutPrompts;
            if obstacle == LoginObstacle::NeedsUser && lacks_terminal {
                why += " There is no terminal to ask you on.";
            }
            return Err(failure(obstacle, &why));
        }
    };
    let Login { prompting, mut ssh, connection, .. } = login;
    drop(prompting);
    match first_line {
        FirstLine::Greeting(greeting) => {
            ssh.spares_group = matches!(master, Master::Theirs(_));
            connection.take_errors();
            let connection = Arc::new(connection);
            let master = Arc::new(master);
            Ok(LoggedIn { connection, master, greeting, closed: milestones.closed, ssh })
        }
        FirstLine::Lacks(said) => Err(LoginFailure {
            obstacle: LoginObstacle::Setup,
            message: start::explain_lack(host, to.program.as_deref(), &fit(&said, 300, '~')),
        }),
    }
}

/// A login that is under way.
struct Login<'a> {
    to: &'a Destination,
    occasion: Occasion,
    /// The terminal is taken back before the turn is passed on.
    prompting: Option<(LentTerminal, MutexGuard<'static, ()>)>,
    ssh: Ssh,
    connection: Connection,
    /// What ssh has printed that has been shown.
    said: Vec<String>,
    is_announced: bool,
}

impl Login<'_> {
    async fn until_failure(&mut self) -> (LoginObstacle, String) {
        let began = Instant::now();
        loop {
            sleep(BETWEEN_LOOKS).await;
            match self.ssh.state() {
                SshState::Running => {}
                SshState::WantsTerminal if self.take_turn().await => self.ssh.resume(),
                SshState::WantsTerminal => {
                    return (LoginObstacle::NeedsUser, "it has a question for you".into());
                }
                SshState::Interrupted => {
                    return (LoginObstacle::Interrupted, "it was interrupted".into());
                }
                SshState::Exited(status) => {
                    // Its last words are on their way through other threads.
                    sleep(4 * BETWEEN_LOOKS).await;
                    self.said.extend(self.connection.take_errors());
                    return explain_exit(status, &self.said);
                }
            }
            if self.prompting.is_some() {
                self.show();
            } else if began.elapsed() > self.to.deadline {
                return (
                    LoginObstacle::Network,
                    format!("no answer within {}", brief(self.to.deadline)),
                );
            } else if began.elapsed() > QUIET_FOR
                && self.occasion.has_terminal()
                && TURN.try_lock().is_ok()
            {
                self.show();
            }
        }
    }

    /// Gives ssh the terminal as soon as that is free, or says that it cannot have it.
    async fn take_turn(&mut self) -> bool {
        if self.prompting.is_some() {
            return true;
        }
        let turn = TURN.lock().await;
        if !self.occasion.has_terminal() || !is_in_foreground() {
            return false;
        }
        self.show();
        let Some(terminal) = self.ssh.group().lend_terminal().ok_or_log("give ssh the terminal")
        else {
            return false;
        };
        self.prompting = Some((terminal, turn));
        true
    }

    /// Names the host, and passes on what ssh has printed, such as a banner.
    fn show(&mut self) {
        let mut text = String::new();
        if !self.is_announced {
            self.is_announced = true;
            text += &format!("slurmtop: logging in to {}\n", self.to.host);
        }
        for line in self.connection.take_errors() {
            let shown = printable(&line.replace('\t', "    ")).into_owned();
            // The next prompt is on the screen before this has come through the pipe.
            if shown.contains("please try again") {
                text += &format!("({shown}) ");
            } else {
                text += &format!("{shown}\n");
            }
            self.said.push(line);
        }
        self.said.drain(..self.said.len().saturating_sub(KEPT_LINES));
        io::stderr().write_all(text.as_bytes()).or_log("show what ssh has printed");
    }
}

fn explain_exit(status: i32, said: &[String]) -> (LoginObstacle, String) {
    let lines = said.iter().rev().map(|line| line.trim()).filter(|line| !line.is_empty());
    let last: Vec<&str> = lines.take(3).collect();
    let quote = |line: &str| fit(line, 300, '~').into_owned();
    if status != SSH_FAILED {
        let words = last.first().map(|line| format!(": {}", quote(line))).unwrap_or_default();
        return (
            LoginObstacle::Setup,
            format!("the login ended with status {status} before slurmtop answered{words}"),
        );
    }
    // The refusal of a jump host is followed by complaints about the connection.
    if let Some(refusal) =
        last.iter().find(|line| REFUSALS.iter().any(|words| line.contains(words)))
    {
        return (LoginObstacle::NeedsUser, quote(refusal));
    }
    let cause = last.iter().find(|line| line.starts_with("ssh: ")).or(last.first());
    (LoginObstacle::Network, quote(cause.unwrap_or(&"ssh gave no reason")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn obstacle(status: i32, said: &[&str]) -> LoginObstacle {
        explain_exit(status, &Vec::from_iter(said.iter().map(ToString::to_string))).0
    }

    #[test]
    fn a_refusal_by_a_jump_host_is_not_taken_for_a_fault_of_the_network() {
        let said = [
            "alice@gate: Permission denied (publickey,password).",
            "kex_exchange_identification: Connection closed by remote host",
            "Connection closed by UNKNOWN port 65535",
        ];
        assert_eq!(obstacle(255, &said), LoginObstacle::NeedsUser);
        assert_eq!(obstacle(255, &said[1..]), LoginObstacle::Network);
    }

    #[test]
    fn a_start_up_file_that_is_denied_something_is_no_refusal() {
        assert_eq!(obstacle(1, &["bash: /work/env.sh: Permission denied"]), LoginObstacle::Setup);
    }
}
