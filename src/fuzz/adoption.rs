//! What Slurm keeps of a job that slurmtop did not launch.

use std::hint::black_box;

use serde_json::Value;

use super::seeds::{self, written};
use crate::insight::health::totals;
use crate::scheduler::slurm::directives::submit_line::{self, Clues, SbatchOption};
use crate::scheduler::slurm::{job_request, jobstats, log_path};

/// The id of the job in the seeds' records.
const JOB: u32 = 7;

pub fn records(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let clues = Clues {
        values: &[SbatchOption::new("job-name", "my job")],
        is_script: &|path| path.ends_with(".sh"),
        bears_out: &|option| Some(option.word().len() % 3 > 0),
    };
    black_box(submit_line::read(text, &clues));
    black_box(submit_line::read_command(text, &clues));
    black_box(submit_line::wrapped_in(text));
    black_box(submit_line::with_last_directives(input, "#SBATCH --hold\n"));
    black_box(log_path::time_in_submit_line(text));
    black_box(job_request::read(text, JOB));
    black_box(job_request::stored_script(input));
    black_box(totals::in_command(text, false));
    // Changed bytes would not pass the checksum, so the input also stands for the JSON within.
    for comment in [Some(text.to_owned()), jobstats::pack(input)].into_iter().flatten() {
        black_box(jobstats::summary(&comment, 2));
        black_box(jobstats::redacted(&comment));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let as_record = |frame: &Value| {
        let id = format!("JobId={}", frame["argument"].as_str()?);
        Some(frame["stdout"].as_str()?.replace(&id, &format!("JobId={JOB}")).into_bytes())
    };
    let frames = seeds::frames();
    let requests = frames.iter().filter(|frame| frame["query"] == "request");
    let mut seeds: Vec<_> = requests.filter_map(as_record).collect();
    seeds.extend(written(&[
        "sbatch -J my job --comment two words -Hc2 --gres=gpu:2 job.sh -t 5 --epochs 30",
        "sbatch --time=1:00 --wrap python fit.py --max_steps=500 -n 4",
        "Batch Script for 7\n----------\n#!/bin/sh\n#SBATCH -N2\n#SBATCH hetjob\ntrue\n",
        r#"{"nodes":{"n":{"gpu_utilization":{"0":5,"1":9},"gpu_used_memory":{"0":1}}},"total_time":9}"#,
    ]));
    seeds
}
