//! Maintenances and reservations in `free`, launches and `why`.

use super::{Lab, assert_has};

#[test]
#[ignore = "needs the lab"]
fn a_job_that_would_run_into_a_maintenance_is_told_the_limit_that_fits() {
    let lab = Lab::own("");
    lab.root("scontrol create reservation=upgrade start=now+60minutes duration=120 flags=maint nodes=ALL users=root");
    let long = lab.free("-p cpu_p1 --time 4h");
    assert_eq!(long["verdict"], "full");
    assert_has(&long["reason"], &["maintenance (upgrade) from", "would fit before it"]);
    assert_eq!(lab.free("-p cpu_p1 --time 30m")["verdict"], "now");
    lab.run_line("submit --dry-run --time 4h -- true")
        .exits(0)
        .says("would run into a maintenance");
    assert_eq!(lab.run_line("submit --dry-run --time 30m -- true").exits(0).stderr, "");

    lab.run_line("shell --time 4h")
        .says("the shell cannot start now: it would run into a maintenance");

    assert_eq!(lab.free("-p cpu_p1 --time 4h --time-min 20m")["fits_now"], true);
    lab.running("alice", "-t 240 --time-min=20");

    let id = lab.held_up("-t 240", "maintenance");
    let why = lab.why(&id);
    assert_eq!(why["outlook"], "will_start");
    assert_has(&why["summary"], &["maintenance (upgrade) from", " to "]);
    lab.follow_advice(&why);
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn a_reservation_is_room_for_its_owner_and_why_names_one_that_was_forgotten() {
    let lab = Lab::own("");
    lab.root("scontrol create reservation=course start=now duration=120 nodes=a100-1 users=alice");
    lab.root("scontrol create reservation=theirs start=now duration=120 nodes=cpu01 users=bob");
    let request = "-p gpu_p5 --gpus 1 --time 1h";
    assert_eq!(lab.free(&format!("{request} --reservation course"))["verdict"], "now");
    let without = lab.free(request);
    assert_eq!(without["verdict"], "full");
    assert_has(&without["reason"], &["--reservation=course"]);
    assert_eq!(lab.free("-p cpu_p1 --reservation theirs")["verdict"], "never");
    lab.run_line("free --reservation curse").exits(2).says("did you mean \"course\"");
    let launch = lab.run_line(&format!("submit --dry-run {request} --reservation course -- true"));
    assert_eq!(launch.exits(0).stderr, "");

    let id = lab.held_up("-p gpu_p5 --gres=gpu:2", "ReqNodeNotAvail");
    let why = lab.why(&id);
    assert_has(&why["advice"], &["reservation course", "--reservation"]);
    lab.follow_advice(&why);
    lab.await_state(&id, "RUNNING");

    let ends = "when reservation course ends";
    lab.run_line("submit --dry-run --gpus 1 --reservation course -- true").exits(0).says(ends);
    assert_has(
        &lab.why(&lab.running("alice", "-p gpu_p5 --reservation=course -t 300"))["summary"],
        &[ends],
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_magnetic_reservation_is_room_without_asking() {
    let lab = Lab::own("");
    lab.root("scontrol create reservation=mag start=now duration=60 nodes=cpu01 users=alice flags=magnetic");
    assert_eq!(lab.free("-p cpu_p1 --time 30")["fits_now"], true);
    lab.running("alice", "-t 30");
    let takes_long_jobs = !lab.is_at_least("26.05");
    assert_eq!(lab.free("-p cpu_p1 --time 3h")["fits_now"], takes_long_jobs);
    if takes_long_jobs {
        lab.running("alice", "-t 180");
    } else {
        lab.held_up("-t 180", "reserved");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_reservation_of_some_cores_leaves_the_rest() {
    let lab = Lab::own("");
    lab.root(
        "scontrol create reservation=cores start=now duration=120 nodes=cpu01 corecnt=10 users=bob",
    );
    assert_eq!(lab.free("-p cpu_p1 --cpus 31 --time 10")["verdict"], "full");
    assert_eq!(lab.free("-p cpu_p1 --cpus 30 --time 10")["verdict"], "now");
    lab.running("alice", "-c 30");
}

#[test]
#[ignore = "needs the lab"]
fn what_the_site_keeps_private_is_named_as_unchecked() {
    let lab = Lab::own("PrivateData=reservations,usage");
    let unchecked = lab.run_line("free --json").json()["unchecked"].to_string();
    lab.run_line("submit -- true").exits(0).says("Could not check").says("reservations (");
    assert!(unchecked.contains("reservations (") && unchecked.contains("budgets"), "{unchecked}");
}

#[test]
#[ignore = "needs the lab"]
fn a_partition_that_its_reservation_is_not_in_gives_a_job_no_hope() {
    let lab = Lab::own("");
    lab.root("scontrol create reservation=course start=now duration=300 nodes=cpu01 users=alice");
    lab.root("scontrol update partition=cpu_p1 MinNodes=2");
    let options = "-p gpu_p5,cpu_p1 -N1 --reservation=course";
    if lab.is_at_least("26.05") {
        // It does not take such a job at all.
        let mut sbatch = lab.command("alice", "sbatch");
        assert!(
            !sbatch.args(options.split(' ')).arg("--wrap=true").output().unwrap().status.success()
        );
        return;
    }
    let id = lab.held_up(options, "");
    assert_eq!(lab.why(&id)["outlook"], "never");
    lab.root("scontrol update partition=cpu_p1 MinNodes=1");
    lab.await_state(&id, "RUNNING");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_is_wider_than_its_coming_reservation_never_starts() {
    let lab = Lab::own("");
    lab.root("scontrol create partition=both nodes=cpu01,a100-1");
    lab.root("scontrol create reservation=later start=now+400minutes duration=60 nodes=a100-1 users=alice");
    let wide = lab.why(&lab.held_up("-p both -N2 --reservation=later", ""));
    assert_eq!(wide["outlook"], "never");
    assert_has(&wide["summary"], &["needs 2 nodes, and its reservation later has 1"]);
}
