//! Where fuzzing starts: the project's recordings and examples, and a few lines written here.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::replies::{NONCE, QUERIES};

/// Of a long reply, the first rows are enough.
const LINES: usize = 6;

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Reads the files at any depth whose names end so, and sorts their contents.
pub fn files_in(folder: &str, ending: &str) -> Vec<Vec<u8>> {
    let mut unseen = vec![in_project(folder)];
    let mut files = Vec::new();
    while let Some(path) = unseen.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            unseen.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.to_string_lossy().ends_with(ending)
            && let Ok(bytes) = fs::read(path)
        {
            files.push(bytes);
        }
    }
    files.sort();
    files
}

/// The replies in the demo, and in the recording of a queue.
pub fn frames() -> Vec<Value> {
    let mut text = String::new();
    MultiGzDecoder::new(&files_in("assets/demo", ".gz")[0][..]).read_to_string(&mut text).unwrap();
    text += &String::from_utf8(files_in("fixtures/queue", ".jsonl").concat()).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn replies() -> Vec<Vec<u8>> {
    let frames = frames();
    let mut seeds = Vec::new();
    for (choice, query) in (0_u8..).zip(&*QUERIES) {
        let is_kind = |frame: &&Value| frame["query"] == query.kind().replace("outcomes", "record");
        for frame in frames.iter().rev().filter(is_kind).take(3) {
            let token = frame["token"].as_str().unwrap();
            let stdout = frame["stdout"].as_str().unwrap_or_default();
            let stdout = if token.starts_with('~') {
                stdout.replace(token, &format!("~{NONCE}"))
            } else {
                stdout.into()
            };
            let lines: Vec<&str> =
                stdout.split_inclusive('\n').skip(usize::from(frame["headed"] == true)).collect();
            let length = if query.kind() == "settings" { usize::MAX } else { LINES };
            seeds.extend(
                lines
                    .chunks(length)
                    .take(5)
                    .map(|rows| [&[choice], rows.concat().as_bytes()].concat()),
            );
        }
    }
    seeds
}

pub fn logs() -> Vec<Vec<u8>> {
    written(&[
        "epoch 3/6\n\r 41%|████  | 2051/5004 [12:10<17:31,  2.81it/s, loss=2.31]\
         \r 42%|██| 2101/5004 [12:30<17:01,  2.9s/it, loss=nan]\x1b[A",
        "Epoch 1/10\n 12/500 [=>....] - ETA: 1:02 - loss: 0.5 - val_loss: inf\n\
         step 1200/50000 lr=1e-4\n35% done\nmax_epochs: 9\n",
        "Traceback (most recent call last):\n  File \"t.py\", line 1, in <module>\n\
         RuntimeError: CUDA out of memory\nsrun: error: n1: task 0: Exited with exit code 1\n",
        "\x1b[31mred\x1b[0m\ta\x08b\x1b]0;title\x07é\r\n",
    ])
}

pub fn written(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

pub fn submissions() -> Vec<Vec<u8>> {
    written(&[
        "Welcome\n123;north\n",
        "sbatch: error: QOSMaxSubmitJobPerUserLimit\n\
         sbatch: error: Batch job submission failed: Job violates accounting/QOS policy\n",
        "12_1-4: Job has already finished\n\
         scancel: error: Kill job error on job id 13: Access/permission denied\n",
        "OAR_JOB_ID=41\n",
        concat!(
            r#"{"41":{"state":"Running","exit_code":256,"startTime":100,"stopTime":0,"#,
            r#""submissionTime":90,"name":"w"}}"#
        ),
        "JobId=7 JobName=x\n     Nodes=octo[1-2] CPU_IDs=0-3,8 Mem=4000 GRES=gpu:v100:2(IDX:0-1)\n",
    ])
}

pub fn values() -> Vec<Vec<u8>> {
    written(&[
        "81_[1-9:2,20%3]",
        "81+1",
        "r[1-2]n[08-10],x",
        "ib&(a|b)",
        "2h30m",
        "1-12:00:00",
        "1.5GiB",
        "lr=1,2..5",
        "USR1@5m",
        "72(x2),36",
    ])
}

pub fn arguments() -> Vec<Vec<u8>> {
    written(&[
        "--name a* --until-empty --interval 5 -j 1_2 -w n[1-2] -t R",
        "history --since 2026-03-01T10:00",
        "logs 12 --lines 30",
        "sweep --gpus 1,2 --mem 4G --time 2h --param a=1,2 --after 7 true",
        "dask start --cores 2 --memory 2GB",
        "--gpus 4 --nodes 2 --constraint a|b",
    ])
}

pub fn scripts() -> Vec<Vec<u8>> {
    written(&[
        "#!/bin/sh\n#SBATCH -N2 --gres=gpu:v100:4 -J \"a b\" # note\n\
         #SBATCH --gpus-per-task=1 -n 8 -t 1:00\ntrue\n",
        "sbatch -o out/%x.%4a-%j.%N --error='e %%.txt' job.sh",
        "cd x && echo `echo \\$A; srun -J é torchrun t.py` $(mpirun a)",
        "python t.py --lr {lr} \"{lr}\" '${lr}' | tee x",
        "-l /nodes=1/core=2,walltime=1:00 -q besteffort",
    ])
}

pub fn settings() -> Vec<Vec<u8>> {
    [
        files_in("assets/config.toml", ""),
        files_in("assets/sites", ""),
        files_in("tests/bad-config", ""),
    ]
    .concat()
}

pub fn sweeps() -> Vec<Vec<u8>> {
    let tables = written(&["lr,name\n0.1,\"a, b\"\n", "\u{feff}lr;n\r\n0,5;2\r\n", "a\tb\n1\t2\n"]);
    [files_in("assets/sweeps", ".toml"), tables].concat()
}

pub fn pipelines() -> Vec<Vec<u8>> {
    let linked = "[defaults]\ngpus = 1\npartition = 'gpu_p2'\n\
        [[node]]\nname = 'a'\ncommand = 'a {x}'\nparams = { x = [1, 2] }\noutputs = 'f'\n\
        [[node]]\nname = 'b'\ncommand = 'b'\ninputs = 'f'\ntime = '1h'\nmem = '2G'\ncpus = 2\n";
    [files_in("assets/pipeline", ".toml"), files_in("tests/bad-pipelines", ""), written(&[linked])]
        .concat()
}

pub fn journals() -> Vec<Vec<u8>> {
    files_in("fixtures/journal-1", "attempt-1.jsonl")
}

pub fn recordings() -> Vec<Vec<u8>> {
    files_in("fixtures/format-1", ".jsonl")
}
