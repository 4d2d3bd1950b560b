//! What is read from files.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::recorded::{RecordedCluster, readings};
use super::replies::render;
use crate::config::{Config, toml_file};
use crate::host::journal;
use crate::host::logs::read;
use crate::insight::health::gather::{Gatherer, Piece};
use crate::insight::health::{self, Signs, lines};
use crate::insight::run;
use crate::launch::planner;
use crate::launch::site::Site;
use crate::model::digest::Digest;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::log::{LogPlace, LogRequest};
use crate::model::state::JobState;
use crate::model::units::{Limit, MINUTE, Timestamp};
use crate::output::{self, graph};
use crate::plan::Work;
use crate::plan::run::Run;
use crate::plan::settings::LaunchSettings;
use crate::request::pipeline::PipelineRequest;
use crate::request::sweep::SweepRequest;
use crate::request::table_file::TableFile;
use crate::text::{is_unsafe, log_line};

/// Writes the input to a file, which lasts as long as the folder that is returned.
pub fn saved(name: &str, input: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, input).unwrap();
    (folder, path)
}

pub fn log(input: &[u8]) {
    for line in input.split(|&byte| byte == b'\n') {
        let cleaned = log_line::clean(line);
        assert!(!log_line::plain(&cleaned).contains(is_unsafe), "{cleaned:?}");
    }
    digest_log(input);
    read_log(input);
}

/// Takes the log in four pieces, a minute apart, and judges the job's health after each.
fn digest_log(input: &[u8]) {
    let mut gatherer = Gatherer::default();
    let mut now = Timestamp::UNIX_EPOCH;
    let job = Job {
        state: JobState::Running,
        started: Some(now),
        time_limit: Limit::Of(10 * MINUTE),
        ..Job::unknown(JobId::whole(1))
    };
    for piece in input.chunks(input.len() / 4 + 1) {
        now += MINUTE;
        let bytes = &piece[..lines::whole(piece)];
        gatherer.absorb(Piece { bytes, offset: 0, quota: 10 }, now, &[]);
        let digest = gatherer.digest();
        let signs = Signs {
            job: &job,
            digests: &[&digest],
            commanded: None,
            read_at: now,
            memory: None,
            usage: None,
            stall_after: Duration::ZERO,
        };
        let health = health::assess(&signs);
        render(&output::health::table(&[(&job, Some(&health))]).0);
        black_box(health.progress.and_then(|progress| progress.left).map(|left| now + left));
        for metric in &health.metrics {
            output::health::sparkline(&metric.values, 9);
        }
    }
    // A digest goes through JSON on its way to the screen.
    serde_json::from_slice::<Digest>(&serde_json::to_vec(&gatherer.digest()).unwrap()).unwrap();
}

fn read_log(input: &[u8]) {
    let (_folder, path) = saved("log", input);
    let middle = input.len() as u64 / 2;
    let search = |backwards| LogPlace::Match { text: "é".into(), from: middle, backwards };
    for place in [
        LogPlace::End,
        LogPlace::From(middle),
        LogPlace::Around(middle),
        search(true),
        search(false),
    ] {
        read::read(&LogRequest { path: path.clone(), place, lines: 3 });
    }
}

/// Reads the input as a configuration, and as a site profile.
pub fn settings(input: &[u8]) {
    let (_folder, path) = saved("settings.toml", input);
    black_box(&Config::load(Some(&path)));
    if let Ok(site) = toml_file::read::<Site>(&path) {
        plan(
            &Work::Sweep,
            &LaunchSettings { commands: vec!["true".into()], ..LaunchSettings::default() },
            &site,
        );
    }
}

fn plan(work: &Work, settings: &LaunchSettings, site: &Site) {
    if let Ok(planned) = planner::plan(work, settings, site, &readings()) {
        graph::of_plan(&planned.plan);
    }
}

/// Reads the input as a sweep's file, and as its table.
pub fn sweep(input: &[u8]) {
    let (_folder, path) = saved("sweep.toml", input);
    black_box(&TableFile::parse(&path, input));
    let request = SweepRequest::from_words(&["--file".into(), path.display().to_string()]).unwrap();
    if let Ok(mut file) = request.read()
        && file.space.fill(&mut file.settings).is_ok()
    {
        plan(&Work::Sweep, &file.settings, &Site::default());
    }
}

pub fn pipeline(input: &[u8]) {
    let (folder, file) = saved("pipeline.toml", input);
    let request = PipelineRequest {
        file,
        selection: Default::default(),
        missing: false,
        settings: LaunchSettings::default(),
    };
    if let Ok(read) = request.read(folder.path()) {
        plan(&Work::Pipeline(read.pipeline), &read.whole, &Site::default());
    }
}

pub fn journal(input: &[u8]) {
    let (folder, _) = saved("attempt-1.jsonl", input);
    if let Ok(run) = journal::read("run", folder.path()) {
        show_run(&run);
    }
}

pub fn show_run(run: &Run) {
    if let Ok(status) = run::status(run, &readings()) {
        output::runs::progress(&status);
        output::runs::skipped(&status);
        render(&output::runs::scaling_table(&run::scaling(&status)));
        graph::of_run(&status);
        for item in status.grid().concat() {
            status.label(item);
        }
    }
}

pub fn recording(input: &[u8]) {
    let (folder, _) = saved("slurmtop-fuzzed.jsonl", input);
    RecordedCluster::open(folder.path());
}
