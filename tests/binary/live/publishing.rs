//! `slurmtop publish`, run by carol, and alice's dashboards that read what it writes.

use std::fs;

use nix::sys::signal::Signal;

use super::lab::{Lab, NO_ACCOUNTING, Running};
use super::sharing::OWN_JOBS;
use crate::support::pty::Terminal;
use crate::support::{Ran, eventually, texts, until};

const FILES: [&str; 5] = ["changes", "nodes", "partition_rules", "partitions", "public_jobs"];

impl Lab {
    /// Starts a publisher, and returns once it has written these files.
    fn publisher(&self, files: &[&str]) -> Running<'_> {
        self.subscribe("interval = 0.5\nmin_interval = 0.2");
        let mut command = self.slurmtop_as("carol", &["publish", "public", "--interval", "2"]);
        let running = self.start(command.env("XDG_CACHE_HOME", self.home.path("carols")));
        until("the publications", || self.published() == files);
        running
    }

    fn subscribe(&self, more: &str) {
        let folder = self.home.path("public");
        self.configure(&format!("{more}\n[published]\nfolder = {folder:?}\nowner = 'carol'"));
    }

    fn published(&self) -> Vec<String> {
        let files = fs::read_dir(self.home.path("public")).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            files.map(|file| file.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn doctor_says(&self, words: &str) {
        eventually(|| {
            let report = self.run(&["doctor", "--json"]).exits(0).stdout;
            if report.contains(words) { Ok(()) } else { Err(report) }
        });
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_dashboard_draws_from_the_publisher_and_asks_for_its_own_jobs_only_when_they_change() {
    let lab = Lab::own("");
    lab.admin(&["scontrol", "create", "PartitionName=unlisted", "Nodes=cpu01", "Hidden=yes"]);
    lab.admin(&["scontrol", "create", "PartitionName=bobs", "Nodes=cpu01", "AllowGroups=bob"]);
    lab.admin(&["scontrol", "create", "PartitionName=hers", "Nodes=cpu01", "AllowGroups=alice"]);
    let id = lab.submit("mine", "--hold", "");
    let _publisher = lab.publisher(&FILES);
    let folder = lab.home.path("public");
    let floor = format!("min_interval = '1h'\n[published]\nfolder = {folder:?}\nowner = 'carol'");
    lab.home.write("floor.toml", floor);
    lab.home.stand_in("sinfo", "[ $(id -un) = alice ] && touch asked; exec sinfo \"$@\"");
    let dashboard = Terminal::sized(&lab.slurmtop(&[]), 120, 40);
    dashboard.wait_for("hers");
    dashboard.wait_for_line(&["mine", "PD"]);
    let screen = dashboard.screen();
    assert!(!screen.contains("unlisted") && !screen.contains("bobs"), "{screen}");

    // At its interval, a dashboard would ask four times for each of the publisher's calls.
    let (own, rounds) = (lab.requests(OWN_JOBS), lab.requests("REQUEST_JOB_INFO"));
    until("five publications", || lab.requests("REQUEST_JOB_INFO") >= rounds + 5);
    assert!(lab.requests(OWN_JOBS) <= own + 2);
    lab.admin(&["scontrol", "create", "PartitionName=newer", "Nodes=cpu01", "Hidden=yes"]);
    until("the new partition", || lab.home.read("public/partitions").contains("newer"));
    lab.admin(&["scontrol", "release", &id]);
    dashboard.wait_for_line(&["mine", " R "]);
    assert!(!lab.run_line("partitions --config floor.toml").exits(0).stdout.contains("newer"));
    assert!(!lab.home.path("asked").exists());
    lab.doctor_says("its readings are in use");
}

#[test]
#[ignore = "needs the lab"]
fn what_is_published_gives_the_answers_that_slurm_does_and_has_no_path_command_or_comment() {
    let lab = Lab::own("");
    lab.admin(&["scontrol", "create", "PartitionName=unlisted", "Nodes=cpu01", "Hidden=yes"]);
    lab.admin(&[
        "scontrol",
        "update",
        "NodeName=a100-1",
        "State=drain",
        "Reason=bad fan",
        "Comment=SECRET",
    ]);
    lab.home
        .write("SECRET.sh", "#!/bin/sh\n#SBATCH -J visible --comment=SECRET -o SECRET.log -H\n");
    lab.submit_script("bob", "SECRET.sh");
    let answers = || {
        ["partitions", "nodes", "free --gpus 1"].map(|line| {
            let mut answer = lab.run_line(&format!("{line} --json")).exits(0).json();
            answer["read_time"].take();
            answer
        })
    };
    let direct = answers();
    let _publisher = lab.publisher(&FILES);
    lab.subscribe("min_interval = '1h'");
    fs::remove_dir_all(lab.home.path(".cache")).unwrap();
    let of_nodes = "case \"$(id -un) $*\" in alice*node*|alice*Format*) exit 1; esac";
    for tool in ["sinfo", "scontrol"] {
        lab.home.stand_in(tool, &format!("{of_nodes}; exec {tool} \"$@\""));
    }
    assert_eq!(answers(), direct);
    let all = FILES.map(|name| lab.home.read(&format!("public/{name}"))).concat();
    assert!(all.contains("visible") && !all.contains("SECRET") && !all.contains("/tmp"), "{all}");
    let dashboard = Terminal::open(&lab.slurmtop(&["--all"]));
    dashboard.wait_for_line(&["visible", "bob"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_file_that_cannot_be_trusted_is_passed_over_and_doctor_says_why() {
    let lab = Lab::own(NO_ACCOUNTING);
    let publisher = lab.publisher(&FILES);
    publisher.signal(Signal::SIGSTOP);
    // This one is written only once a minute, and so stays recent.
    let nodes = lab.home.path("public/nodes").display().to_string();
    let good = lab.home.write("good", fs::read(&nodes).unwrap()).display().to_string();
    for (spoil, words) in [
        (format!("chown bob {nodes}"), "does not belong to carol"),
        (format!("chmod g+w {nodes}"), "others can write it"),
        (format!("echo more >>{nodes}"), "it is damaged"),
        (format!("truncate -s 1G {nodes}"), "larger than"),
        (format!("sed -i '1s/:1,/:2,/' {nodes}"), "another version"),
        (format!("rm {nodes}; mkfifo {nodes}"), "not a regular file"),
        (format!("chown carol {good}; ln -sf {good} {nodes}"), "symbolic links"),
    ] {
        lab.admin(&[
            "sh",
            "-c",
            &format!("rm {nodes}; install -o carol -m 644 {good} {nodes}; {spoil}"),
        ]);
        lab.doctor_says(words);
    }
    lab.doctor_says("s old");
    fs::write(lab.home.path("public/changes"), "junk").unwrap();
    lab.doctor_says("changes in");
    let id = lab.submit("mine", "--hold", "");
    let dashboard = Terminal::open(&lab.slurmtop(&[]));
    dashboard.wait_for_line(&[&id, "mine"]);
    dashboard.wait_for("gpu_p5");

    let other = Lab::own(&format!("{NO_ACCOUNTING} ClusterName=north"));
    lab.admin(&[
        "install",
        "-o",
        "carol",
        "-m",
        "644",
        &good,
        &lab.home.path("public/partitions").display().to_string(),
    ]);
    Ran::of(lab.slurmtop(&["doctor", "--json"]).env("SLURM_CONF", other.conf()))
        .prints("of the cluster lab, not north");
}

#[test]
#[ignore = "needs the lab"]
fn an_account_that_sees_more_than_others_is_refused_and_so_is_an_open_folder() {
    let lab = Lab::own("");
    let refuses = |user: &str, folder: &str, words: &str| {
        Ran::of(&mut lab.slurmtop_as(user, &["publish", folder])).exits(2).says(words);
    };
    refuses("root", "public", "root is the superuser");
    lab.admin(&["sacctmgr", "-i", "modify", "user", "bob", "set", "AdminLevel=Operator"]);
    refuses("bob", "public", "bob is an operator");
    lab.admin(&["sacctmgr", "-i", "add", "coordinator", "account=xyz@v100", "names=alice"]);
    refuses("alice", "public", "a coordinator of xyz@v100");
    assert!(!lab.home.path("public").exists());
    refuses("carol", ".", "not a folder of your own");
    Ran::of(lab.command("carol", "mkdir").args(["-m", "775", "open"])).exits(0);
    refuses("carol", "open", "others can write");
    for (mode, words) in [("700", "no other user can enter"), ("555", "cannot be written")] {
        Ran::of(lab.command("carol", "chmod").args([mode, "open"])).exits(0);
        refuses("carol", "open", words);
    }
    let _publisher = lab.publisher(&FILES);
    refuses("carol", "public", "another publisher");
}

#[test]
#[ignore = "needs the lab"]
fn nothing_that_the_site_keeps_private_is_published() {
    let lab = Lab::own("PrivateData=jobs");
    let publisher = lab.publisher(&FILES[1..4]);
    publisher.wait_for("the site has PrivateData=jobs");
    lab.doctor_says("not public_jobs, under PrivateData=jobs");
    let id = lab.submit("mine", "", "");
    let wait = lab.start(&mut lab.slurmtop(&["--until-empty", "--json"]));
    wait.wait_for("RUNNING");
    lab.open_gate();
    assert_eq!(
        texts(&wait.finish().exits(0).json_lines().pop().unwrap()["jobs"], "id"),
        [id.as_str()]
    );

    drop(publisher);
    lab.set("PrivateData", "nodes");
    lab.publisher(&["changes", "public_jobs"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_site_that_makes_jobs_private_never_has_them_published_as_gone() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.submit("mine", "--hold", "");
    let publisher = lab.publisher(&FILES);
    lab.set("PrivateData", "jobs");
    until("the withdrawal", || {
        let Ok(jobs) = fs::read_to_string(lab.home.path("public/public_jobs")) else { return true };
        assert!(jobs.contains("mine"), "{jobs}");
        false
    });
    publisher.wait_for("the site has PrivateData=jobs");
}
