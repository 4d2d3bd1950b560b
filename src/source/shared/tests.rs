//! Several processes, each played by a `Shared` of its own, on one real folder.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::scheduler::slurm::ReplyLayout;
use crate::scheduler::{CommandExit, Output};

const LONG: Duration = Duration::from_secs(600);

fn process(folder: &TempDir) -> Shared {
    let opened = SharedFolder::at(folder.path().join("readings"));
    Shared { folder: Arc::new(OnceLock::from(opened)), ..Shared::default() }
}

fn sought() -> Sought {
    let terms = Recency { age: LONG, age_of_failure: Duration::ZERO, begun_after: None };
    let call = "squeue --me".into();
    Sought { kind: "my_jobs", call, span_start: None, outlasts_actions: false, terms: vec![terms] }
}

async fn reply(text: &str, status: i32) -> Reply {
    tokio::task::yield_now().await;
    let output =
        Output { ending: CommandExit::Exited(status), stdout: text.into(), stderr: String::new() };
    Reply { at: Utc::now(), took: Duration::ZERO, layout: ReplyLayout::default(), output }
}

/// What a process gets, if a call of its own would give `own`.
async fn gets(process: &Shared, sought: Sought, own: &str) -> String {
    let obtained = process.obtain(sought, reply(own, 0)).await;
    String::from_utf8(obtained.into_reply().output.stdout).unwrap()
}

#[tokio::test]
async fn of_those_that_ask_at_once_only_one_calls() {
    let folder = TempDir::new().unwrap();
    let [first, second] = [(); 2].map(|()| process(&folder));
    let (one, other) = tokio::join!(gets(&first, sought(), "a"), gets(&second, sought(), "b"));
    assert_eq!(one, other);
}

#[tokio::test]
async fn a_reply_does_not_serve_another_call_a_later_wait_or_anyone_after_an_action() {
    let folder = TempDir::new().unwrap();
    let [first, second] = [(); 2].map(|()| process(&folder));
    gets(&first, sought(), "a").await;
    let elsewhere = Sought { call: "squeue --me --clusters=north".into(), ..sought() };
    assert_eq!(gets(&second, elsewhere, "b").await, "b");
    let mut of_a_wait = sought();
    of_a_wait.terms[0].begun_after = Some(Utc::now());
    assert_eq!(gets(&second, of_a_wait, "c").await, "c");
    assert_eq!(gets(&first, sought(), "d").await, "c");
    second.note_action().await;
    assert_eq!(gets(&first, Sought { outlasts_actions: true, ..sought() }, "e").await, "c");
    assert_eq!(gets(&first, sought(), "f").await, "f");
}

#[tokio::test]
async fn a_failure_or_a_damaged_file_costs_a_call() {
    let folder = TempDir::new().unwrap();
    let process = process(&folder);
    process.obtain(sought(), reply("", 1)).await;
    assert_eq!(gets(&process, sought(), "whole").await, "whole");
    let path = folder.path().join("readings").join(sought().name());
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("whole", "whale")).unwrap();
    assert_eq!(gets(&process, sought(), "again").await, "again");
}

#[tokio::test]
async fn a_holder_that_hangs_is_waited_for_only_once() {
    let folder = TempDir::new().unwrap();
    let process = process(&folder);
    let opened = process.folder.get().unwrap().as_ref().unwrap();
    let _hung = opened.take_turn(&sought().name()).unwrap().unwrap();
    assert_eq!(gets(&process, sought(), "own").await, "own");
    assert!(opened.take_turn(&sought().name()).unwrap().is_some());
}

#[tokio::test]
async fn history_is_reused_only_for_the_span_that_it_was_read_for() {
    let folder = TempDir::new().unwrap();
    let process = process(&folder);
    let start = Utc::now() - LONG;
    let from = |start| Sought { span_start: Some(start), ..sought() };
    gets(&process, from(start), "a").await;
    assert_eq!(gets(&process, from(Utc::now() - LONG), "b").await, "a");
    assert_eq!(gets(&process, from(start + LONG / 2), "c").await, "c");
    assert_eq!(gets(&process, from(start), "d").await, "d");
}
