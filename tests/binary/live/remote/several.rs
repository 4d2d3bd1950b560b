//! Two clusters at once.

use std::time::Duration;

use serde_json::json;

use super::reach;
use crate::live::lab::Lab;
use crate::support::pty::{ESCAPE, Terminal};
use crate::support::{Home, Ran, texts};

#[test]
#[ignore]
fn two_clusters_that_give_out_the_same_id_are_shown_together_and_never_confused() {
    let first = Lab::shared();
    let id = first.submit("both-jz", "", "true");
    // Slurm 20.11 begins one above that setting.
    let skipped = u32::from(!first.is_at_least("21.08"));
    let second = Lab::own(&format!("FirstJobId={}", id.parse::<u32>().unwrap() - skipped));
    assert_eq!(second.submit("both-mila", "", "exit 3"), id);
    let (laptop, _jz) = reach(&first, &[]);
    let mila = laptop.host("mila", &second.home, &second.conf(), Duration::ZERO, &[]);
    laptop.configure("hosts = ['jz', 'mila']");

    let listing = laptop.run(&["jobs", "--name", "both-", "--json"]).json();
    assert_eq!(
        (texts(&listing["jobs"], "host"), texts(&listing["jobs"], "name")),
        (vec!["jz", "mila"], vec!["both-jz", "both-mila"])
    );
    laptop.run(&["jobs", "--name", "both-"]).exits(0).prints(&format!("\nmila  {id}"));
    laptop.run(&["partitions"]).exits(0).prints("==> jz\n").prints("==> mila\n");
    laptop
        .run(&["free", "--gpus", "8", "--gpu-type", "v100", "--time", "4h"])
        .exits(0)
        .prints(" on jz.\n")
        .says("mila: ");
    for command in ["cancel", "why", "requeue"] {
        laptop.run(&[command, &id]).exits(2).says("name it with -H jz or -H mila");
    }
    laptop.run(&["--jobs", &id, "--until-empty"]).exits(2).says("name it with -H jz or -H mila");
    laptop.run(&["sweep", "true"]).exits(2).says("name it with -H jz or -H mila");

    // On a login node, its own cluster is among them.
    second.home.write("config.toml", "hosts = ['jz']");
    let mut on_login_node =
        laptop.slurmtop(&["jobs", "--name", "both-", "-u", "alice", "--json", "--config"]);
    on_login_node.arg(second.home.path("config.toml")).env("SLURM_CONF", second.conf());
    on_login_node.env("PATH", format!("{}:/usr/bin", laptop.home.path("").display()));
    assert_eq!(texts(&Ran::of(&mut on_login_node).json()["jobs"], "host"), ["local", "jz"]);

    let extra = second.submit("both-extra", "--hold", "true");
    let mut terminal = Terminal::sized(&laptop.slurmtop(&["--name", "both-"]), 120, 30);
    terminal.wait_for_line(&["jz", &id, "both-jz"]);
    terminal.wait_for_line(&["mila", &extra, "both-extra"]);
    terminal.press("*");
    terminal.wait_for("only the jobs on jz are marked, and not the 2 rows of other clusters");
    terminal.press("*/extra\rx");
    terminal.wait_for("mila: Cancel 1 job?");
    terminal.press("y");
    second.await_state(&extra, "CANCELLED");
    terminal.press("6");
    let free = terminal.wait_for("gpu_p5");
    assert!(free.contains("alice@mila") && !free.contains("gpu_p2"), "{free}");
    terminal.press("H");
    terminal.wait_for("Jobs on all clusters");
    terminal.press(ESCAPE);
    terminal.wait_for("both-jz");
    mila.relay.cut();
    terminal.wait_for_line(&["mila", "stale"]);
    terminal.wait_for_line(&["mila", &id, "both-mila"]);
    laptop.run(&["cancel", "999999"]).exits(2).says("cannot tell whether mila has 999999");
    let partial =
        laptop.run(&["jobs", "--name", "both-", "--json"]).exits(2).json_lines().remove(0);
    assert_eq!(
        (texts(&partial["jobs"], "host"), &partial["hosts"][0]["error"]),
        (vec!["jz"], &json!(null))
    );
    assert!(partial["hosts"][1]["error"].as_str().unwrap().contains("cannot log in"));
    mila.relay.mend();
    terminal.wait_without("stale");
    drop(terminal);

    let running = first.start(&mut laptop.slurmtop(&["--name", "both-", "--until-empty"]));
    running.wait_for(&format!("mila {id}"));
    running.wait_for(&format!("jz {id}"));
    first.open_gate();
    running.wait_for("COMPLETED");
    assert!(!running.process().has_ended());
    second.open_gate();
    running.finish().exits(1).prints("1 completed").prints("1 failed");

    // A cluster that shares its accounting, and does not share its queue.
    second.control("federate");
    second.admin(&["sacctmgr", "-i", "delete", "federation", "both"]);
    crate::support::until("two clusters", || {
        second.admin(&["scontrol", "-M", "north", "show", "federation"]).is_empty()
    });
    let north = second.submit_script("alice", "-M north --hold -J both-north --wrap=true");
    let north = north.split(';').next().unwrap();
    let listing = second.run(&["-M", "lab,north", "jobs", "--json"]).json();
    assert_eq!(
        (texts(&listing["jobs"], "host"), texts(&listing["jobs"], "id")),
        (vec!["north"], vec![north])
    );
    second
        .run(&["-M", "north", "why", north])
        .exits(0)
        .prints(&format!("`slurmtop -M north release {north}`"));
}

#[test]
#[ignore]
fn a_host_that_hangs_holds_up_no_other() {
    let lab = Lab::shared();
    let (laptop, _jz) = reach(&lab, &[]);
    let other = Home::new();
    let slow = laptop.host("slow", &other, &lab.conf(), Duration::ZERO, &[]);
    lab.submit("beside-slow", "--hold", "true");
    slow.relay.freeze();
    let running =
        lab.start(&mut laptop.slurmtop(&["-H", "slow,jz", "jobs", "--name", "beside-slow"]));
    let terminal =
        Terminal::sized(&laptop.slurmtop(&["-H", "slow,jz", "--name", "beside-slow"]), 120, 30);
    running.wait_for("beside-slow");
    running.wait_for("still waiting for slow");
    terminal.wait_for_line(&["jz", "beside-slow"]);
    terminal.wait_for("without those of slow");
    slow.relay.mend();
    running.finish().exits(0).prints("\nslow ");
    terminal.wait_for_line(&["slow ", " beside-slow", "PD"]);
    terminal.wait_without("without those of");
}

#[test]
#[ignore]
fn a_history_that_one_host_cut_short_is_not_passed_off_as_whole() {
    let lab = Lab::shared();
    let (laptop, _jz) = reach(&lab, &[]);
    let other = Home::new();
    let _strict = laptop.host("strict", &other, &lab.conf(), Duration::ZERO, &[]);
    other.stand_in(
        "sacct",
        "case \"$*\" in *--starttime*) mkdir ~/refused 2>/dev/null && \
         { echo 'sacct: error: Too wide of a date range in query' >&2; exit 1; };; esac\n\
         exec /usr/bin/sacct \"$@\"",
    );
    let history = |span| laptop.run(&["-H", "jz,strict", "history", "--since", span, "--json"]);
    history("1h").exits(2).prints(r#""jobs":["#).says("strict: this site limits how far back");
    history("10m").exits(0);
}
