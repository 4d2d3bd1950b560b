//! Commands and the dashboard, over a link that holds.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::{await_no_process, reach};
use crate::live::lab::Lab;
use crate::support::pty::{ENTER, ESCAPE, Terminal};
use crate::support::{Ran, until};

#[test]
#[ignore]
fn a_working_day_is_done_from_the_laptop() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    laptop.run(&["jobs"]).exits(2).says("cannot find Slurm");
    laptop.run(&["-H", "jz", "free", "--gpus", "4", "--time", "2h"]).exits(0).prints("gpu_p2");

    let script = "echo step 1/2; [ -e mended ] || { echo 'ModuleNotFoundError: No module named x' >&2; exit 1; }";
    let launch = [
        "-H",
        "jz",
        "submit",
        "-n",
        "remote-day",
        "--time",
        "5",
        "--until-empty",
        "--",
        "sh",
        "-c",
        script,
    ];
    let home = lab.home.path("");
    let ran = laptop
        .run(&launch)
        .exits(1)
        .says(&format!("this runs on jz, in {}", home.components().as_path().display()));
    ran.says("`slurmtop -H jz runs ").prints("FAILED");
    laptop.run(&["logs", "remote-day", "-H", "jz"]).exits(0).prints("step 1/2");
    laptop.run(&["-H", "jz", "why", "remote-day"]).exits(0).prints("No module named x");

    lab.home.write("mended", "");
    laptop.run(&["-H", "jz", "retry", "remote-day"]).exits(2).says("add --yes");
    let mut terminal = Terminal::sized(
        &laptop.slurmtop(&["-H", "jz", "retry", "remote-day", "--until-empty", "--plain"]),
        120,
        24,
    );
    terminal.wait_for_line(&["jz: Submit 1 job", "[y/N]"]);
    terminal.press("y\r");
    assert_eq!(terminal.exit_status(), 0, "{}", terminal.screen());
    laptop.run(&["-H", "jz", "doctor"]).exits(0).prints("squeue");
    assert!(!laptop.home.path(".local").exists(), "a journal on the laptop");
    await_no_process(&laptop, &node);
}

#[test]
#[ignore]
fn a_fix_is_a_line_that_works_on_the_laptop() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    let id = lab.submit("remote-held", "--hold", "true");
    let why = laptop.run(&["-H", "jz", "why", &id, "--json"]).json();
    let fix = why["fixes"][0]["command"].as_str().unwrap();
    assert_eq!(fix, format!("slurmtop -H jz release {id}"));
    laptop.run(&Vec::from_iter(fix.split(' ').skip(1))).exits(0).prints("released");
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore]
fn arguments_arrive_byte_for_byte_in_the_folder_that_is_named() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    fs::create_dir(lab.home.path("my work")).unwrap();
    lab.admin(&["chown", "alice", "my work"]);
    laptop.configure("[hosts.jz]\nfolder = '~/my work'");
    let words: [&[u8]; 6] = [b"it's \"$HOME\" `id` !! \\", b"", b"a\nb", b"caf\xe9", b"-H", b"*"];
    let mut launch = laptop.slurmtop(&[
        "submit",
        "--time",
        "5",
        "--until-empty",
        "--",
        "sh",
        "-c",
        r#"printf '%s|' "$@" >got"#,
        "sh",
    ]);
    Ran::of(launch.args(words.map(OsStr::from_bytes))).exits(0);
    assert_eq!(
        fs::read(lab.home.path("my work/got")).unwrap(),
        [&words.join(&b'|')[..], b"|"].concat()
    );

    laptop
        .run(&["submit", "--folder", "nowhere", "--", "true"])
        .exits(2)
        .says("nowhere on the cluster");
}

#[test]
#[ignore]
fn the_laptops_ceiling_and_the_sites_floor_both_hold() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    laptop.configure("max_gpu_hours = 1");
    laptop
        .run(&["-H", "jz", "sweep", "--gpus", "2", "--time", "1h", "-p", "gpu_p2", "true"])
        .exits(2)
        .says("max_gpu_hours");

    lab.home.write(".config/slurmtop/config.toml", "min_interval = '5m'");
    lab.home.stand_in("sinfo", "echo >>~/calls; exec sinfo \"$@\"");
    lab.run(&["partitions"]).exits(0);
    laptop.run(&["-H", "jz", "partitions"]).exits(0).prints("gpu_p2");
    assert_eq!(lab.home.read("calls"), "\n");
    laptop
        .run(&["-H", "jz", "--name", "no-such-job", "--until-empty", "--interval", "1s"])
        .says("raised to 300s");
}

#[test]
#[ignore]
fn the_dashboard_reads_acts_launches_and_notifies_across_the_link() {
    let lab = Lab::shared();
    let (laptop, node) = reach(&lab, &[]);
    laptop.configure("[notify]\ncommand = '/bin/cat >>~/told'\non = ['end']");
    let script = "echo 'Epoch 3/10 loss: 0.5'; printf '\\033]52;c;AAAA\\a\\n'; sleep 600";
    let running = lab.submit_as("alice", "remote-screen", "", script);
    let held = lab.submit("remote-screen-held", "--hold", "true");
    let mut terminal =
        Terminal::sized(&laptop.slurmtop(&["-H", "jz", "--name", "remote-screen"]), 130, 36);
    terminal.wait_for("alice@jz");
    terminal.wait_for_line(&[&running, "%"]);
    terminal.press("gl");
    terminal.wait_for("Epoch 3/10");
    lab.home.stand_in("less", "echo \"paging $1\"; read -r _");
    terminal.press("o");
    terminal.wait_for(&format!("paging {}", lab.home.path("").display()));
    terminal.press(ENTER);
    terminal.wait_for("alice@jz");
    terminal.press("l!");
    terminal.wait_for("exit it to return");
    terminal.wait_for("$");
    terminal.press("echo in job $SLURM_JOB_ID.\r");
    terminal.wait_for(&format!("in job {running}."));
    terminal.press("exit\r");
    terminal.wait_for("alice@jz");

    terminal.press(&format!("/{held}{ENTER}E--time 3{ENTER}"));
    terminal.wait_for("jz: Change 1 job?");
    terminal.press("y");
    terminal.wait_for("1 job changed");
    lab.await_field(&held, "TimeLimit", "3:00");
    terminal.press(" F");
    terminal.wait_for("jz: Release 1 job?");
    terminal.press("y");
    lab.await_state(&held, "RUNNING");
    terminal.press(&format!("/\x15{running}{ENTER}x"));
    terminal.wait_for("jz: Cancel 1 job?");
    terminal.press("y");
    lab.await_state(&running, "CANCELLED");
    until("a notification on the laptop", || laptop.home.read("told").contains(&running));

    terminal.press("nsleep 1\t\t\tgpu_p2\r");
    terminal.wait_for("jz: Submit 1 job");
    terminal.wait_for("It runs in /tmp/");
    terminal.press("y");
    terminal.wait_for("1 job submitted");
    assert!(!terminal.raw().contains("\x1b]52"));
    terminal.press(ESCAPE);
    terminal.wait_for("Partitions");
    terminal.press("q");
    assert_eq!(terminal.exit_status(), 0);
    await_no_process(&laptop, &node);
}

#[test]
#[ignore]
fn what_a_strange_far_side_sends_is_bounded_and_harmless() {
    let lab = Lab::shared();
    let (laptop, _node) = reach(&lab, &[]);
    let stand_in = |script: &str| {
        lab.home.stand_in("slurmtop", &format!("[ \"$2\" = --speaks ] && exec echo yes\n{script}"))
    };
    stand_in("printf '\\033]52;c;AAAA\\a gone\\n' >&2; exit 3");
    let ran = laptop.run(&["-H", "jz", "jobs"]).exits(2).says("gone");
    assert!(!ran.stderr.contains('\x1b'));

    stand_in(&format!("{} serve </dev/null; exec cat /dev/zero", lab.binary().display()));
    laptop.run(&["-H", "jz", "jobs"]).exits(2).says("the link to jz was lost");
}
