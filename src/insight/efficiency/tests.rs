//! Made-up jobs, with the shares and the suggestion that each should get.

use super::*;
use crate::model::cluster::Metering;
use crate::model::detail::{Detail, GpuSummary};
use crate::model::job::Resources;
use crate::model::units::{HOUR, Limit, MINUTE};
use crate::model::usage::GpuLoad;
use crate::testing::{at, job};

/// Had 2 nodes, 16 CPUs, 4 GPUs, 64G and 10 h, and ran 2 tasks for 2 h.
fn ran(state: &str, usage: Usage) -> Job {
    Job {
        started: Some(at(90)),
        elapsed: Some(2 * HOUR),
        time_limit: Limit::Of(10 * HOUR),
        resources: Resources {
            nodes: Some(2),
            cpus: Some(16),
            gpus: Some(4),
            gpu_type: None,
            memory: Some(Bytes(64 << 30)),
        },
        usage: Some(Box::new(Usage { tasks: Some(2), ..usage })),
        ..job("1", state)
    }
}

/// CPU time in hours, and the fullest node's memory in gibibytes.
fn used(hours: u32, memory: u64) -> Usage {
    Usage {
        cpu_time: Some(hours * HOUR),
        peak_node_memory: Some(Bytes(memory << 30)),
        ..Usage::default()
    }
}

fn options(job: &Job) -> String {
    of(job).suggestion.options()
}

#[test]
fn an_oversized_request_is_measured_and_trimmed() {
    let job = ran("CD", used(8, 8));
    let efficiency = of(&job);
    assert_eq!(
        (efficiency.cpu, efficiency.memory, efficiency.time),
        (Some(0.25), Some(0.25), Some(0.2))
    );
    assert_eq!((efficiency.wait, efficiency.gpu_hours), (Some(Duration::from_secs(90)), Some(8.0)));
    // On 6 CPUs, its 8 hours of work can add 80 minutes.
    assert_eq!(options(&job), "--time 5h --mem 10G --cpus-per-task 3");
}

#[test]
fn fewer_cpus_come_with_the_memory_that_the_job_had() {
    assert_eq!(options(&ran("CD", used(8, 20))), "--time 5h --mem 32G --cpus-per-task 3");
}

#[test]
fn cpus_are_not_cut_if_the_job_might_then_run_out_of_time() {
    assert_eq!(options(&Job { time_limit: Limit::Of(3 * HOUR), ..ran("CD", used(8, 20)) }), "");
}

#[test]
fn one_busy_task_keeps_its_cpus() {
    let job = ran("CD", Usage { busiest_task: Some(4.0), ..used(8, 20) });
    assert_eq!(
        of(&job).suggestion,
        Suggestion { no_gpus: false, time: Some(150 * MINUTE), cpus: None, memory: None }
    );
}

#[test]
fn nodes_that_ran_no_step_may_have_been_busy() {
    let mut job = ran("CD", used(1, 1));
    job.usage.get_or_insert_default().tasks = None;
    assert_eq!((of(&job).suggestion.cpus, of(&job).suggestion.memory), (None, None));
}

#[test]
fn what_was_not_measured_or_cannot_be_true_is_unknown_and_gets_no_advice() {
    for usage in [Usage::default(), used(1481, 1481)] {
        let efficiency = of(&ran("CD", usage));
        assert_eq!((efficiency.cpu, efficiency.cpu_time, efficiency.memory), (None, None, None));
        assert_eq!((efficiency.suggestion.cpus, efficiency.suggestion.memory), (None, None));
    }
}

#[test]
fn a_job_that_ran_out_is_told_to_double_and_a_crash_is_told_nothing() {
    assert_eq!(
        options(&Job { elapsed: Some(10 * HOUR), ..ran("TO", Usage::default()) }),
        "--time 20h"
    );
    assert_eq!(options(&ran("OOM", Usage::default())), "--mem 64G");
    assert_eq!(options(&ran("F", Usage::default())), "");
}

#[test]
fn a_job_that_was_stopped_before_its_limit_is_not_told_to_raise_it() {
    assert_eq!(options(&ran("TO", Usage::default())), "");
}

#[test]
fn the_time_for_a_requeued_job_is_that_of_all_its_runs() {
    let mut job = Job { elapsed: Some(MINUTE), ..ran("CD", Usage::default()) };
    job.detail.get_or_insert_default().earlier_records = vec![ran("PR", Usage::default())];
    assert_eq!(of(&job).suggestion.time, Some(155 * MINUTE));
}

const METERING: Metering =
    Metering { counts_each_gpu: true, samples_often: true, uses_cgroups: false };

/// A job on whole cards, with these peaks from Slurm. The memory is in gibibytes.
fn on_gpus(percent: u32, memory: u64) -> Job {
    let gpu_peak = GpuLoad { percent: Some(percent), memory: Some(Bytes(memory << 30)) };
    let mut job = ran("CD", Usage { gpu_peak, metering: Some(METERING), ..used(8, 8) });
    job.resources.gpu_type = Some("a100".into());
    job
}

fn usage_of(job: &mut Job) -> &mut Usage {
    job.usage.as_mut().unwrap()
}

fn summarised(mut job: Job, span: Duration, mean: f64) -> Job {
    let peak_memory = Some(Bytes(2 << 30));
    usage_of(&mut job).gpu_summary = Some(GpuSummary { span, mean: Some(mean), peak_memory });
    job
}

#[test]
fn a_peak_shows_use_and_is_no_efficiency() {
    let expected =
        GpuEfficiency { was_used: Some(true), mean: None, peak_memory: Some(Bytes(30 << 30)) };
    assert_eq!(gpus_of(&on_gpus(400, 30)), expected);
}

#[test]
fn only_a_job_that_completed_without_its_gpus_is_offered_none() {
    let failed = Job { state: crate::model::state::JobState::Failed, ..on_gpus(0, 0) };
    assert!(gpus_of(&failed).was_never_used());
    assert!(options(&on_gpus(0, 0)).ends_with("--gpus 0"));
    assert!(!options(&failed).contains("--gpus") && !options(&on_gpus(1, 1)).contains("--gpus"));
}

#[test]
fn a_zero_that_may_be_false_is_unknown() {
    let doubts: [fn(&mut Job); 8] = [
        |job| job.resources.gpu_type = Some("a100_1g.10gb".into()),
        |job| job.resources.gpu_type = None,
        |job| job.elapsed = Some(MINUTE),
        |job| usage_of(job).metering = None,
        |job| usage_of(job).metering = Some(Metering { counts_each_gpu: false, ..METERING }),
        |job| usage_of(job).cpu_time = Some(MINUTE),
        |job| usage_of(job).tasks = Some(1),
        |job| usage_of(job).gpu_peak = GpuLoad::default(),
    ];
    for (index, doubt) in doubts.into_iter().enumerate() {
        let mut job = on_gpus(0, 0);
        doubt(&mut job);
        assert_eq!(gpus_of(&job), GpuEfficiency::default(), "case {index}");
    }
    assert_eq!(gpus_of(&on_gpus(0, 5)).was_used, None);
}

#[test]
fn jobstats_overrules_slurms_zero_but_only_for_the_run_that_it_covers() {
    let seen = gpus_of(&summarised(on_gpus(0, 0), 2 * HOUR, 0.5));
    assert_eq!((seen.was_used, seen.mean), (Some(true), Some(0.5)));
    assert_eq!(gpus_of(&summarised(on_gpus(90, 1), HOUR, 0.5)).mean, None);
}

#[test]
fn the_mean_of_a_requeued_job_takes_all_its_runs() {
    let after = |earlier: Job| {
        let detail = Detail { earlier_records: vec![earlier], ..Detail::default() };
        let last = summarised(on_gpus(0, 0), 2 * HOUR, 0.0);
        gpus_of(&Job { detail: Some(Box::new(detail)), ..last })
    };
    let long = Job { elapsed: Some(6 * HOUR), ..on_gpus(90, 1) };
    assert_eq!(after(summarised(long.clone(), 6 * HOUR, 1.0)).mean, Some(0.75));
    assert_eq!((after(long.clone()).mean, after(long).was_used), (None, Some(true)));
}
