//! `slurmtop limits`, its view, and the header's warnings.

use serde_json::{Value, json};

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::pty::Terminal;
use crate::support::{eventually, named, texts};

fn admin(lab: &Lab, line: &str) {
    lab.admin(&line.split(' ').collect::<Vec<_>>());
}

fn reserve(lab: &Lab, name: &str, terms: &str) {
    admin(lab, &format!("scontrol create reservation reservationname={name} {terms}"));
}

fn plan_maintenance(lab: &Lab, name: &str, start: &str) {
    let terms = "duration=120 nodes=ALL flags=maint,ignore_jobs users=root";
    reserve(lab, name, &format!("starttime={start} {terms}"));
}

/// Waits until the controller has heard of this many budgets from the database.
fn answer_with_budgets(lab: &Lab, count: usize) -> Value {
    eventually(|| {
        let answer = lab.run(&["limits", "--json"]).json();
        let found = answer["budgets"].as_array().unwrap().len();
        if found == count { Ok(answer) } else { Err(format!("{count} budgets in {answer:#}")) }
    })
}

/// Starts a job that holds 570 GPU-minutes.
fn hold_gpu_minutes(lab: &Lab, user: &str, account: &str) -> String {
    let options = format!("-p gpu_p5 --gres=gpu:2 --time=285 -A {account}");
    let id = lab.submit_as(user, "holder", &options, "sleep 600");
    lab.await_state(&id, "RUNNING");
    id
}

/// Notes each call of `scontrol`, `sacctmgr` and `sinfo` in the file `calls`.
fn note_calls(lab: &Lab) {
    for tool in ["scontrol", "sacctmgr", "sinfo"] {
        lab.home.stand_in(tool, &format!("echo {tool} \"$@\" >> ~/calls; exec {tool} \"$@\""));
    }
}

/// Opens the dashboard, lets it poll twice more after `expected` shows, and returns its screen and calls.
fn watch(lab: &Lab, expected: &str) -> (String, String) {
    let _ = std::fs::remove_file(lab.home.path("calls"));
    // The last dashboard's reading may be recent enough to be shared, and lack a new job.
    let _ = std::fs::remove_dir_all(lab.home.path(".cache"));
    let terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.wait_for(expected);
    let polls = || lab.home.read("calls").matches("sinfo --noconvert").count();
    let before = polls();
    crate::support::until("more polls", || polls() >= before + 2);
    (terminal.screen(), lab.home.read("calls"))
}

#[test]
#[ignore = "needs the lab"]
fn budgets_are_those_that_bind_the_user_with_slurms_figures() {
    let lab = Lab::own("AccountingStorageEnforce=safe,qos PriorityUsageResetPeriod=MONTHLY");
    for line in [
        "add account institute GrpTRESMins=cpu=60000",
        "modify account xyz@v100 set parent=institute",
        "modify account xyz@v100 set GrpTRESMins=gres/gpu=600",
        "modify user alice account=xyz@a100 set GrpWall=100",
        "modify qos qos_gpu-t4 set GrpTRESMins=billing=9000 Flags=NoDecay",
        "modify user bob account=xyz@v100 set GrpTRESMins=cpu=77777",
        "add account strangers GrpTRESMins=cpu=1",
        "add qos theirs GrpTRESMins=cpu=1",
    ] {
        admin(&lab, &format!("sacctmgr -i {line}"));
    }
    answer_with_budgets(&lab, 4);
    hold_gpu_minutes(&lab, "bob", "xyz@v100");

    let answer = answer_with_budgets(&lab, 4);
    assert_eq!((&answer["enforcement"], &answer["unchecked"]), (&json!("wait"), &json!([])));
    let tightest = &answer["budgets"][0];
    let minutes = |key: &str| tightest[format!("{key}_minutes")].as_u64().unwrap();
    assert_eq!([&tightest["scope"], &tightest["name"]], ["account", "xyz@v100"]);
    assert_eq!((&tightest["resource"], minutes("limit")), (&json!("gres/gpu"), 600));
    // Slurm moves minutes from held to used as the job runs, and rounds both down.
    assert!((569..=570).contains(&(minutes("used") + minutes("held"))), "{tightest}");
    assert_eq!(minutes("left"), 600 - minutes("used") - minutes("held"));
    assert_eq!(tightest["half_life_seconds"], 7 * 86_400);
    let of_qos = named(&answer["budgets"], "qos_gpu-t4");
    assert_eq!([&of_qos["half_life_seconds"], &of_qos["reset"]], [&json!(null), &json!("monthly")]);
    let own = named(&answer["budgets"], "xyz@a100");
    assert_eq!([&own["scope"], &own["resource"]], ["user", "wall"]);
    assert!(own["held_minutes"].is_null());
    assert_eq!(named(&answer["budgets"], "institute")["limit_minutes"], 60_000);
    lab.run(&["limits"]).exits(0).prints("GPU-hours").prints("billing-hours").prints("A job waits");

    // What is said to be left is what Slurm lets in.
    let too_long = lab.submit("too_long", "-p gpu_p5 --gres=gpu:1 --time=32", "");
    lab.await_field(&too_long, "Reason", "AssocGrpGRESMinutes");
    let fits = lab.submit("fits", "-p gpu_p5 --gres=gpu:1 --time=29", "");
    lab.await_state(&fits, "RUNNING");

    lab.control("stop slurmdbd");
    let ran = lab.run(&["limits", "--json"]).says("Could not check");
    assert_eq!(ran.json()["budgets"][0]["name"], "xyz@v100");
}

#[test]
#[ignore = "needs the lab"]
fn limits_come_with_their_use_and_many_still_fit_a_screen() {
    let lab = Lab::own("");
    let many: Vec<String> = (1..=30).map(|number| format!("q{number}")).collect();
    admin(&lab, &format!("sacctmgr -i add qos {} MaxWall=60", many.join(",")));
    for (minutes, name) in (61..).zip(&many[..15]) {
        admin(&lab, &format!("sacctmgr -i modify qos {name} set MaxWall={minutes}"));
    }
    admin(&lab, &format!("sacctmgr -i modify user alice set qos+={}", many.join(",")));
    admin(&lab, "sacctmgr -i add qos closed MaxWall=5");
    admin(&lab, "scontrol create partition=staff nodes=cpu01 allowaccounts=root qos=closed");
    admin(&lab, "scontrol update partition=staff allowgroups=bob");
    admin(&lab, "scontrol update partition=gpu_p5 maxnodes=1");
    let id = lab.submit("one", "-p gpu_p5 -q two_gpus --gres=gpu:1", "");
    lab.await_state(&id, "RUNNING");

    let answer = lab.run(&["limits", "--json"]).json();
    let limit = named(&answer["limits"], "two_gpus");
    assert_eq!([&limit["resource"], &limit["per"]], ["gres/gpu", "user"]);
    assert_eq!([&limit["used"], &limit["limit"]], [1, 2]);
    let names = texts(&answer["limits"], "name");
    assert!(names.contains(&"q30") && !names.contains(&"closed") && !names.contains(&"staff"));
    assert_eq!(answer["budgets"], json!([]));
    assert!(answer["fair_share"][0]["factor"].is_number());

    let page = lab.run(&["limits"]).exits(0).prints("No budget binds you").stdout;
    assert!(page.lines().count() <= 24 && page.contains("more; --all lists them"), "{page}");
    let first = page.lines().nth(3).unwrap();
    assert!(first.contains("two_gpus") && first.contains("1/2 GPUs per user"), "{page}");
    assert!(page.contains("20h, 1 node per job"), "{page}");
    let whole = lab.run(&["limits", "--all"]).exits(0).stdout;
    assert!(many.iter().all(|name| whole.contains(&format!("QoS {name} "))), "{whole}");

    let mut terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.wait_for("Partitions");
    terminal.press("8");
    terminal.wait_for_line(&["QoS two_gpus", "50%"]);
    terminal.press("p/q15\r");
    terminal.wait_for("QoS q15: 1h15m per job");
}

#[test]
#[ignore = "needs the lab"]
fn a_reservation_is_usable_if_slurm_takes_a_job_for_it() {
    let lab = Lab::own("");
    admin(&lab, "sacctmgr -i add account strangers");
    let kinds = [
        ("own", "users=alice,bob flags=daily"),
        ("team", "accounts=xyz@a100"),
        ("bobs", "users=bob"),
        ("all_but_her", "users=-alice"),
        ("theirs", "accounts=strangers"),
    ];
    for (hour, (name, terms)) in (1..).zip(kinds) {
        reserve(&lab, name, &format!("starttime=now+{hour}hours duration=30 nodes=cpu01 {terms}"));
    }
    let floating = "duration=30 nodes=a100-1 users=root flags=time_float";
    reserve(&lab, "short", &format!("starttime=now+90minutes {floating}"));
    plan_maintenance(&lab, "upgrade", "now+2days");

    let answer = lab.run(&["limits", "--json"]).json();
    let reservation = |name| named(&answer["reservations"], name);
    for (name, _) in kinds {
        let words = ["--hold", "-t5", "-Axyz@a100", "--reservation", name, "--wrap=true"];
        let is_taken =
            lab.command("alice", "sbatch").args(words).output().unwrap().status.success();
        assert_eq!(reservation(name)["usable"], is_taken, "{name}");
    }
    assert_eq!(texts(&answer["reservations"], "name")[..3], ["upgrade", "own", "team"]);
    assert_eq!(
        [&reservation("upgrade")["maintenance"], &reservation("short")["floating"]],
        [true; 2]
    );
    assert_eq!(
        [&reservation("own")["repeats"], &reservation("own")["node_list"]],
        ["daily", "cpu01"]
    );
    lab.run(&["limits"]).exits(0).prints("always in 1h30m");
}

#[test]
#[ignore = "needs the lab"]
fn the_header_warns_of_what_concerns_the_user_and_asks_little() {
    let lab = Lab::own("");
    admin(&lab, "sacctmgr -i modify account xyz@a100,xyz@v100 set GrpTRESMins=gres/gpu=600");
    answer_with_budgets(&lab, 2);
    plan_maintenance(&lab, "far", "now+8days");
    note_calls(&lab);
    let (screen, calls) = watch(&lab, "gpu_p5");
    assert!(!screen.contains("maintenance") && !screen.contains("budget"), "{screen}");
    assert!(!calls.contains("sacctmgr"), "{calls}");
    for once in ["assoc_mgr", "show reservation"] {
        assert_eq!(calls.matches(once).count(), 1, "{calls}");
        assert!(calls.find("sinfo --noconvert") < calls.find(once), "{calls}");
    }

    // The account is hers too, but is not her default, and no job of hers is charged to it.
    plan_maintenance(&lab, "near", "now+50hours");
    hold_gpu_minutes(&lab, "bob", "xyz@a100");
    let (screen, _) = watch(&lab, "maintenance of 2 nodes in 2d1h");
    assert!(!screen.contains("budget"), "{screen}");
    let own = lab.submit("own", "-A xyz@a100", "");
    lab.await_state(&own, "RUNNING");
    let (_, calls) = watch(&lab, "budget of xyz@a100: 0.5");
    assert!(!calls.contains("sacctmgr"), "{calls}");

    admin(&lab, &format!("scancel {own}"));
    hold_gpu_minutes(&lab, "bob", "xyz@v100");
    plan_maintenance(&lab, "begun", "now");
    let mut terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.wait_for_line(&["maintenance of 2 nodes until", "(+1)", "budget of xyz@v100"]);
    terminal.click("budget of");
    terminal.wait_for_line(&["begun", "maintenance", "under way"]);
    terminal.wait_for("Running jobs are killed");
}

#[test]
#[ignore = "needs the lab"]
fn what_a_site_keeps_private_is_not_shown_as_none() {
    let lab = Lab::own("PrivateData=accounts,users");
    admin(&lab, "sacctmgr -i modify account xyz@v100 set GrpTRESMins=gres/gpu=600");
    plan_maintenance(&lab, "upgrade", "now+2days");
    let answer = answer_with_budgets(&lab, 1);
    assert_eq!(answer["unchecked"], json!([]));
    assert_eq!(named(&answer["limits"], "two_gpus")["limit"], 2);

    lab.control("set PrivateData=usage,reservations");
    let ran = lab.run(&["limits"]).exits(0).says("Could not check");
    let page =
        ran.prints("may be budgets that cannot be seen").prints("may be reservations").stdout;
    assert!(!page.contains("No budget") && !page.contains("No maintenance"), "{page}");
    let unchecked = lab.run(&["limits", "--json"]).json()["unchecked"].to_string();
    assert!(unchecked.contains("budgets") && unchecked.contains("reservations"), "{unchecked}");
    note_calls(&lab);
    let (_, calls) = watch(&lab, "gpu_p5");
    assert!(!calls.contains("show reservation"), "{calls}");

    admin(&lab, "sacctmgr -i modify user alice account=xyz@v100 set GrpTRESMins=cpu=6000");
    assert_eq!(answer_with_budgets(&lab, 1)["budgets"][0]["scope"], "user");
    let mut terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.wait_for("Partitions");
    terminal.press("8");
    terminal.wait_for_line(&["Budgets", "not all: this site shows only your own share"]);
    terminal.wait_for("There may be reservations");
}

#[test]
#[ignore = "needs the lab"]
fn without_accounting_partitions_and_reservations_remain() {
    let lab = Lab::own(NO_ACCOUNTING);
    plan_maintenance(&lab, "upgrade", "now+2days");
    let ran = lab.run(&["limits"]).exits(0).prints("enforces no budgets").prints("20h per job");
    ran.prints("keeps no fair share").prints("upgrade");
    let answer = lab.run(&["limits", "--json"]).json();
    assert_eq!([&answer["enforcement"], &answer["fair_share"]], [&json!("off"), &json!([])]);
    note_calls(&lab);
    let (_, calls) = watch(&lab, "maintenance of 2 nodes");
    assert!(!calls.contains("assoc_mgr") && !calls.contains("sacctmgr"), "{calls}");
}

#[test]
#[ignore = "needs the lab"]
fn a_list_that_cannot_be_read_is_unknown() {
    let lab = Lab::shared();
    let fault = "case $* in *assoc_mgr* | *reservation*) echo Socket timed out >&2; exit 1; esac";
    lab.home.stand_in("scontrol", &format!("{fault}; exec scontrol \"$@\""));
    let ran = lab.run(&["limits"]).exits(0).prints("The budgets are not known: scontrol: Socket");
    ran.prints("The reservations are not known").prints("?/2 GPUs per user");
    let answer = lab.run(&["limits", "--json"]).json();
    assert!(answer["budgets"].is_null() && answer["reservations"].is_null(), "{answer:#}");
}

#[test]
#[ignore = "needs the lab"]
fn a_redacted_recording_of_the_limits_names_nobody_and_replays() {
    let lab = Lab::own("");
    admin(&lab, "sacctmgr -i add account covert GrpTRESMins=cpu=60000");
    admin(&lab, "sacctmgr -i modify account xyz@v100 set parent=covert");
    admin(&lab, "sacctmgr -i modify user alice account=xyz@v100 set GrpTRESMins=gres/gpu=600");
    let terms = "duration=30 nodes=cpu01 starttime=now+";
    reserve(&lab, "covert_a", &format!("{terms}1hours users=alice,bob accounts=xyz@a100"));
    reserve(&lab, "covert_b", &format!("{terms}2hours users=-alice"));
    reserve(&lab, "covert_c", &format!("{terms}3hours groups=alice"));
    plan_maintenance(&lab, "covert_d", "now+2days");
    answer_with_budgets(&lab, 2);
    for user in ["alice", "bob"] {
        let id = lab.submit_as(user, "covert", "-p gpu_p5 -q two_gpus --gres=gpu:1", "sleep 600");
        lab.await_state(&id, "RUNNING");
    }

    let live = lab.run(&["limits", "--json", "--record", "kept", "--redact"]).json();
    let file = std::fs::read_dir(lab.home.path("kept")).unwrap().next().unwrap();
    let recorded = std::fs::read_to_string(file.unwrap().path()).unwrap();
    for secret in ["alice", "bob", "covert", "xyz@"] {
        assert!(!recorded.contains(secret), "{secret} in {recorded}");
    }
    let replayed = lab.run(&["limits", "--json", "--replay", "kept"]).json();
    assert_eq!(without_names(replayed), without_names(live));
}

fn without_names(mut answer: Value) -> Value {
    for list in ["budgets", "limits", "fair_share", "reservations"] {
        for row in answer[list].as_array_mut().unwrap() {
            let keys = row.as_object_mut().unwrap();
            keys.retain(|key, _| !["name", "account", "description"].contains(&key.as_str()));
        }
    }
    answer
}
