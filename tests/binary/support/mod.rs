//! Runs the binary in a scratch folder, with an environment of its own.

pub mod laptop;
pub mod process;
pub mod pty;
pub mod relay;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_slurmtop");

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Waits for `probe` to give a value. The limit only turns a hang into a failure.
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    let limit = began + Duration::from_secs(100);
    loop {
        match probe() {
            Ok(value) => return value,
            Err(state) => assert!(Instant::now() < limit, "gave up waiting: {state}"),
        }
        // A probe often starts a process, and many tests wait at once.
        std::thread::sleep(
            (began.elapsed() / 8).clamp(Duration::from_millis(40), Duration::from_millis(400)),
        );
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

/// A home folder, which is also the only folder in `PATH`.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix_in("slurmtop-test-", "/tmp").unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Puts a shell script in the place of a Slurm command, to inject a fault.
    pub fn stand_in(&self, name: &str, script: &str) {
        // Another process writes it: a file that this one has open may leak into a test's child
        // that is just starting, and then cannot be executed.
        let source = self.write("script.txt", format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
        assert!(
            Command::new("install").arg(source).arg(self.path(name)).status().unwrap().success()
        );
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", self.0.path()).env("PATH", self.0.path());
        command.envs([("LANG", "C.UTF-8"), ("TERM", "xterm-256color"), ("TZ", "UTC")]);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn slurmtop(&self, args: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.slurmtop(args))
    }
}

/// Runs the binary where nothing else matters.
pub fn run(args: &[&str]) -> Ran {
    Home::new().run(args)
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {:?}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.exits(0).stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The text under `key` in each object of a list.
pub fn texts<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {list:#}"))
}
