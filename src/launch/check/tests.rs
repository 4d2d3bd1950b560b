use std::time::Duration;

use super::{ScriptFinding, Severity, past_runs, refusal, text};
use crate::model::detail::Usage;
use crate::model::id::JobId;
use crate::model::job::{Job, Resources};
use crate::model::state::JobState;
use crate::model::units::{Bytes, Limit, MINUTE, Timestamp};
use crate::scheduler::slurm::directives::Directives;

fn script(lines: &str) -> String {
    format!("#!/bin/bash\n{lines}\n")
}

fn in_text(lines: &str) -> Vec<ScriptFinding> {
    text::findings(&script(lines), Some("/home/ann"))
}

#[test]
fn each_slip_in_the_text_has_its_line_and_its_mend() {
    for (lines, line, mend) in [
        ("#SBATCH -n1\nset -e\n#SBATCH -t5", 4, "move it above line 3"),
        ("cd /\n#SBATCH -t5\n#SBATCH -n2", 3, "lines 3 to 4"),
        ("echo \"it's\" # it's\ncat <<E\ntext\nE\n#SBATCH -t5", 6, "above line 2"),
        ("\u{a0}\n#SBATCH -t5", 3, "no-break space"),
        ("  #SBATCH -t5", 2, "start of the line"),
        ("#SBTACH --time=5", 2, "write #SBATCH"),
        ("#sbatch -t 5", 2, "write #SBATCH"),
        ("SBATCH -t 5", 2, "write #SBATCH"),
        ("#SBATCH -output=log", 2, "write --output=log"),
        ("#SBATCH -J=a", 2, "write -J a"),
        ("#SBATCH -o ~/log", 2, "write /home/ann in"),
        ("#SBATCH -e log.${SLURM_JOB_ID}", 2, "write %j in"),
        ("#SBATCH -J \"a$(date +%F)\"", 2, "expands $(date +%F) in"),
        ("#SBATCH --mail-user=$USER@example.org", 2, "expands $USER in"),
        ("#SBATCH -t 1:30", 2, "will be 2m; for 1h30m, write 1:30:00"),
        ("#SBATCH --time=24:00", 2, "write 24:00:00"),
        ("#SBATCH --time-min 00:10", 2, "will be 1m; for 10m"),
    ] {
        let found = in_text(lines);
        let [finding] = &found[..] else { panic!("{lines}: {found:?}") };
        assert_eq!((finding.line, finding.severity), (line, Severity::Warning), "{lines}");
        assert!(finding.message.contains(mend), "{lines}: {}", finding.message);
    }
}

#[test]
fn what_people_write_on_purpose_is_quiet() {
    for lines in [
        "##SBATCH -t5\n# SBATCH -t5\n#!SBATCH -t5\n#xSBATCH -t5\n #  #SBATCH -t5",
        "#sbatch --array=1-4 this.sh",
        "#SBATCH -t 30:00\n#SBATCH -t 59:59\n#SBATCH -t 1-1:30\n#SBATCH -t 0:01:30",
        "#SBATCH -t5 # at most $LIMIT, or ~/limit",
        "#SBATCH -o log~1 -J cost$ -pdebug",
        "#SBATCH --container-mounts=$HOME:/home",
        "#SBATCH -t5\ntrue\n#SBATCH --time=5",
        "sbatch <<EOF\n#!/bin/sh\n#SBATCH -t $T\nEOF",
        "for i in 1 2; do\n  cat >$i.sh <<-'END'\n#SBATCH -n2\n\tEND\ndone",
        "echo \"#!/bin/sh\n#SBATCH -t 1:30\n\" >next.sh",
        "header='\n#SBATCH -n2'",
        "header = f\"\"\"#!/bin/sh\n#SBATCH -n {count}\n\"\"\"",
    ] {
        assert_eq!(in_text(lines), [], "{lines}");
    }
}

#[test]
fn a_trial_of_a_minute_or_two_is_only_a_note() {
    assert_eq!(in_text("#SBATCH -t 1:00")[0].severity, Severity::Note);
}

#[test]
fn an_unknown_option_is_matched_with_the_one_that_was_meant() {
    for (word, mend) in [
        ("--tiem", "--time?"),
        ("--job_name", "--job-name?"),
        ("--walltime", "--time?"),
        ("--gpu", "--gpus?"),
        ("--cpu-per-task", "--cpus-per-task?"),
        ("--zzz", "remove it"),
    ] {
        let found = refusal::suspects(&script(&format!("#SBATCH {word} 5")));
        assert!(found.len() == 1 && found[0].message.ends_with(mend), "{found:?}");
    }
}

/// A generated record of a job that had 16 CPUs and 64G, and ran for ten minutes of ten hours.
fn past_run(state: JobState, peak: Bytes) -> Job {
    let usage = Usage {
        cpu_time: Some(Duration::from_secs(500)),
        peak_memory: Some(peak),
        peak_node_memory: Some(peak),
        ..Usage::default()
    };
    let memory = Some(Bytes(64 << 30));
    Job {
        state,
        started: Some(Timestamp::default()),
        elapsed: Some(MINUTE * 10),
        time_limit: Limit::Of(MINUTE * 600),
        resources: Resources { nodes: Some(1), cpus: Some(16), memory, ..Resources::default() },
        usage: Some(Box::new(usage)),
        ..Job::unknown(JobId::whole(1))
    }
}

/// The lines of the time, the memory and the CPUs are 2, 3 and 4.
fn above_use(runs: &[Job]) -> Vec<ScriptFinding> {
    let script = script("#SBATCH -t 10:00:00\n#SBATCH --mem=64G\n#SBATCH -c 16");
    let demand = Directives::of(&script).first().demand().unwrap();
    let mut found = past_runs::findings(&script, "train", &demand, &Vec::from_iter(runs));
    found.sort();
    found
}

#[test]
fn three_runs_show_what_would_do_and_two_do_not() {
    let runs = [1, 3, 2].map(|gibibytes| past_run(JobState::Completed, Bytes(gibibytes << 30)));
    let found = above_use(&runs);
    let mends = ["--time=0:20:00 would do", "--mem=4096M would do", "--cpus-per-task=2 would do"];
    assert_eq!(found.len(), mends.len());
    for (finding, mend) in found.iter().zip(mends) {
        assert!(finding.message.ends_with(mend), "{}", finding.message);
    }
    assert_eq!(above_use(&runs[..2]), []);
}

#[test]
fn one_run_that_needed_it_all_justifies_the_request() {
    let small = past_run(JobState::Completed, Bytes(1 << 30));
    for (state, peak, left) in [
        (JobState::Timeout, 1, [3, 4]),
        (JobState::OutOfMemory, 64, [2, 4]),
        (JobState::Completed, 50, [2, 4]),
    ] {
        let mut runs = vec![small.clone(); 3];
        runs.push(past_run(state, Bytes(peak << 30)));
        assert_eq!(Vec::from_iter(above_use(&runs).iter().map(|finding| finding.line)), left);
    }
}
