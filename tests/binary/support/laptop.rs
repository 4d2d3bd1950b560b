//! A laptop with nothing but ssh on its `PATH`, and the login nodes that it reaches.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use super::process::Process;
use super::relay::Relay;
use super::{Home, Ran, until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/ssh-lab");

pub struct Laptop {
    pub home: Home,
    binary: PathBuf,
}

/// Dropping it stops its server.
pub struct LoginNode {
    pub relay: Relay,
    sshd: Child,
    home: PathBuf,
}

impl Laptop {
    /// Its user must be able to run `binary`.
    pub fn new(binary: PathBuf) -> Self {
        Self { home: Home::new(), binary }
    }

    /// Starts a login node for the cluster of `conf`. Only a login shell there finds either Slurm or slurmtop.
    pub fn host(
        &self,
        name: &str,
        home: &Home,
        conf: &Path,
        delay: Duration,
        options: &[&str],
    ) -> LoginNode {
        fs::create_dir_all(home.path("tools")).unwrap();
        symlink(&self.binary, home.path("tools/slurmtop")).unwrap();
        home.write(
            ".bash_profile",
            format!("export SLURM_CONF={} PATH=~:~/tools:$PATH; cd\n", conf.display()),
        );
        let port =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let mut command = Command::new(SCRIPT);
        let sshd = command
            .args([self.home.path(""), home.path("")])
            .arg(port.to_string())
            .args(options)
            .spawn()
            .unwrap();
        let node = LoginNode { relay: Relay::to(port, delay), sshd, home: home.path("") };
        until("sshd", || node.log().contains("Server listening"));
        self.configure_ssh(&format!("Host {name}\nPort {}", node.relay.port));
        node
    }

    /// Adds lines to ssh's configuration. They hold for the last host.
    pub fn configure_ssh(&self, lines: &str) {
        self.home.write("ssh_config", format!("{}{lines}\n", self.home.read("ssh_config")));
    }

    pub fn configure(&self, text: &str) {
        self.home.write(".config/slurmtop/config.toml", format!("min_interval = 0.2\n{text}"));
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = self.home.command("/usr/bin/setpriv");
        command.args(["--reuid", "bob", "--regid", "bob", "--init-groups"]).arg(program);
        command
    }

    pub fn slurmtop(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.slurmtop(args))
    }

    pub fn processes(&self) -> Vec<String> {
        processes_at_home(&self.home.path(""))
    }
}

impl LoginNode {
    pub fn log(&self) -> String {
        fs::read_to_string(self.home.join("sshd.log")).unwrap_or_default()
    }

    /// The command lines of what logins have started, and not of jobs.
    pub fn processes(&self) -> Vec<String> {
        processes_at_home(&self.home)
    }
}

impl Drop for LoginNode {
    fn drop(&mut self) {
        Process(self.sshd.id()).kill();
        let _ = self.sshd.wait();
    }
}

fn processes_at_home(home: &Path) -> Vec<String> {
    let is_at_home =
        |variable: &str| variable.strip_prefix("HOME=").is_some_and(|own| Path::new(own) == home);
    let mut lines = Vec::new();
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let read = |name| {
            String::from_utf8_lossy(&fs::read(process.path().join(name)).unwrap_or_default())
                .into_owned()
        };
        let variables = read("environ");
        let line = read("cmdline").replace('\0', " ");
        let is_of_lab = variables.contains("SLURM_JOB_ID=")
            || ["slurmd", "slurmctld", "slurmstepd", "munged", "mariadbd"]
                .iter()
                .any(|name| line.starts_with(name));
        if variables.split('\0').any(is_at_home) && !is_of_lab {
            lines.push(line);
        }
    }
    lines
}
