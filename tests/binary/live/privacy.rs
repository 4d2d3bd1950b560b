//! What other users can do with a launch's files, and launches of two users in one folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::lab::Lab;
use crate::support::Ran;

/// A user with a home of their own. They work in `project`, and all are in the group `users`.
struct Member<'a> {
    lab: &'a Lab,
    name: &'a str,
    umask: &'a str,
}

impl<'a> Member<'a> {
    fn new(lab: &'a Lab, name: &'a str, umask: &'a str) -> Self {
        lab.admin(&["install", "-d", "-o", name, name]);
        lab.admin(&["cp", "-r", ".config", name]);
        Self { lab, name, umask }
    }

    fn shell(&self, line: &str) -> Ran {
        let Self { lab, name, umask } = self;
        let line =
            format!("slurmtop() {{ {} \"$@\"; }}; umask {umask}; {line}", lab.binary().display());
        let mut command = lab.command("root", "setpriv");
        // A job gets the group that it was submitted with, and the others only from /etc/group.
        let group = if *name == "bob" { "users" } else { name };
        command.args(["--reuid", name, "--regid", group, "--groups", "users", "sh", "-ec", &line]);
        Ran::of(command.env("HOME", lab.home.path(name)).current_dir(lab.home.path("project")))
    }

    fn lines(&self, line: &str) -> Vec<String> {
        self.shell(line).exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// Returns the run's id once its jobs have ended.
    fn launch(&self, line: &str, status: i32) -> String {
        let (command, rest) = line.split_once(' ').unwrap();
        let ran =
            self.shell(&format!("slurmtop {command} --json --until-empty {rest}")).exits(status);
        ran.json_lines()[0]["run"].as_str().unwrap().to_owned()
    }

    /// The files of this test that hold `text`, of those that this user can read.
    fn files_with(&self, text: &str) -> Vec<String> {
        self.lines(&format!("grep -rls {text} .. || true"))
    }
}

const COMMIT: &str =
    "git init -q . && git add . && git -c user.name=a -c user.email=a@localhost commit -qm first";

fn mode(lab: &Lab, name: &str) -> u32 {
    fs::metadata(lab.home.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
#[ignore = "needs the lab"]
fn no_copy_of_a_private_file_is_open_to_others() {
    let lab = Lab::shared();
    lab.admin(&["install", "-d", "-o", "alice", "project"]);
    let [alice, bob] = ["alice", "bob"].map(|name| Member::new(&lab, name, "022"));
    alice.lines(&format!(
        r#"mkdir -m 700 closed; echo KEY=hunter2 > closed/keys.env; echo hunter2 > open
        umask 077
        printf '#!/bin/sh\nKEY=hunter2\nexit 1\n' > job.sh
        printf 'gpus = 0\ncommands = "KEY=hunter2 true"' > sweep.toml
        printf '[[node]]\nname = "a"\nscript = "job.sh"\n[[node]]\nname = "b"\ncommand = "KEY=hunter2 true"' > p.toml
        {COMMIT}; rm open"#
    ));
    let run = alice.launch("submit --script job.sh --snapshot", 1);
    alice.launch(&format!("retry {run}"), 1);
    alice.launch("sweep --file sweep.toml", 0);
    alice.launch("pipeline p.toml", 1);
    alice.lines(&format!(
        "slurmtop runs {run} --record saved; mkdir made; slurmtop runs --record made"
    ));

    let copies = alice.files_with("hunter2");
    for (place, count) in [(".slurm", 5), ("/attempt-", 4), ("/snapshots/", 4), ("/slurmtop-2", 2)]
    {
        assert_eq!(copies.iter().filter(|path| path.contains(place)).count(), count, "{copies:#?}");
    }
    assert_eq!(bob.files_with("hunter2"), [""; 0]);
    assert_eq!(mode(&lab, &format!("project/slurm/snapshots/{run}/closed")), 0o700);
    assert_eq!(alice.lines("find ~/.local/state/slurmtop saved -perm /077"), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn what_an_earlier_version_left_open_is_closed_when_next_used() {
    let lab = Lab::shared();
    lab.admin(&["install", "-d", "-o", "alice", "project"]);
    let [alice, bob] = ["alice", "bob"].map(|name| Member::new(&lab, name, "022"));
    let job = alice.lines("sbatch --parsable --hold -J hunter2 --wrap true").remove(0);
    // With another test's job in it, whose name is not UTF-8, the reply would be recorded in base64.
    alice.lines(&format!(
        "slurmtop submit -- true hunter2; slurmtop jobs -j {job} --record old; cp -r old shared"
    ));
    let use_cache = format!("slurmtop logs {job} || true");
    alice.lines(&use_cache);
    assert_eq!(alice.lines("find ~/.cache/slurmtop -perm /077"), [""; 0]);
    alice.lines(
        "sed -i '1s/,\"made_private\":true//' old/*; chmod -R go+rX ~/.local ~/.cache old shared",
    );
    let open = bob.files_with("hunter2").concat();
    assert!(["/runs/", "/log-paths/", "/old/"].iter().all(|place| open.contains(place)), "{open}");

    alice.lines(&format!("slurmtop runs; {use_cache}"));
    alice.lines(&format!(
        "slurmtop jobs -j {job} --replay old; slurmtop jobs -j {job} --replay shared"
    ));
    // A recording that its owner has opened stays so.
    assert_eq!(bob.files_with("hunter2"), bob.lines("ls ../project/shared/*"));
}

/// Alice prepares the folder with `before`, and then each user launches, reads and retries.
fn share_a_folder(folder_mode: &str, umask: &str, before: &str) {
    let lab = Lab::shared();
    lab.admin(&["install", "-d", "-o", "alice", "-g", "users", "-m", folder_mode, "project"]);
    let [alice, bob] = ["alice", "bob"].map(|name| Member::new(&lab, name, umask));
    alice.lines(&format!(
        "umask 022; echo 'echo ran as $(id -un); exit 1' > job.sh; echo mine > notes; {COMMIT}; chmod 600 notes; {before}"
    ));
    bob.shell("slurmtop submit --snapshot -- true").exits(2).says("safe.directory");
    bob.lines("git config --global safe.directory \"$PWD\"");
    for member in [&alice, &bob] {
        let name = member.name;
        let run = member.launch(&format!("submit --name {name} --snapshot -- sh job.sh"), 1);
        member.launch(&format!("retry {run}"), 1);
        member.shell(&format!("slurmtop logs {run}")).exits(0).prints(&format!("ran as {name}"));
        let logs = member.lines(&format!("cat $(slurmtop logs --paths --name {name})"));
        assert_eq!(logs, vec![format!("ran as {name}"); 2]);
    }
    for (owner, other) in [(&alice, &bob), (&bob, &alice)] {
        let scripts = owner.lines(&format!("ls slurm*/{}@*.slurm", owner.name));
        assert_eq!(scripts.len(), 2);
        for script in scripts {
            other
                .shell(&format!("echo exit | tee -a {script} || mv {script} {script}.old"))
                .exits(1);
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn two_users_share_a_folder_with_setgid_and_an_open_umask() {
    share_a_folder("2775", "002", "true");
}

#[test]
#[ignore = "needs the lab"]
fn two_users_share_a_folder_without_setgid() {
    share_a_folder("775", "002", "true");
}

#[test]
#[ignore = "needs the lab"]
fn two_users_share_a_folder_with_a_closed_umask() {
    share_a_folder("775", "077", "true");
}

#[test]
#[ignore = "needs the lab"]
fn two_users_share_a_folder_that_an_earlier_version_has_used() {
    share_a_folder("2775", "022", "mkdir -p slurm/log slurm/snapshots");
}

#[test]
#[ignore = "needs the lab"]
fn logs_stay_together_where_all_can_write_and_a_taken_folder_is_refused() {
    let lab = Lab::shared();
    lab.admin(&["install", "-d", "-g", "users", "-m", "2775", "project"]);
    let [alice, bob] = ["alice", "bob"].map(|name| Member::new(&lab, name, "002"));
    alice.lines("mkdir -p slurm/log slurm-bob");
    bob.shell("slurmtop submit -- true").exits(2).says("slurm-bob belongs to another user");
    alice.lines("rmdir slurm-bob");
    bob.shell("slurmtop submit --dry-run -- true").exits(0).prints("==> slurm-bob/true@");
    bob.launch("submit -- true", 0);
    alice.shell("slurmtop logs --paths").exits(0).prints("./slurm/log/true@");
}
