//! Progress, metrics and each alert with its healthy twins. The bars are those of real tqdm.

use serde_json::{Value, json};

use super::lab::Lab;
use crate::support::pty::{ENTER, Terminal};
use crate::support::{eventually, named, texts, until};

const PRELUDE: &str = "import logging, os, sys, time
from tqdm import tqdm, trange
def hold():
    open(os.environ['SLURM_JOB_NAME'] + '.ready', 'w').close()
    time.sleep(600)
";

impl Lab {
    /// Starts a Python program as a step, and returns its job's id. It calls `hold()` once it has made its point.
    fn python(&self, name: &str, options: &str, program: &str) -> String {
        self.home.write(&format!("{name}.py"), format!("{PRELUDE}{program}"));
        self.submit_as(
            "alice",
            name,
            options,
            &format!("srun --unbuffered /usr/bin/python3 -u {name}.py"),
        )
    }

    fn ready(&self, names: &[&str]) {
        for name in names {
            until(name, || self.home.path(&format!("{name}.ready")).exists());
        }
    }

    /// The jobs, at the first look that shows `alert` for the one called `name`.
    fn alerted(&self, ids: &[String], name: &str, alert: &str) -> Value {
        eventually(|| {
            let jobs = self.run(&["jobs", "--progress", "--json", "-j", &ids.join(",")]).json();
            if named(&jobs["jobs"], name)["alerts"] == json!([alert]) {
                Ok(jobs["jobs"].clone())
            } else {
                Err(format!("{alert} in {jobs}"))
            }
        })
    }
}

#[track_caller]
fn healthy(jobs: &Value, names: &[&str]) {
    for job in names.iter().map(|name| named(jobs, name)) {
        assert_eq!((&job["state"], &job["alerts"]), (&json!("RUNNING"), &json!([])), "{job}");
    }
}

fn detail<'a>(jobs: &'a Value, name: &str, key: &str) -> &'a str {
    named(jobs, name)["alert_details"][0][key].as_str().unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_cannot_finish_is_told_from_one_with_a_slow_first_step() {
    let lab = Lab::shared();
    let steps = |bar: &str, pause: &str| {
        format!("for i in {bar}:\n    if i == 10: hold()\n    time.sleep({pause})\n")
    };
    lab.home.write("late.py", format!("{PRELUDE}for i in trange(100_000): time.sleep(0.2)"));
    let ids = [
        // Without --unbuffered, the bar reaches the log in pieces that end anywhere.
        lab.submit_as("alice", "late", "", "srun /usr/bin/python3 late.py"),
        lab.python("slow_start", "", &steps("trange(200, mininterval=0)", "0.2 if i else 6")),
        lab.python("fetching", "", &steps("trange(100_000, desc='Downloading shards')", "0.2")),
        lab.python("epochs", "", &steps("trange(20, desc='Epoch 3/4', mininterval=0)", "0.2")),
    ];
    lab.ready(&["slow_start", "fetching", "epochs"]);
    let jobs = lab.alerted(&ids, "late", "will_time_out");
    healthy(&jobs, &["slow_start", "fetching", "epochs"]);
    assert!(detail(&jobs, "late", "advice").starts_with("A limit of "));
    assert!(named(&jobs, "late")["progress"]["seconds_left"].as_u64().unwrap() > 15_000);
    assert_eq!(named(&jobs, "fetching")["progress"], Value::Null);
    // The bar's last state may not have reached the file yet.
    let percent = named(&jobs, "epochs")["progress"]["percent"].as_f64().unwrap();
    assert!((61.0..=62.5).contains(&percent), "{percent}");
    lab.run(&["jobs", "--progress", "-j", &ids[0]]).exits(0).prints("its limit leaves");
}

#[test]
#[ignore = "needs the lab"]
fn a_stall_is_told_from_a_quiet_job_and_from_a_checkpoint() {
    let lab = Lab::shared();
    let work = "logging.basicConfig(format='%(asctime)s %(message)s')
for i in range(1, 8):\n    time.sleep(1)\n    logging.warning(f'step {i}/60')\n";
    let mut ids = vec![
        lab.python("quiet", "", "print('starting')\nhold()"),
        lab.python("saving", "", &format!("{work}print('Saving checkpoint')\nhold()")),
        lab.python("finished", "", &format!("{}hold()", work.replace("/60", "/7"))),
    ];
    // The twins have then been silent for longer than the stuck job, but not three times as long.
    let turn = "while not all(os.path.exists(f'{n}.ready') for n in ('quiet', 'saving', 'finished')): time.sleep(0.1)\n";
    ids.push(lab.python("stuck", "", &format!("{turn}{work}hold()")));
    lab.home.write(".config/slurmtop/config.toml", "progress.stall_after = '20s'");
    lab.ready(&["stuck"]);
    let jobs = lab.alerted(&ids, "stuck", "stalled");
    healthy(&jobs, &["quiet", "saving", "finished"]);
    assert!(detail(&jobs, "stuck", "evidence").contains("silent for"));
}

#[test]
#[ignore = "needs the lab"]
fn a_loss_that_is_not_a_number_shows_in_the_dashboard_with_its_course() {
    let lab = Lab::shared();
    let train = |last: &str| {
        format!(
            "with tqdm(total=100) as bar:\n    for loss in [9, 7.5, 4, 3, 2.5, {last}]:\n        bar.set_postfix(loss=loss, model='nanogpt')\n    hold()"
        )
    };
    let ids = [
        lab.python("diverged", "", &train("float('nan')")),
        lab.python("sound", "", &train("2.25")),
        lab.python("binary", "", "sys.stdout.buffer.write(bytes(range(256)) * 40_000)\nhold()"),
        lab.python("endless", "", "print('loss ' * 4_000_000, end='')\nhold()"),
    ];
    lab.ready(&["diverged", "sound", "binary", "endless"]);
    let jobs = lab.alerted(&ids, "diverged", "not_a_number");
    healthy(&jobs, &["sound", "binary", "endless"]);
    assert_eq!(named(&jobs, "sound")["metrics"], json!({"loss": 2.25}));

    let mut terminal = Terminal::open(&lab.slurmtop(&["-j", &ids[0]]));
    terminal.wait_for_line(&["diverged", "! loss is NaN"]);
    terminal.press(ENTER);
    terminal.wait_for("The latest loss is nan, after 2.5.");
    terminal.press("c");
    terminal.wait_for_line(&["earlier", "latest"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_dead_rank_is_told_from_a_caught_exception() {
    let lab = Lab::shared();
    let fail = "def load(): raise ValueError('bad shard')\n";
    let caught = "def read():\n    try: load()\n    except ValueError: logging.exception('skipped')\nread()\nhold()";
    let dead = "if os.environ['SLURM_PROCID'] == '1': load()\nhold()";
    let mut ids = vec![lab.python("caught", "", &format!("{fail}{caught}"))];
    lab.ready(&["caught"]);
    ids.push(lab.python("dead", "--ntasks=2", &format!("{fail}{dead}")));
    for (name, signal) in [("killed", 9), ("segfaulted", 11)] {
        let program = dead.replace("load()", &format!("os.kill(os.getpid(), {signal})"));
        ids.push(lab.python(name, "--ntasks=2", &program));
    }
    for (name, words) in [("killed", "task 1: Killed"), ("segfaulted", "Segmentation fault")] {
        assert!(detail(&lab.alerted(&ids, name, "error_in_log"), name, "evidence").contains(words));
    }
    let jobs = lab.alerted(&ids, "dead", "error_in_log");
    healthy(&jobs, &["caught"]);
    assert!(detail(&jobs, "dead", "evidence").ends_with("ValueError: bad shard"));
}

#[test]
#[ignore = "needs the lab"]
fn memory_is_that_of_all_tasks_against_the_allocation() {
    let lab = Lab::shared();
    let program = "block = b'x' * (85 << 20)\nhold()";
    let ids = [
        lab.python("roomy", "--ntasks=2 --nodes=1 --mem=400M", program),
        lab.python("full", "--ntasks=2 --nodes=1 --mem=218M", program),
    ];
    lab.ready(&["roomy", "full"]);
    let jobs = lab.alerted(&ids, "full", "near_memory_limit");
    healthy(&jobs, &["roomy"]);
    assert!(detail(&jobs, "full", "advice").contains("--mem"));
}

#[test]
#[ignore = "needs the lab"]
fn a_run_is_ranked_by_a_metric_and_its_failures_are_grouped_and_retried_by_cause() {
    let lab = Lab::shared();
    lab.home.write(
        "train.sh",
        "echo $1-$2 >>ran; echo loss=$1.$2
[ -e mended ] && exit 0
[ $2 = 512 ] && { echo 'RuntimeError: CUDA out of memory. Tried to allocate 2 GiB' >&2; exit 1; }
[ $1 != 3 ] || exit 7",
    );
    let line = "sweep -p gpu_p13 --time 5 --param lr=2,1,3 --param batch=64,512 'sh train.sh {lr} {batch}'";
    let (run, _) = lab.launch(line, 0);
    let causes = "3 CUDA out of memory (all with batch=512";
    lab.run(&["--run", &run, "--until-empty"]).exits(1).prints(causes).prints("1 exit code 7");
    let why = lab.run(&["why", &run, "--json"]).json();
    assert_eq!(texts(&why["failures"], "cause"), ["cuda_out_of_memory", "exit_7"]);
    let ranked = lab.run(&["runs", &run, "--metric", "loss"]).exits(0).prints(causes).stdout;
    let places = ["1.512", "1.64", "2.512", "2.64", "3.512", "3.64"].map(|loss| ranked.find(loss));
    assert!(places.is_sorted() && places[0].is_some(), "{ranked}");

    let mut terminal = Terminal::open(&lab.slurmtop(&[]));
    terminal.press("4");
    terminal.wait_for(causes);
    terminal.press(ENTER);
    terminal.wait_for("CD 1.64");

    lab.home.write("mended", "");
    lab.run(&["retry", &run, "--cause", "oom"]).exits(2).says("cuda_out_of_memory, exit_7");
    lab.run(&["retry", &run, "--cause", "exit_7"]).exits(0);
    lab.run(&["--run", &run, "--until-empty"]).exits(1);
    assert_eq!(lab.lines("ran"), ["1-512", "1-64", "2-512", "2-64", "3-512", "3-64", "3-64"]);
}

#[test]
#[ignore = "needs the lab"]
fn live_use_takes_a_real_step_and_only_once_its_page_is_open() {
    let lab = Lab::shared();
    let id = lab.python("busy", "-p gpu_p13 --gres=gpu:1", "hold()");
    lab.ready(&["busy"]);
    // The lab has no device, so this step fails as it would with no driver.
    lab.home
        .stand_in("nvidia-smi", "echo \"no driver in step $SLURM_JOB_ID.$SLURM_STEP_ID\"; exit 9");
    let mut terminal = Terminal::open(&lab.slurmtop(&["-j", &id]));
    terminal.wait_for_line(&["busy", "v100-"]);
    terminal.press("t");
    terminal.wait_for("OF ITS MEMORY");
    terminal.wait_for_line(&["batch", "%"]);
    if lab.is_at_least("22.05") {
        // Step 0 is the job's own, so none was taken before.
        terminal.wait_for(&format!("no driver in step {id}.1"));
    } else {
        // These releases let no two steps share a GPU.
        terminal.wait_for("Requested nodes are busy");
    }
}
