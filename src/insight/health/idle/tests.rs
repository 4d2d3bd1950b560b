//! Made-up jobs, played look by look.

use super::*;
use crate::model::detail::Detail;
use crate::model::job::Resources;
use crate::model::node::{Gpus, NodeState, Partition};
use crate::model::units::{Limit, MINUTE};
use crate::model::usage::StepUse;
use crate::testing::job;

const METERING: Metering =
    Metering { counts_each_gpu: true, samples_often: true, uses_cgroups: false };

/// A job on the node n1, and the site that it runs at.
struct Scene {
    job: Job,
    metering: Option<Metering>,
    groups: Vec<NodeGroup>,
}

/// It asked for 16 CPUs and 64G, and for this many A100s.
fn holding(gpus: u32) -> Scene {
    let resources = Resources {
        nodes: Some(1),
        cpus: Some(16),
        gpus: Some(gpus),
        gpu_type: Some("a100".into()),
        memory: Some(Bytes(64 << 30)),
    };
    let detail = Some(Box::new(Detail { asked_cpus: Some(16), ..Detail::default() }));
    let job = Job { resources, detail, ..job("1", "R") };
    Scene { job, metering: Some(METERING), groups: Vec::new() }
}

/// A step of one task that has used this many minutes of CPU time.
fn step(name: &str, cpu_minutes: u32) -> StepUse {
    StepUse {
        raw_id: 1,
        step: name.into(),
        tasks: Some(1),
        cpu_time: Some(cpu_minutes * MINUTE),
        memory: Some(Bytes(1 << 30)),
        largest_task: None,
        node_list: "n1".into(),
        most_cpu_time: None,
        gpus: GpuLoad::default(),
        gpu_peak: GpuLoad::default(),
    }
}

/// The batch step, with its GPUs' percentage now and at the peak, and gibibytes held on them.
fn on_gpus(cpu_minutes: u32, now: u32, peak: u32, memory: u64) -> Vec<StepUse> {
    let load = |percent| GpuLoad { percent: Some(percent), memory: Some(Bytes(memory << 30)) };
    vec![StepUse { gpus: load(now), gpu_peak: load(peak), ..step("batch", cpu_minutes) }]
}

/// Looks at these minutes of the job.
fn watch(minutes: &[u32], steps: impl Fn(u32) -> Vec<StepUse>) -> Activity {
    let look =
        |&minute: &u32| Look { at: minute * MINUTE, ran: minute * MINUTE, steps: steps(minute) };
    let mut activity = Activity::new(look(&minutes[0]));
    for minute in &minutes[1..] {
        activity.add(look(minute));
    }
    activity
}

impl Scene {
    fn signs<'a>(&'a self, activity: &'a Activity) -> UseSigns<'a> {
        UseSigns {
            activity,
            metering: self.metering,
            groups: &self.groups,
            idle_after: 20 * MINUTE,
        }
    }

    fn alert(&self, minutes: &[u32], steps: impl Fn(u32) -> Vec<StepUse>) -> Option<AlertKind> {
        alert(&self.job, &self.signs(&watch(minutes, steps))).map(|alert| alert.alert)
    }

    fn shown(&self, steps: Vec<StepUse>) -> (Option<u32>, Option<Bytes>) {
        let live = live_use(&self.job, &self.signs(&watch(&[30], |_| steps.clone())));
        (live.gpu_percent, live.gpu_memory)
    }
}

const AN_HOUR: [u32; 7] = [1, 11, 21, 31, 41, 51, 61];
const GPU_IDLE: Option<AlertKind> = Some(AlertKind::GpuIdle);
const CPUS_IDLE: Option<AlertKind> = Some(AlertKind::CpusIdle);

fn on_the_cpu(minute: u32) -> Vec<StepUse> {
    on_gpus(minute, 0, 0, 0)
}

fn serial(minute: u32) -> Vec<StepUse> {
    vec![step("batch", 0), step("0", minute)]
}

#[test]
fn one_look_shows_a_gpu_that_was_never_used_but_not_during_start_up() {
    assert_eq!(holding(2).alert(&[21], on_the_cpu), GPU_IDLE);
    assert_eq!(holding(2).alert(&[1, 11, 19], on_the_cpu), None);
}

#[test]
fn a_zero_that_may_be_false_is_neither_an_alert_nor_a_figure() {
    let doubts: [fn(&mut Scene); 6] = [
        |scene| scene.job.resources.gpu_type = Some("a100_3g.20gb".into()),
        |scene| scene.job.resources.gpu_type = Some("k80".into()),
        |scene| scene.job.resources.gpu_type = None,
        |scene| scene.job.partition = "mig".into(),
        |scene| scene.metering = None,
        |scene| scene.metering = Some(Metering { counts_each_gpu: false, ..METERING }),
    ];
    for (index, doubt) in doubts.into_iter().enumerate() {
        let mut scene = holding(1);
        doubt(&mut scene);
        assert_eq!(scene.alert(&AN_HOUR, on_the_cpu), None, "case {index}");
        assert_eq!(scene.shown(on_the_cpu(30)), (None, None), "case {index}");
    }
    assert_eq!(holding(1).alert(&AN_HOUR, serial), None);
}

#[test]
fn the_cards_of_a_partition_vouch_for_a_job_that_names_none() {
    let among = |kinds: &[&str]| {
        let mut scene = holding(1);
        scene.job.resources.gpu_type = None;
        let gpus = |kind: &&str| Gpus { kind: Some((*kind).into()), total: 4, used: 1 };
        scene.groups = vec![NodeGroup {
            partition: Partition {
                name: "gpu".into(),
                is_default: true,
                availability: "up".into(),
                time_limit: Limit::Unlimited,
            },
            hosts: "n1".parse().unwrap(),
            nodes: 1,
            state: NodeState::default(),
            cpus_total: 16,
            cpus_used: 16,
            gpus: kinds.iter().map(gpus).collect(),
        }];
        scene.alert(&[21], on_the_cpu)
    };
    assert_eq!([among(&["a100", "v100"]), among(&["a100", "1g.10gb"])], [GPU_IDLE, None]);
}

#[test]
fn the_figure_is_a_mean_over_the_gpus_held_and_never_that_of_the_last_alone() {
    let mut scene = holding(4);
    assert_eq!(scene.shown(on_gpus(30, 100, 100, 8)), (Some(25), Some(Bytes(8 << 30))));
    scene.metering = Some(Metering { counts_each_gpu: false, ..METERING });
    assert_eq!(scene.shown(on_gpus(30, 100, 100, 8)), (None, None));
}

#[test]
fn gpus_that_have_stopped_take_three_looks_and_need_no_known_type() {
    let mut scene = holding(1);
    scene.job.resources.gpu_type = None;
    let forgotten = |_| on_gpus(200, 0, 95, 8);
    assert_eq!(scene.alert(&[300], forgotten), None);
    assert_eq!(scene.alert(&[300, 330], forgotten), None);
    assert_eq!(scene.alert(&[300, 310, 320], forgotten), GPU_IDLE);
}

#[test]
fn a_job_whose_cpus_work_gets_an_hour_to_come_back_to_its_gpus() {
    let resting = |minute| on_gpus(minute, 0, 95, 8);
    assert_eq!(holding(1).alert(&AN_HOUR[..6], resting), None);
    assert_eq!(holding(1).alert(&AN_HOUR, resting), GPU_IDLE);
}

#[test]
fn one_busy_look_or_a_higher_peak_begins_the_count_anew() {
    let burst = |minute| on_gpus(minute, if minute == 31 { 40 } else { 0 }, 95, 8);
    let unseen_burst = |minute| on_gpus(minute, 0, if minute >= 31 { 99 } else { 95 }, 8);
    assert_eq!(holding(1).alert(&AN_HOUR, burst), None);
    assert_eq!(holding(1).alert(&AN_HOUR, unseen_burst), None);
}

#[test]
fn one_cpu_that_keeps_gpus_busy_is_healthy() {
    assert_eq!(holding(4).alert(&AN_HOUR, |minute| on_gpus(minute, 390, 400, 60)), None);
}

#[test]
fn a_job_that_shows_no_work_is_idle_only_where_none_can_be_out_of_sight() {
    let asleep = |_| [on_gpus(0, 0, 0, 0), vec![step("extern", 0)]].concat();
    let mut scene = holding(1);
    assert_eq!(scene.alert(&AN_HOUR, asleep), None);
    assert_eq!(scene.shown(asleep(30)), (None, None));
    scene.metering = Some(Metering { uses_cgroups: true, ..METERING });
    assert_eq!(scene.alert(&AN_HOUR, |_| on_gpus(0, 0, 0, 0)), None);
    assert_eq!(scene.alert(&AN_HOUR[..3], asleep), GPU_IDLE);
}

#[test]
fn gpus_that_say_that_they_are_busy_overrule_slurm() {
    let scene = holding(1);
    let mut activity = watch(&AN_HOUR, on_the_cpu);
    activity.note_busy_gpus();
    assert_eq!(alert(&scene.job, &scene.signs(&activity)), None);
    assert_eq!(live_use(&scene.job, &scene.signs(&activity)).gpu_percent, None);
}

#[test]
fn a_node_without_a_step_may_hold_the_work() {
    for (gpus, steps) in [(2, on_the_cpu as fn(u32) -> _), (0, serial)] {
        let mut scene = holding(gpus);
        scene.job.resources.nodes = Some(2);
        assert_eq!(scene.alert(&AN_HOUR, steps), None);
    }
}

#[test]
fn one_look_says_nothing_of_a_job_whose_earlier_steps_have_ended() {
    let late = |minute| vec![StepUse { step: "3".into(), ..on_the_cpu(minute).remove(0) }];
    for (gpus, expected) in [(1, GPU_IDLE), (0, CPUS_IDLE)] {
        assert_eq!(holding(gpus).alert(&[300], late), None);
        assert_eq!(holding(gpus).alert(&[300, 310, 320], late), expected);
    }
}

#[test]
fn one_busy_cpu_of_many_is_an_alert_after_start_up() {
    assert_eq!(holding(0).alert(&[20], serial), CPUS_IDLE);
    assert_eq!(holding(0).alert(&[1, 11], serial), None);
}

#[test]
fn neither_a_launcher_nor_parallel_work_is_on_one_cpu() {
    for busy in [0, 2, 8] {
        assert_eq!(holding(0).alert(&AN_HOUR, |minute| serial(busy * minute)), None);
    }
}

#[test]
fn ranks_that_have_just_begun_are_not_one_cpu_for_the_whole_job() {
    let ranks = |_| vec![step("batch", 0), StepUse { tasks: Some(16), ..step("0", 32) }];
    assert_eq!(holding(0).alert(&[30], ranks), None);
}

#[test]
fn the_alert_ends_when_the_serial_part_does() {
    let steps = |minute| serial(if minute > 200 { 200 + 8 * (minute - 200) } else { minute });
    assert_eq!(holding(0).alert(&[190, 200], steps), CPUS_IDLE);
    assert_eq!(holding(0).alert(&[190, 200, 210], steps), None);
}

#[test]
fn cpus_that_came_with_a_core_a_node_or_needed_memory_are_not_the_jobs_doing() {
    let mut given = holding(0);
    given.job.detail.as_mut().unwrap().asked_cpus = Some(1);
    assert_eq!(given.alert(&AN_HOUR, serial), None);
    let large = |minute| vec![StepUse { memory: Some(Bytes(50 << 30)), ..step("batch", minute) }];
    assert_eq!(holding(0).alert(&AN_HOUR, large), None);
}
