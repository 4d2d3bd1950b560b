//! The lines here are made up, in the forms that each library prints. `recorded` replays real programs' logs.

mod cases;
mod recorded;

use proptest::prelude::*;

use super::gather::{Gatherer, Piece};
use super::*;
use crate::model::units::Limit;
use crate::testing::{job, seeded};

const START: Timestamp = Timestamp::from_timestamp(1_800_000_000, 0).unwrap();

fn at(seconds: u64) -> Timestamp {
    START + Duration::from_secs(seconds)
}

/// Each piece is written at its time, to stdout or, after a `!`, to stderr. The limit is an hour.
fn health(pieces: &[(u64, &str)], now: u64) -> Health {
    let mut logs: [Option<(Gatherer, u64)>; 2] = [None, None];
    let patterns = [Pattern::try_from(r"frame (?<done>\d+) of (?<total>\d+)".to_owned()).unwrap()];
    for (time, text) in pieces {
        let (stream, text) = text.strip_prefix('!').map_or((0, *text), |text| (1, text));
        let bytes = &text.as_bytes()[..lines::whole(text.as_bytes())];
        let (gatherer, offset) = logs[stream].get_or_insert_default();
        gatherer.absorb(Piece { bytes, offset: *offset, quota: 1000 }, at(*time), &patterns);
        *offset += bytes.len() as u64;
    }
    let digests: Vec<Digest> =
        logs.iter().flatten().map(|(gatherer, _)| gatherer.digest()).collect();
    judge(&digests, now)
}

fn judge(digests: &[Digest], now: u64) -> Health {
    let job = Job {
        started: Some(START),
        elapsed: Some(Duration::from_secs(now)),
        time_limit: Limit::Of(Duration::from_secs(3600)),
        ..job("1", "R")
    };
    let digests: Vec<&Digest> = digests.iter().collect();
    assess(&Signs {
        job: &job,
        digests: &digests,
        commanded: None,
        read_at: at(now),
        memory: None,
        usage: None,
        stall_after: Duration::from_secs(600),
    })
}

fn bar(label: &str, done: u32, total: u32, elapsed: u32, left: u32) -> String {
    let clock = |seconds: u32| format!("{:02}:{:02}", seconds / 60, seconds % 60);
    format!(
        "\r{label}{:3}%|██▌  | {done}/{total} [{}<{},  1.00it/s]",
        100 * done / total,
        clock(elapsed),
        clock(left)
    )
}

/// The percentage and the seconds left, after one look at second 300.
fn progress(log: &str) -> Option<(u32, Option<u64>)> {
    let progress = health(&[(300, log)], 300).progress?;
    Some((
        (progress.fraction * 100.0).round() as u32,
        progress.left.map(|left| left.as_secs_f64().round() as u64),
    ))
}

fn alerts(pieces: &[(u64, &str)], now: u64) -> Vec<AlertKind> {
    health(pieces, now).alerts.iter().map(|alert| alert.alert).collect()
}

#[test]
fn each_kind_of_count_is_read_in_one_look() {
    for (log, expected) in [
        (bar("", 250, 1000, 250, 750), (25, Some(750))),
        (bar("Epoch 3/6: ", 50, 100, 50, 50), (42, Some(350))),
        (format!("epoch 2/4 loss=1.2\n{}", bar("", 50, 100, 50, 50)), (63, Some(150))),
        (format!("max_epochs: 10\n{}, v_num=1]", bar("Epoch 2: ", 50, 100, 50, 50).trim_end_matches(']')), (25, Some(750))),
        (format!("{}\n{}\x1b[A", bar("Epochs: ", 2, 10, 200, 800), bar("", 50, 100, 50, 50)), (25, Some(750))),
        (format!("epoch 3/10\n{}", bar("", 250, 1000, 280, 840)), (25, Some(840))),
        ("Epoch 2/5\n\r100/400 [======>.......] - ETA: 1:00 - loss: 0.31".into(), (25, Some(300))),
        ("Epoch 2/5\n\r\x1b[1m100/400\x1b[0m \x1b[32m━━━━\x1b[0m━━ \x1b[1m1:00\x1b[0m 200ms/step - loss: 0.3".into(), (25, Some(300))),
        ("epoch 3/6 loss=2.31\n".into(), (50, None)),
        ("step 1,200/50,000 | 0.5 s/step\n".into(), (2, Some(24_400))),
        ("Epoch [2/4], Step [50/100], Loss: 0.3\n".into(), (38, None)),
        ("2027-01-15 08:00:00,1 step 100/400\n2027-01-15 08:01:40,1 step 200/400\n".into(), (50, Some(200))),
        (bar("Epoch 11/20: ", 50, 100, 50, 50) + "\rEpoch 11/2", (53, Some(950))),
        ("Progress: 42.0%\n".into(), (42, None)),
        ("frame 3 of 12, step 1/2\n".into(), (25, None)),
        ("step 10/100\nstep 11/10".into(), (10, None)),
        ("epoch 2/50 step 400/600 loss 0.1\nepoch 2/50 step 500/600 loss 0.1\n".into(), (4, None)),
        ("Epoch: [1/2]  [ 50/100]  eta: 0:00:50  loss: 4.2\n".into(), (25, Some(150))),
    ] {
        assert_eq!(progress(&log), Some(expected), "{log:?}");
    }
}

#[test]
fn what_may_not_be_the_whole_job_gives_nothing() {
    for log in [
        bar("Downloading shards: ", 1, 4, 10, 30),
        bar("Validation DataLoader 0: ", 10, 40, 10, 30),
        bar("Epoch 3: ", 10, 40, 10, 30),
        bar("", 40, 40, 10, 0),
        bar("", 39, 40, 39, 1) + &bar("", 1, 40, 1, 39),
        "\rweights:  25%|█▌ | 1.00G/4.00G [00:10<00:30, 100MB/s]".into(),
        "accuracy: 93.1%\nGPU 0: 87% busy\nbest model at epoch 3\ntest step 3/10\n".into(),
    ] {
        assert_eq!(progress(&log), None, "{log:?}");
    }
    assert_eq!(health(&[(3000, &bar("", 10, 40, 10, 30))], 3000).progress, None);
}

#[test]
fn a_side_bar_leaves_the_main_one_standing() {
    let main = bar("", 250, 1000, 250, 750);
    for side in [format!("\n{}\x1b[A", bar("", 9, 10, 9, 1)), bar("Evaluating: ", 9, 10, 9, 1)] {
        assert_eq!(progress(&format!("{main}{side}")), Some((25, Some(750))));
    }
}

#[test]
fn a_count_with_no_rate_gets_one_from_two_looks() {
    let progress = health(&[(100, "step 10/100\n"), (120, "step 20/100\n")], 121).progress.unwrap();
    assert_eq!(progress.left, Some(Duration::from_secs(160)));
}

#[test]
fn a_job_that_cannot_finish_is_told_what_limit_would_do() {
    let [alert] = &health(&[(600, &bar("", 100, 1000, 600, 5400))], 600).alerts[..] else {
        panic!()
    };
    assert_eq!((alert.alert, alert.advice.contains("1:55:00")), (AlertKind::WillTimeOut, true));
}

#[test]
fn a_slow_first_step_a_pause_and_a_close_call_are_no_time_out() {
    let first = |done: u32| bar("", done, 1000, 120 + done, 100_000 / done);
    let steady: String =
        (1..=20).map(|done| bar("", done * 10, 1000, done * 10, 1000 - done * 10)).collect();
    for log in [
        first(1),
        (1..=5).map(first).collect(),
        steady + &bar("", 201, 1000, 500, 70_000),
        bar("", 100, 1000, 340, 3200),
    ] {
        assert_eq!(alerts(&[(500, &log)], 500), [], "{log:?}");
    }
}

#[test]
fn only_a_silence_far_beyond_the_logs_own_rhythm_is_a_stall() {
    let beats = |gap: u64, text| (1..=8).map(|beat| (beat * gap, text)).collect::<Vec<_>>();
    assert_eq!(alerts(&beats(5, "loss=1\n"), 700), [AlertKind::Stalled]);
    assert_eq!(alerts(&beats(5, "loss=1\n"), 600), []);
    assert_eq!(alerts(&beats(200, "loss=1\n"), 3000), []);
    assert_eq!(alerts(&beats(5, "loading modules\n"), 3000), []);
    assert_eq!(
        alerts(&[beats(5, "loss=1\n"), vec![(45, "Saving checkpoint\n")]].concat(), 1000),
        []
    );
    assert_eq!(alerts(&[beats(5, "loss=1\n"), vec![(690, "!still here\n")]].concat(), 700), []);
    let bars = |last: u32| {
        (1..=last).map(|done| bar("", done, 20, done * 2, 40 - done * 2)).collect::<String>()
    };
    assert_eq!(alerts(&[(40, &bars(10))], 700), [AlertKind::Stalled]);
    assert_eq!(alerts(&[(40, &bars(20))], 700), []);
    let held_back_by_srun: String =
        (1..=12).map(|done| bar("", done, 40, done * 60, 2400 - done * 60)).collect();
    assert_eq!(alerts(&[(720, &held_back_by_srun)], 1500), []);
}

#[test]
fn a_loss_that_is_not_a_number_is_told_from_its_look_alikes() {
    for log in [
        "loss=2.1\nloss=nan\n",
        "{'loss': inf, 'lr': 0.1}\n",
        "step 5 | train_loss NaN\n",
        "Loss: -nan, acc: 0\n",
        "Iteration 8/50\tLoss: nan\tRc Loss: nan\tKL Loss: 0.286\n",
        "Epoch 8, Step 25, avg loss so far is nan\n",
        "loss=0.3 val_loss=nan\n",
    ] {
        assert_eq!(alerts(&[(5, log)], 9), [AlertKind::NotANumber], "{log:?}");
    }
    for log in [
        "model=nanogpt loss: nanoseconds\n",
        "loss=info finance: nan_to_num\n",
        "best_loss=inf loss=2\nbest loss: inf\n",
        "val_loss: inf\nloss_scale=inf grad_norm=nan\n",
        "loss=nan\nloss=2.0\n",
        "Iteration 8/50\tLoss: 0.125\tTriplet Loss: nan\n",
    ] {
        assert_eq!(alerts(&[(5, log)], 9), [], "{log:?}");
    }
}

#[test]
fn a_dead_rank_is_told_from_a_caught_exception() {
    let trace = |frame: &str| {
        format!(
            "!Traceback (most recent call last):\n  File \"t.py\", line 3, in {frame}\n    f()\nValueError: no\n"
        )
    };
    let (fatal, caught) = (trace("<module>"), trace("load"));
    let reported = format!("{fatal}srun: error: n1: task 1: Exited with exit code 1\n");
    let by_torch: String = fatal[1..].lines().map(|line| format!("[rank1]: {line}\n")).collect();
    let nccl = "[E ProcessGroupNCCL.cpp:563] Watchdog caught collective operation timeout\n";
    for pieces in [
        &[(5, fatal.as_str())][..],
        &[(5, &reported), (59, "step 9/99\n")],
        &[(59, &by_torch)],
        &[(5, nccl)],
    ] {
        assert_eq!(alerts(pieces, 60), [AlertKind::ErrorInLog], "{pieces:?}");
    }
    assert!(health(&[(5, &reported)], 6).alerts[0].evidence.ends_with("ValueError: no"));
    for pieces in [
        &[(5, caught.as_str())][..],
        &[(58, &fatal)],
        &[(5, &fatal), (9, "!going on\n")],
        &[(5, &fatal), (9, "step 9/99\n")],
        &[(5, "CUDA out of memory; retrying with batch 32\n")],
    ] {
        assert_eq!(alerts(pieces, 60), [], "{pieces:?}");
    }
}

#[test]
fn metrics_keep_their_whole_course_and_settings_give_way_to_them() {
    let settings: String = (0..30).map(|index| format!("option{index}={index}\n")).collect();
    let course: String =
        (0..900).map(|step| format!("step={step} val loss: {} acc=0.5\n", 900 - step)).collect();
    let metrics = health(&[(1, &settings), (2, &course)], 3).metrics;
    let names: Vec<&str> = metrics.iter().map(|metric| metric.name.as_str()).collect();
    assert_eq!(
        (names, metrics[0].value(), metrics[0].values[0]),
        (vec!["val_loss", "acc"], 1.0, 900.0)
    );
    assert!(
        (64..=128).contains(&metrics[0].values.len()) && metrics[0].values.last() < Some(&20.0)
    );
}

#[test]
fn any_name_that_recurs_is_a_metric_and_what_each_rank_prints_once_is_not() {
    let start =
        "GLOBAL_RANK: 0 jobid=7 workers=4 Total params: 17\nGLOBAL_RANK: 1 jobid=7 workers=4\n";
    let work = "step 1 | wobble=0.5 | sacrebleu 11.2 | tps: 6,829\nstep 2 | wobble=0.4 | sacrebleu 12.5 | tps: 6,900\n";
    let metrics = health(&[(1, start), (2, work), (3, "final mAP@0.5: 0.61\n")], 3).metrics;
    let values: Vec<(&str, f64)> =
        metrics.iter().map(|each| (each.name.as_str(), each.value())).collect();
    assert_eq!(values, [("sacrebleu", 12.5), ("tps", 6900.0), ("mAP@0.5", 0.61), ("wobble", 0.4)]);
}

#[test]
fn values_of_one_name_are_told_apart_by_the_words_around_them() {
    for (log, expected) in [
        ("Loss: 3\tRc Loss: 2\tKL Loss: 1\n", "Loss=3 Rc_Loss=2 KL_Loss=1"),
        ("Task Loss: 7.1 || KD Loss: 0.3|| Lr: 0.1\n", "Task_Loss=7.1 KD_Loss=0.3"),
        (
            "Train Loss: 1, Acc: 80.5%\nVal Loss: 2, Acc: 70.5%\n",
            "Loss=1 val_Loss=2 Acc=80.5 val_Acc=70.5",
        ),
        (
            "[train] loss 1.5 acc 0.5 [test] loss 2.5 acc 0.4\n",
            "loss=1.5 test_loss=2.5 acc=0.5 test_acc=0.4",
        ),
        (
            "Loss: 0.2\nTest set: Average loss: 0.04, Accuracy: 98.1\n",
            "Loss=0.2 test_loss=0.04 Accuracy=98.1",
        ),
        ("Epoch 7, val mse is 0.143, test mse is 0.25.\n", "val_mse=0.143 test_mse=0.25"),
        ("val loss: 0.3, loss: 0.2\n", "loss=0.2 val_loss=0.3"),
        ("  (0): Linear(in_features=9, bias=1)\n  (1): Linear(in_features=4, bias=0)\n", ""),
        ("\rtrain: 28%|# | 28/100 [00:28<00:32]\rtrain: 29%|# | 29/100 [00:29<00:31]", ""),
    ] {
        let metrics = health(&[(1, log)], 2).metrics;
        let found: Vec<String> =
            metrics.iter().map(|each| format!("{}={}", each.name, each.latest)).collect();
        assert_eq!(found.join(" "), expected);
    }
}

#[test]
fn a_metric_is_found_by_the_name_that_a_user_gives_it() {
    let health = health(&[(1, "Train Loss: 1\nVal Loss: 2, Val Acc: 3\n")], 2);
    for (name, value) in
        [("loss", 1.0), ("train_loss", 1.0), ("Val Loss", 2.0), ("val_acc", 3.0), ("acc", 3.0)]
    {
        assert_eq!(health.metric(name).map(Metric::value), Some(value), "{name}");
    }
    assert_eq!(health.metric("train_acc"), None);
}

#[test]
fn an_unlabelled_validation_does_not_set_the_pace() {
    let whole = |total: u32| bar("", 0, total, 0, total) + &bar("", total, total, total, 0) + "\n";
    let (training, check) = (whole(30), bar("", 4, 8, 4, 4));
    // Held back by `srun`, it comes after the number of the next epoch.
    let late = format!("Epoch 1/20\n{training}Epoch 2/20\n{check}");
    assert_eq!(progress(&late), Some((5, Some(570))));
    let apart = |epoch: &str, bars: String| {
        let progress = health(&[(1, epoch), (2, &format!("!{bars}"))], 3).progress.unwrap();
        ((100.0 * progress.fraction).round(), progress.left.map(|left| left.as_secs_f64().round()))
    };
    assert_eq!(apart("Epoch 1/20\n", format!("{training}{check}")).1, None);
    let second = format!("{training}{}{training}{check}", whole(8));
    assert_eq!(apart("Epoch 2/20\n", second), (10.0, Some(540.0)));
}

#[test]
fn a_job_that_diverged_ranks_last_by_any_metric() {
    let jobs = [
        "{'loss': '0.1', 'eval_acc': '0.9'}\n{'loss': '0', 'grad_norm': 'nan'}\n{'train_loss': '0.05'}\n",
        "{'loss': '0.7', 'grad_norm': 'inf', 'eval_acc': '0.5'}\n",
        "starting\n",
    ]
    .map(|log| health(&[(1, log)], 2));
    for name in ["loss", "eval_acc"] {
        let mut order = [0, 1, 2];
        order.sort_by_key(|&index| MetricOrder::new(name, None).key(Some(&jobs[index])));
        assert_eq!(order, [1, 2, 0], "{name}");
    }
}

#[test]
fn a_time_out_is_sized_by_how_far_the_job_came() {
    let needed = |fraction, left: Option<u64>| {
        let progress = Progress { fraction, left: left.map(Duration::from_secs), least_left: None };
        progress.whole_time(Duration::from_secs(220)).map(|time| time.as_secs_f64().round())
    };
    assert_eq!(needed(0.22, None), Some(1000.0));
    // It had resumed from a checkpoint, or else it is stuck at its end.
    assert_eq!(needed(0.8, Some(600)), Some(820.0));
    assert_eq!(needed(1.0, Some(0)), None);
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_mixture_gives_a_fraction_or_nothing(pieces in prop::collection::vec(prop_oneof![
        prop::sample::select(&["epoch ", "step ", "/", "0", "9", "1e99", "%", "|", "\r", "\n", " [", "<", ":", "loss=", "nan", "5%|| ", "é"][..]).prop_map(String::from),
        ".{0,3}",
    ], 0..60)) {
        let progress = health(&[(1, &pieces.concat())], 9).progress;
        prop_assert!(progress.is_none_or(|progress| (0.0..=1.0).contains(&progress.fraction)));
    }
}

#[test]
fn an_absurd_count_of_rounds_gives_a_finish_that_is_still_a_date() {
    let log = "seed 1/99999999999\n 25%|██  | 250/1000 [04:10<12:30,  1.00it/s]\n";
    let left = health(&[(250, log)], 250).progress.unwrap().left.unwrap();
    assert!(START.checked_add_signed(chrono::TimeDelta::from_std(left).unwrap()).is_some());
}
