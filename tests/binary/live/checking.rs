//! `slurmtop check`. Each claim of a finding is compared with what plain `sbatch` does with the script.

use serde_json::{Value, json};

use super::lab::{Lab, NO_ACCOUNTING};
use crate::support::{Ran, eventually};

impl Lab {
    fn write_job(&self, lines: &str) {
        self.home.write("job.sh", format!("#!/bin/bash\n{lines}\necho ran $SLURM_ARRAY_TASK_ID\n"));
    }

    fn check(&self, options: &str, status: i32) -> Value {
        self.run_line(&format!("check --json job.sh {options}"))
            .exits(status)
            .json_lines()
            .remove(0)
    }

    /// Checks a script that has one thing wrong.
    #[track_caller]
    fn finds(&self, lines: &str, line: usize, severity: &str, words: &str) {
        self.write_job(lines);
        let found = lasting(&self.check("", 1));
        assert_eq!(found.len(), 1, "{lines}: {found:?}");
        assert_eq!(
            (&found[0]["line"], &found[0]["severity"]),
            (&json!(line), &json!(severity)),
            "{found:?}"
        );
        assert!(found[0]["message"].as_str().unwrap().contains(words), "{lines}: {found:?}");
    }

    fn sbatch(&self) -> Ran {
        Ran::of(self.command("alice", "sbatch").arg("job.sh"))
    }

    fn field(&self, id: &str, field: &str) -> String {
        self.admin(&[
            "squeue",
            "-h",
            "--states=all",
            "--jobs",
            id,
            "--Format",
            &format!("{field}:0"),
        ])
    }
}

/// The findings but for notes, which come and go with other tests' jobs.
fn lasting(checked: &Value) -> Vec<Value> {
    let all = checked["findings"].as_array().unwrap().iter();
    all.filter(|finding| finding["severity"] != "note").cloned().collect()
}

#[test]
#[ignore = "needs the lab"]
fn what_sbatch_refuses_is_an_error_on_its_line() {
    let lab = Lab::shared();
    for (wrong, mend) in [
        ("--tiem=5", "did you mean --time?"),
        ("--cpus=2", "did you mean --cpus-per-task?"),
        ("-mem=5G", "write --mem=5G"),
        ("--time = 5", "leave out the spaces"),
        ("--time=2h\n#SBATCH -t 5", "hours:minutes:seconds"),
        ("\u{2013}-time=5", "typographic dash"),
        ("--time\u{a0}5", "no-break space"),
        ("-J my job", "quote one that has spaces"),
        ("-J it's", "a quote is not closed"),
        ("-n $TASKS", "nothing expands $TASKS"),
        ("-p gpu_13", "did you mean gpu_p13?"),
        ("-A nobody", "slurmtop limits"),
        ("--array=1-20000", "below 10001"),
        ("--gres=gpu:8\n#SBATCH -p gpu_p13", "use partition gpu_p2"),
    ] {
        lab.finds(&format!("#SBATCH -N 1\n#SBATCH {wrong}"), 3, "error", mend);
        assert_ne!(lab.sbatch().status, Some(0), "{wrong}");
    }
    lab.finds("#SBATCH -N 1\r", 2, "error", "dos2unix");
    lab.sbatch().exits(1).says("DOS line breaks");
}

#[test]
#[ignore = "needs the lab"]
fn every_fault_is_found_at_once_and_nothing_is_submitted() {
    let lab = Lab::shared();
    lab.write_job("#SBATCH --tiem=5\r\n#SBATCH --partion=debug\n#SBATCH -J $X\nls\n#SBATCH -n2");
    let checked = lab.check("", 1);
    let lines: Vec<Value> =
        lasting(&checked).iter().map(|finding| finding["line"].clone()).collect();
    assert_eq!(json!(lines), json!([2, 2, 3, 4, 6]));
    assert_eq!(checked["allocation"], Value::Null);
    lab.write_job("#SBATCH --wait -t 5 -J only-checked");
    lab.check("", 0);
    assert_eq!(lab.admin(&["squeue", "-h", "--states=all", "--name=only-checked"]), "");
    lab.run_line("check nowhere.sh").exits(2).says("nowhere.sh does not exist");
}

#[test]
#[ignore = "needs the lab"]
fn what_sbatch_takes_otherwise_than_it_is_meant_is_a_warning_there_and_in_a_launch() {
    let lab = Lab::shared();
    for (lines, line, words, field, value) in [
        ("#SBATCH -t 5\nset -e\n#SBATCH -t 9", 4, "move it above line 3", "TimeLimit", "5:00"),
        ("#SBATCH -t 5\n #SBATCH -t 9", 3, "indented", "TimeLimit", "5:00"),
        ("#SBATCH -t 1:30", 2, "the limit will be 2m", "TimeLimit", "2:00"),
        ("#SBATCH -J run-$USER", 2, "\"run-$USER\"", "Name", "run-$USER"),
        ("#SBATCH -J=a", 2, "the value \"=a\"", "Name", "=a"),
    ] {
        lab.finds(lines, line, "warning", words);
        assert_eq!(lab.field(&lab.submit_script("alice", "--hold job.sh"), field), value);
        let place = format!("job.sh:{line}: warning: ");
        lab.run_line("check job.sh").exits(1).prints(&place).prints("Slurm would allocate 1 node");
        lab.run_line("submit --dry-run --script job.sh").exits(0).says(&place).says(words);
    }
    let (_, launch) = lab.launch("submit --script job.sh", 0);
    assert!(launch["warnings"].to_string().contains("job.sh:2: warning: "), "{launch}");
    lab.write_job("#SBATCH --tiem=5");
    lab.run_line("submit --script job.sh").exits(2).says("job.sh:2: ").says("did you mean --time?");
}

#[test]
#[ignore = "needs the lab"]
fn a_variable_overrides_the_script_and_an_option_overrides_both() {
    let lab = Lab::shared();
    lab.write_job("#SBATCH --mem-per-cpu=2G\n#SBATCH -t 25");
    let variables =
        [("SBATCH_TIMELIMIT", "7"), ("SBATCH_MEM_PER_NODE", "3G"), ("SBATCH_PARTITION", "debug")];
    let run = |line: &str| Ran::of(lab.slurmtop(&[]).args(line.split(' ')).envs(variables));
    let checked = run("check --json job.sh")
        .exits(1)
        .prints("`unset SBATCH_TIMELIMIT`")
        .json_lines()
        .remove(0);
    assert_eq!((lasting(&checked).len(), &lasting(&checked)[0]["line"]), (1, &json!(3)));
    assert_eq!(checked["time_limit_seconds"], 7 * 60);
    assert_eq!(checked["allocation"]["memory_bytes"], 2_u64 << 30);
    let mut sbatch = lab.command("alice", "sbatch");
    let id =
        Ran::of(sbatch.args(["--parsable", "--hold", "job.sh"]).envs(variables)).exits(0).stdout;
    lab.adopt(id.trim());
    assert_eq!(["TimeLimit", "MinMemory"].map(|name| lab.field(id.trim(), name)), ["7:00", "2G"]);
    run("check job.sh --time 20").exits(0).prints("in partition debug, for up to 20m");
    run("submit --dry-run --script job.sh").exits(0).says("plain sbatch, unlike slurmtop,");
}

#[test]
#[ignore = "needs the lab"]
fn a_log_that_cannot_be_written_fails_the_job() {
    let lab = Lab::shared();
    let mut endings = Vec::new();
    let mut submit = |state| endings.push((lab.submit_script("alice", "-t 1 job.sh"), state));
    for (log, words) in [("/etc/%j.out", "you may not write in /etc"), ("/tmp", "is a folder")] {
        lab.finds(&format!("#SBATCH -e {log}"), 2, "error", words);
        submit("FAILED");
    }
    for (log, words) in [("logs/%x.out", "`mkdir -p logs`"), ("%j/out", "named after the job's id")]
    {
        let lines = format!("#SBATCH -o {log}");
        if lab.is_at_least("23.02") {
            lab.write_job(&lines);
            lab.check("", 0);
            submit("COMPLETED");
        } else {
            lab.finds(&lines, 2, "error", words);
            submit("FAILED");
        }
    }
    lab.finds("#SBATCH -D nowhere -o /dev/null", 2, "warning", "will run in /tmp");
    for (id, state) in endings {
        lab.await_state(&id, state);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_tasks_of_an_array_overwrite_a_log_that_they_share() {
    let lab = Lab::shared();
    for apart in ["-o %A_%a.out", "-o %j.out", "-o /dev/null", "-o all.out --open-mode=append"] {
        lab.write_job(&format!("#SBATCH -a 1-3\n#SBATCH {apart}"));
        assert_eq!(lab.check("", 0)["job_count"], 3);
    }
    lab.finds("#SBATCH -a 1-3%1 -t 1\n#SBATCH -o %A.out", 3, "warning", "put %A_%a in its name");
    let id = lab.submit_script("alice", "job.sh");
    lab.run(&["--jobs", &id, "--until-empty"]).exits(0);
    assert_eq!(lab.lines(&format!("{id}.out")), ["ran 3"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_correct_script_is_quiet_and_gets_what_was_said_even_without_accounting() {
    let lab = Lab::own(NO_ACCOUNTING);
    lab.write_job("#SBATCH -p gpu_p5 -N1 -c4\n#SBATCH --gres=gpu:2 --mem=8G # $A\n#SBATCH -t 30:00\nsleep 600");
    let ran = lab.run_line("check job.sh").exits(0);
    assert_eq!(
        ran.stdout + &ran.stderr,
        "Slurm would allocate 1 node, 4 CPUs, 8G of memory, 2 GPUs in partition gpu_p5, for up to 30m.\n\
         Cost: 1 job, at most 1.0 GPU-hours.\n"
    );
    let checked = lab.check("", 0);
    let id = lab.submit_script("alice", "job.sh");
    lab.await_state(&id, "RUNNING");
    let job = &lab.run(&["jobs", "--json"]).json()["jobs"][0];
    for key in ["nodes", "cpus", "memory_bytes", "gpus"] {
        assert_eq!(checked["allocation"][key], job[key], "{key}");
    }
    assert_eq!(lab.check("--gpus 4 --time 2h", 0)["max_gpu_hours"], 8.0);

    lab.finds("#SBATCH -p gpu_p5\n#SBATCH -t 21:00:00", 3, "error", "can never start");
    lab.await_field(&lab.submit_script("alice", "job.sh"), "Reason", "PartitionTimeLimit");

    lab.control("stop slurmctld");
    let conf = lab.client_conf("MessageTimeout", "1");
    Ran::of(lab.slurmtop(&["check", "job.sh"]).env("SLURM_CONF", conf))
        .exits(2)
        .says("cannot check job.sh");
}

#[test]
#[ignore = "needs the lab"]
fn a_budget_and_a_maintenance_hold_the_job_up_as_was_said() {
    let lab = Lab::own("AccountingStorageEnforce=associations,limits,qos,safe");
    let root = |line: &str| lab.admin(&line.split(' ').collect::<Vec<_>>());
    root("sacctmgr -i modify account xyz@v100 set GrpTRESMins=gres/gpu=600");
    eventually(|| root("scontrol show assoc_mgr").find("gres/gpu=600(").ok_or("the budget".into()));
    let request = "#SBATCH -p gpu_p5 -A xyz@v100 --gres=gpu:4\n#SBATCH -t 4:00:00";
    lab.finds(request, 3, "warning", "2h30m would fit");
    lab.await_field(&lab.submit_script("alice", "job.sh"), "Reason", "AssocGrpGRESMinutes");

    root(
        "scontrol create reservation=upgrade start=now+60minutes duration=120 flags=maint nodes=ALL users=root",
    );
    lab.finds("#SBATCH -t 4:00:00", 2, "warning", "would run into a maintenance");
    let id = lab.submit_script("alice", "job.sh");
    eventually(|| lab.field(&id, "Reason").find("maintenance").ok_or("its reason".into()));
    lab.check("--time 30m", 0);
}

#[test]
#[ignore = "needs the lab"]
fn three_runs_that_the_controller_has_forgotten_show_a_request_far_above_use() {
    let lab = Lab::own("");
    lab.write_job("#SBATCH -t 10:00:00");
    let run_to = |count: usize| {
        lab.await_state(&lab.submit_script("alice", "job.sh"), "COMPLETED");
        eventually(|| {
            let recorded = lab.run(&["history", "--json"]).json()["jobs"].as_array().unwrap().len();
            if recorded == count { Ok(()) } else { Err(format!("{count} records, not {recorded}")) }
        });
    };
    run_to(1);
    run_to(2);
    assert_eq!(lab.check("", 0)["findings"], json!([]));
    run_to(3);
    lab.control("forget");
    let note = "job.sh:2: note: your last 3 runs of job";
    lab.run_line("check job.sh").exits(0).prints(note).prints("--time=0:05:00 would do");
    lab.run_line("submit --dry-run --script job.sh").exits(0).says(note);
    assert!(!lab.run_line("check job.sh --time 5").exits(0).stdout.contains(note));
}

#[test]
#[ignore = "needs the lab"]
fn an_array_of_more_tasks_than_may_be_submitted_is_an_error() {
    let lab = Lab::own("");
    lab.finds("#SBATCH --qos=five_jobs\n#SBATCH --array=1-10", 3, "error", "too many jobs");
    lab.sbatch().exits(1).says("MaxSubmitJob");
}
