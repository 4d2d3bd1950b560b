//! Logs of failures, made up or recorded, with the root that should be found in each.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::*;
use crate::text::log_line::{clean, plain};

fn root_of_log(log: &str) -> Option<Root<'_>> {
    find(&[log.lines().collect()], None)
}

fn kind(log: &str) -> Option<&'static str> {
    root_of_log(log).map(|root| root.error.kind.as_str())
}

fn traceback(outermost: &str, exception: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in {outermost}\n    f()\n{exception}\n"
    )
}

/// The logs are model-written and model-labelled, after the forms of real programs.
#[test]
fn each_case_gives_its_kind_and_quotes_its_root() {
    #[derive(Deserialize)]
    struct Case {
        id: String,
        log: String,
        exit: u8,
        kind: String,
        must_mention: String,
    }
    let mut wrong = Vec::new();
    for line in include_str!("../../../../fixtures/cases/failures.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let found = find(&[case.log.lines().collect()], Some(case.exit).filter(|code| *code < 128))
            .map(|root| (root.error.kind.as_str(), root.lines.join("\n")));
        if !found.as_ref().is_some_and(|(kind, lines)| {
            *kind == case.kind && lines.to_lowercase().contains(&case.must_mention)
        }) {
            wrong.push((case.id, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// What a recording says of how its job ended.
#[derive(Deserialize)]
struct Facts {
    exit: u8,
    kind: Option<String>,
    root: Option<String>,
}

fn recordings(folder: &str) -> Vec<(PathBuf, Facts)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(folder);
    let with_facts = |path: PathBuf| {
        let facts = toml::from_str(&fs::read_to_string(path.join("facts.toml")).unwrap()).unwrap();
        (path, facts)
    };
    fs::read_dir(folder).unwrap().map(|entry| with_facts(entry.unwrap().path())).collect()
}

fn lines_of(path: &Path) -> Vec<String> {
    let bytes = fs::read(path).unwrap();
    bytes.split(|byte| *byte == b'\n').map(|line| plain(&clean(line)).into_owned()).collect()
}

/// Says what is wrong with the root that is found in these logs, if anything is.
fn fault_in(logs: &[Vec<String>], facts: &Facts) -> Option<String> {
    let logs: Vec<Vec<&str>> =
        logs.iter().map(|log| log.iter().map(String::as_str).collect()).collect();
    let Some(root) = find(&logs, Some(facts.exit).filter(|code| (1..128).contains(code))) else {
        return Some("no root".into());
    };
    let is_quoted = root.lines.iter().any(|line| line.contains(facts.root.as_ref().unwrap()));
    let is_of_kind = facts.kind.as_ref().is_none_or(|kind| *kind == root.error.kind);
    if is_quoted && is_of_kind && root.lines.len() <= 8 {
        return None;
    }
    Some(format!("{} logs give {}: {:#?}", logs.len(), root.error.kind, root.lines))
}

#[test]
fn the_planted_fault_of_each_real_program_is_quoted() {
    let mut failing = recordings("logs");
    failing.retain(|(_, facts)| facts.root.is_some());
    assert!(failing.len() >= 9);
    for (folder, facts) in failing {
        let apart = ["stdout", "stderr"].map(|name| lines_of(&folder.join(name)));
        assert_eq!(fault_in(&apart, &facts), None, "{folder:?}");
        // In one file, stdout comes first or, if it was buffered, last.
        for order in [[0, 1], [1, 0]] {
            let both = order.map(|index| apart[index].clone()).concat();
            assert_eq!(fault_in(&[both], &facts), None, "{folder:?} {order:?}");
        }
    }
}

#[test]
fn each_recorded_fault_gives_its_kind_and_is_quoted() {
    let faults = recordings("faults");
    assert!(faults.len() >= 25);
    let mut wrong = Vec::new();
    for (folder, facts) in faults {
        for names in [&["stdout", "stderr"][..], &["both"]] {
            let logs: Vec<_> = names.iter().map(|name| lines_of(&folder.join(name))).collect();
            wrong.extend(fault_in(&logs, &facts).map(|fault| format!("{folder:?}: {fault}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_later_line_of_an_exceptions_message_names_its_cause() {
    let log = traceback("<module>", "ResourceExhaustedError: Graph execution error:")
        + "\nDetected at node dense\nOOM when allocating tensor with shape[64]\n";
    assert_eq!(kind(&log), Some("cuda_out_of_memory"));
}

#[test]
fn a_scripts_own_word_of_failure_does_not_hide_the_exception() {
    let log = traceback("<module>", "KeyError: 'lr'") + "ERROR: training failed\n";
    assert_eq!(find(&[log.lines().collect()], Some(2)).unwrap().exception, Some("KeyError: 'lr'"));
}

#[test]
fn a_command_that_the_script_did_without_is_not_the_root() {
    let logs = [vec!["step 1 of 9"], vec!["job: line 2: nvidia-smi: command not found"]];
    assert!(find(&logs, Some(3)).is_none());
    assert_eq!(find(&logs, Some(127)).unwrap().error.kind, "missing_command");
}

#[test]
fn a_rank_that_was_killed_is_the_root_of_its_peers_lost_connections() {
    let lost = traceback("<module>", "RuntimeError: Connection closed by peer");
    let killed = "srun: error: n1: task 1: Killed";
    assert_eq!(kind(&format!("{lost}{killed}")), Some("killed"));
    let by_slurm = "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-03-02T12:50:09 ***";
    assert_eq!(kind(&format!("{lost}{by_slurm}\n{killed}")), Some("lost_peer"));
}

#[test]
fn an_error_on_the_line_of_a_bar_is_found() {
    let log = " 30%|███       | 3/10 [00:01<00:02,  2.9it/s]ERROR: the mesh is empty";
    assert_eq!(root_of_log(log).unwrap().confidence, Confidence::Remark);
}

#[test]
fn the_message_above_matlabs_stack_is_quoted() {
    let log = "Dot indexing is not supported for this type.\n\nError in fit (line 12)\nx = a.b;";
    assert_eq!(root_of_log(log).unwrap().lines[0], log.lines().next().unwrap());
}

#[test]
fn a_traceback_is_shown_down_to_its_exception() {
    let log = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n  File \"b.py\", line 9\n    d[k]\n    ~^^^\nKeyError: 'lr'\nsrun: error: task 0";
    let lines: Vec<&str> = log.lines().collect();
    assert_eq!(root_of_log(log).unwrap().lines, [lines[0], lines[3], lines[4], lines[6]]);
}

#[test]
fn a_traceback_that_ends_in_a_library_also_shows_the_users_own_line() {
    let lines = [
        "Traceback (most recent call last):",
        "  File \"/home/a/data.py\", line 67, in load",
        "    target = file['density']",
        "  File \"/env/lib/python3.8/site-packages/h5py/group.py\", line 264, in __getitem__",
        "    oid = h5o.open(name)",
        "  File \"h5py/_objects.pyx\", line 54, in wrapper",
        "  File \"h5py/h5o.pyx\", line 190, in h5py.h5o.open",
        "KeyError: 'density'",
    ];
    let quoted = [&lines[..3], &lines[5..]].concat();
    assert_eq!(root_of_log(&lines.join("\n")).unwrap().lines, quoted);
}

#[test]
fn an_error_that_work_followed_was_survived() {
    assert_eq!(kind("job: line 2: nvidia-smi: command not found\nstep 5/9 loss=0.4\n"), None);
    let caught = traceback("load", "OSError: [Errno 28] No space left on device");
    let log = format!("{caught}step 5/9 loss=0.4\n{}", traceback("<module>", "KeyError: 'lr'"));
    assert_eq!(root_of_log(&log).unwrap().exception, Some("KeyError: 'lr'"));
}

#[test]
fn buffered_output_after_an_uncaught_exception_does_not_hide_it() {
    let log = traceback("<module>", "RuntimeError: CUDA out of memory.")
        + "epoch 1 loss=0.5\nepoch 2 loss=0.4\n";
    assert_eq!(kind(&log), Some("cuda_out_of_memory"));
}

#[test]
fn the_ranks_that_live_on_do_not_hide_the_one_that_died() {
    let died: String = traceback("<module>", "KeyError: 'lr'")
        .lines()
        .map(|line| format!("[rank1]: {line}\n"))
        .collect();
    let log = format!(
        "{died}step 6/9 loss=0.4\n{}",
        traceback("<module>", "RuntimeError: Connection closed by peer")
    );
    assert_eq!(root_of_log(&log).unwrap().exception, Some("KeyError: 'lr'"));
}

#[test]
fn a_traceback_long_before_a_hang_is_not_its_root() {
    let log = traceback("<module>", "KeyError: 'lr'")
        + &"step 6/900 loss=0.4\n".repeat(100)
        + "[Rank 3] Watchdog caught collective operation timeout";
    assert_eq!(kind(&log), Some("nccl"));
}

#[test]
fn a_caught_exception_counts_only_if_what_follows_may_be_from_a_buffer() {
    let caught = traceback("main", "KeyError: 'lr'") + "epoch 1 loss=0.5\n";
    let has_root = |log: &str, code| find(&[log.lines().collect()], code).is_some();
    assert!(has_root(&caught, Some(4)));
    assert!(!has_root(&caught, None));
    assert!(!has_root(&format!("{caught}The solver gave up"), Some(4)));
    assert!(!has_root(&(caught + &"epoch 2 loss=0.4\n".repeat(250)), Some(4)));
}

#[test]
fn a_handled_exception_gives_way_to_the_one_raised_from_it() {
    let log = format!(
        "{}\nDuring handling of the above exception, another exception occurred:\n\n{}",
        traceback("get", "KeyError: 'a'"),
        traceback("<module>", "ValueError: no such model")
    );
    assert_eq!(root_of_log(&log).unwrap().exception, Some("ValueError: no such model"));
}

#[test]
fn an_exception_at_exit_is_not_the_root() {
    let log = format!(
        "{}Exception ignored in: <function __del__>\n{}",
        traceback("main", "KeyError: 'a'"),
        traceback("__del__", "AttributeError: x")
    );
    assert_eq!(root_of_log(&log).unwrap().exception, Some("KeyError: 'a'"));
}

#[test]
fn the_programs_words_are_quoted_from_its_other_log() {
    let root =
        find(&[vec!["ERROR on proc 0: Lost atoms"], vec!["MPI_ABORT was invoked on rank 0"]], None)
            .unwrap();
    assert_eq!(
        (root.error.kind.as_str(), root.lines[0]),
        ("mpi_abort", "ERROR on proc 0: Lost atoms")
    );
}

#[test]
fn a_finer_kind_leaves_the_cause_that_scripts_know() {
    for (log, cause) in [
        (
            traceback("<module>", "PermissionError: [Errno 13] Permission denied: 'a'"),
            "python_exception",
        ),
        (
            traceback("<module>", "RuntimeError: CUDA error: device-side assert triggered"),
            "python_exception",
        ),
        (traceback("<module>", "ModuleNotFoundError: No module named 'a'"), "missing_module"),
        (
            traceback("<module>", "ImportError: a.so: cannot open shared object file"),
            "python_exception",
        ),
        ("job: line 2: conda: command not found".into(), "missing_command"),
        (r"job: line 2: $'\r': command not found".into(), "missing_command"),
        ("job: line 2: 41 Segmentation fault ./a".into(), "signal"),
        ("job: line 2: ./a: No such file or directory".into(), "missing_command"),
    ] {
        assert_eq!(root_of_log(&log).unwrap().cause(), cause, "{log}");
    }
}
