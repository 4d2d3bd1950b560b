//! One test's use of the lab.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::support::process::Process;
use crate::support::{BINARY, Home, Ran, eventually, until};

pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/slurm-lab");

pub const NO_ACCOUNTING: &str = "AccountingStorageType= AccountingStorageEnforce= \
AccountingStorageTRES= AccountingStoreFlags= PriorityType=priority/basic";

/// How many GPUs a job's shell sees. Slurm 20.11 has no variable for that.
pub const GPU_COUNT: &str = "$(echo $CUDA_VISIBLE_DEVICES | tr , ' ' | wc -w)";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(
        std::env::var_os("SLURMTOP_TEST_LAB").expect("live tests are run by tests/run"),
    );
    // The lab's users may not be allowed into the build folder.
    assert!(Command::new("install").arg(BINARY).arg(&folder).status().unwrap().success());
    folder
});
/// Held by the test that has the second full cluster.
static TURN: Mutex<()> = Mutex::new(());

/// Dropping it cancels the test's jobs and undoes its changes to the cluster.
pub struct Lab {
    pub home: Home,
    jobs: RefCell<Vec<String>>,
    undo: RefCell<Vec<Vec<String>>>,
    /// Where the cluster keeps its state.
    folder: PathBuf,
    turn: Turn,
}

type Turn = Option<MutexGuard<'static, ()>>;

/// The first of 30 ports in a row that are free, and that no other test has been given.
fn free_ports() -> u16 {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    for first in (20_000..32_000).step_by(30) {
        // No lab uses its last port. Holding that keeps other tests, and other runs of them, away.
        if let Ok(claim) = bind(first + 29)
            && (first..first + 29).all(|port| bind(port).is_ok())
        {
            std::mem::forget(claim);
            return first;
        }
    }
    panic!("no ports are free");
}

impl Lab {
    /// For a test that looks only at its own jobs.
    pub fn shared() -> Self {
        Self::with(None)
    }

    /// For a test that needs an empty cluster, or changes it. Those take turns on a second one, which
    /// stops with the first.
    pub fn alone() -> Self {
        let mut lab = Self::with(Some(TURN.lock().unwrap_or_else(PoisonError::into_inner)));
        lab.folder = FOLDER.join("alone");
        if !lab.folder.exists() {
            lab.admin(&["env", &format!("LAB_PORT={}", free_ports()), SCRIPT, "up"]);
        }
        until("an empty queue", || lab.admin(&["squeue", "--noheader"]).is_empty());
        lab
    }

    /// For a test that stops a daemon, or needs a site set up otherwise: a cluster of two nodes,
    /// with these changes to slurm.conf.
    pub fn own(settings: &str) -> Self {
        let (mut lab, port) = (Self::with(None), free_ports());
        lab.folder = FOLDER.join(format!("own-{port}"));
        let (port, settings) = (format!("LAB_PORT={port}"), format!("LAB_SETTINGS={settings}"));
        lab.change(&["env", &port, &settings, SCRIPT, "up", "tiny"], &[SCRIPT, "down"]);
        lab
    }

    fn with(turn: Turn) -> Self {
        let home = Home::new();
        home.write(".config/slurmtop/config.toml", "min_interval = 0.2\ninterval = 0.5");
        Self {
            home,
            jobs: RefCell::default(),
            undo: RefCell::default(),
            folder: FOLDER.clone(),
            turn,
        }
    }

    pub fn conf(&self) -> PathBuf {
        self.folder.join("slurm.conf")
    }

    /// Whether its Slurm is of this release, such as "22.05", or a later one.
    pub fn is_at_least(&self, release: &str) -> bool {
        self.admin(&["sinfo", "--version"]).rsplit(' ').next().unwrap() >= release
    }

    pub fn binary(&self) -> PathBuf {
        FOLDER.join("slurmtop")
    }

    /// Stand-ins in the home folder come before the real commands.
    pub fn command(&self, user: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.home.command("/usr/bin/setpriv");
        command.args(["--reuid", user, "--regid", user, "--init-groups"]).arg(program);
        command.env("SLURM_CONF", self.conf()).env("LAB_DIR", &self.folder);
        command.env("PATH", format!("{}:/usr/sbin:/usr/bin:/bin", self.home.path("").display()));
        command
    }

    pub fn slurmtop_as(&self, user: &str, args: &[&str]) -> Command {
        let mut command = self.command(user, self.binary());
        command.args(args);
        command
    }

    pub fn slurmtop(&self, args: &[&str]) -> Command {
        self.slurmtop_as("alice", args)
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.slurmtop(args))
    }

    /// Starts slurmtop, to be looked at while it runs.
    pub fn start(&self, command: &mut Command) -> Running<'_> {
        let file = |name| File::create(self.home.path(name)).unwrap();
        Running {
            child: command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap(),
            home: &self.home,
        }
    }

    pub fn admin(&self, words: &[&str]) -> String {
        Ran::of(self.command("root", words[0]).args(&words[1..])).exits(0).stdout.trim().to_owned()
    }

    /// Makes a change as the administrator, and notes how to undo it.
    pub fn change(&self, words: &[&str], undo: &[&str]) {
        self.undo.borrow_mut().push(undo.iter().map(|&word| word.to_owned()).collect());
        self.admin(words);
    }

    /// Changes a setting in slurm.conf.
    pub fn set(&self, key: &str, value: &str) {
        self.set_all(&[(key, value)]);
    }

    pub fn set_all(&self, settings: &[(&str, &str)]) {
        let conf = fs::read_to_string(self.conf()).unwrap();
        let (new, old): (Vec<String>, Vec<String>) = settings
            .iter()
            .map(|(key, value)| {
                let line = conf.lines().find(|line| line.starts_with(&format!("{key}=")));
                (format!("{key}={value}"), line.map_or(format!("{key}="), str::to_owned))
            })
            .unzip();
        let [new, old] = [&new, &old].map(|words| {
            [SCRIPT, "set"].into_iter().chain(words.iter().map(String::as_str)).collect::<Vec<_>>()
        });
        self.change(&new, &old);
    }

    /// Changes a limit in accounting, such as `account x set MaxJobs=1`.
    pub fn limit(&self, whose: &str, key: &str, value: &str) {
        let words = |value: &str| format!("sacctmgr -i modify {whose} set {key}={value}");
        self.change(
            &words(value).split(' ').collect::<Vec<_>>(),
            &words("-1").split(' ').collect::<Vec<_>>(),
        );
    }

    /// Runs a command of `slurm-lab`, such as `stop slurmdbd`.
    pub fn control(&self, line: &str) {
        self.admin(&[SCRIPT].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
    }

    /// A copy of slurm.conf with one setting replaced, which changes what clients do.
    pub fn client_conf(&self, key: &str, value: &str) -> PathBuf {
        let conf = fs::read_to_string(self.conf()).unwrap();
        let kept: Vec<&str> = conf.lines().filter(|line| !line.starts_with(key)).collect();
        self.home.write("slurm.conf", format!("{}\n{key}={value}\n", kept.join("\n")))
    }

    pub fn submit_as(
        &self,
        user: &str,
        name: impl AsRef<OsStr>,
        options: &str,
        script: &str,
    ) -> String {
        let mut command = self.command(user, "sbatch");
        command
            .args(["--parsable", "--time=10", "-J"])
            .arg(name)
            .args(options.split_whitespace())
            .args(["--wrap", script]);
        let id = Ran::of(&mut command).exits(0).stdout.trim().to_owned();
        self.adopt(&id);
        id
    }

    pub fn submit_script(&self, user: &str, arguments: &str) -> String {
        let id = Ran::of(self.command(user, "sbatch").arg("--parsable").args(arguments.split(' ')))
            .exits(0)
            .stdout
            .trim()
            .to_owned();
        self.adopt(&id);
        id
    }

    /// Cancels the job when the test ends.
    pub fn adopt(&self, id: &str) {
        self.jobs.borrow_mut().push(id.to_owned());
    }

    /// Submits a job that runs until `open_gate`, and then runs `ending`.
    pub fn submit(&self, name: &str, options: &str, ending: &str) -> String {
        self.submit_as(
            "alice",
            name,
            options,
            &format!("until [ -e gate ]; do sleep 0.3; done; {ending}"),
        )
    }

    /// Runs a script to its end, and returns the job's id.
    pub fn run_job(&self, options: &str, script: &str, state: &str) -> String {
        let id = self.submit_as("alice", "ran", options, script);
        self.await_state(&id, state);
        id
    }

    /// Skips the two minutes that a requeued job waits. Within the same second, its node would refuse it.
    pub fn restart_soon(&self, id: &str) {
        self.admin(&["scontrol", "update", &format!("job={id}"), "starttime=now+2"]);
    }

    pub fn state(&self, id: &str) -> String {
        self.admin(&["squeue", "--noheader", "--states=all", "--jobs", id, "--format=%T"])
    }

    pub fn open_gate(&self) {
        self.home.write("gate", "");
    }

    /// Waits until some row of the job shows `value` in a field of squeue.
    pub fn await_field(&self, id: &str, field: &str, value: &str) {
        eventually(|| {
            let seen = self.admin(&[
                "squeue",
                "--noheader",
                "--states=all",
                "--jobs",
                id,
                "--Format",
                &format!("{field}:0"),
            ]);
            if seen.lines().any(|line| line == value) {
                Ok(())
            } else {
                Err(format!("{id} to be {value}, not {seen}"))
            }
        });
    }

    /// Slurm 20.11 puts a run down to root if it ends before accounting has heard of it.
    pub fn await_recorded_start(&self, id: &str) {
        until("its record", || self.admin(&["sacct", "-nXj", id, "-o", "State"]) == "RUNNING");
    }

    pub fn await_state(&self, id: &str, state: &str) {
        self.await_field(id, "State", state);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for words in self.undo.take().iter().rev() {
            let _ = self.command("root", &words[0]).args(&words[1..]).output();
        }
        if self.folder != *FOLDER && self.turn.is_none() {
            return;
        }
        // Jobs that slurmtop submitted are known by their folder.
        let queue = self
            .command("root", "squeue")
            .args(["--noheader", "--format=%F %Z"])
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let (queue, home) = (String::from_utf8_lossy(&queue), self.home.path(""));
        let launched = queue
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, folder)| std::path::Path::new(folder).starts_with(&home));
        let _ = self
            .command("root", "scancel")
            .args(self.jobs.take())
            .args(launched.map(|(id, _)| id))
            .output();
    }
}

pub struct Running<'a> {
    child: Child,
    home: &'a Home,
}

impl Running<'_> {
    pub fn wait_for(&self, text: &str) {
        eventually(|| {
            let output = self.home.read("stdout") + &self.home.read("stderr");
            if output.contains(text) { Ok(()) } else { Err(format!("{text:?} in {output}")) }
        });
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id().cast_signed()), signal)
            .unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let status = eventually(|| {
            self.child
                .try_wait()
                .unwrap()
                .ok_or_else(|| format!("the end, after {}", self.home.read("stdout")))
        });
        Ran {
            status: status.code(),
            stdout: self.home.read("stdout"),
            stderr: self.home.read("stderr"),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
