//! Writes the lines that warn a program of the time limit, and that requeue its job.
//!
//! Slurm signals only the batch script. That sends WINCH, which processes ignore, to the relay
//! around each task, and the relay gives the program its signal.

use std::path::PathBuf;

use crate::launch::bash::quote;
use crate::launch::options::{batch_signal, pre_limit_signal};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::PreLimitSignal;

const RELAY: &str = include_str!("relay.sh");

/// It leaves the script if the program ends before any warning.
const AWAIT_WARNING: &str = r#"[[ -n $slurmtop_warned ]] || { wait "$step"; status=$?; [[ -n $slurmtop_warned ]] || exit "$status"; }"#;

/// What a job does near its time limit.
pub struct TimeLimit {
    signal: PreLimitSignal,
    requeue: Option<u32>,
    /// With the job's id after it, the file that has a line for each limit that the job has reached.
    /// Slurm's count of restarts will not do, since it takes in every other requeue.
    tally: PathBuf,
}

impl TimeLimit {
    /// There is none for a job that asks for no signal.
    pub fn of(settings: &LaunchSettings, tally: PathBuf) -> Option<Self> {
        Some(Self { signal: pre_limit_signal(settings)?, requeue: settings.requeue, tally })
    }

    pub fn signal(&self) -> &'static str {
        self.signal.signal
    }

    /// Writes the words that run a command under the relay.
    pub fn relay(&self) -> String {
        format!("bash -c \"$SLURMTOP_RELAY\" slurmtop-relay {} ", self.signal())
    }

    /// Writes what must come before the set-up, during which the warning may arrive.
    pub fn preamble(&self) -> Vec<String> {
        let mut lines = vec![
            "job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}".to_owned(),
            "slurmtop_job=${job:-$SLURM_JOB_ID} slurmtop_warned=".to_owned(),
            format!("trap 'slurmtop_warned=$SECONDS' {}", batch_signal(self.signal).signal),
        ];
        if let Some(most) = self.requeue {
            let tally = quote(self.tally.as_os_str().as_encoded_bytes());
            lines.push(format!(
                r#"# This file counts the time limits that the job has reached, whoever requeued it.
slurmtop_limits={tally}$slurmtop_job
has_time_left() {{ [[ ! -e $slurmtop_limits ]] || (($(wc -l <"$slurmtop_limits") <= {most})); }}
has_time_left || {{ {}; exit 1; }}"#,
                last_words(most)
            ));
        }
        lines
    }

    pub fn relay_definition() -> String {
        let lines = RELAY.lines().filter(|line| !line.starts_with("# shellcheck"));
        let text = lines.collect::<Vec<_>>().join("\n");
        format!("read -rd '' SLURMTOP_RELAY <<'RELAY' || :\n{text}\nRELAY\nexport SLURMTOP_RELAY\n")
    }

    /// Runs a command, which is either `srun` or a relay, and warns its tasks when the time comes.
    pub fn supervise(&self, command: &str) -> String {
        let start = format!(
            r#"set +eu
(trap - INT QUIT; exec {command}) &
step=$! began=$SECONDS
warn() {{
  ((SECONDS > began + 2)) || sleep 2
  scancel --signal="$(kill -l WINCH)" "$slurmtop_job"
  kill -s WINCH "$step" 2>/dev/null
}}"#
        );
        let Some(most) = self.requeue else {
            return format!(
                "{start}\nwhile :; do\n  {AWAIT_WARNING}\n  slurmtop_warned=\n  warn\ndone"
            );
        };
        // The rest of the time is kept for the requeue itself.
        let seconds = self.signal.seconds;
        let patience = seconds - (seconds / 10).clamp(2, 20);
        format!(
            r#"{start}
{AWAIT_WARNING}
# A site may send the same signal when it pre-empts a job, which does not count.
read -r restarts preempted < <(squeue --noheader --states=all --jobs="$slurmtop_job" --Format=RestartCnt,PreemptTime)
last=
if ((${{restarts:-0}} <= ${{SLURM_RESTART_COUNT:-0}})) && [[ $preempted != *[0-9]* ]]; then
  date >>"$slurmtop_limits" && has_time_left || last=yes
fi
# A program may requeue the job itself, as Lightning does.
[[ -z $last ]] || scontrol update JobId="$slurmtop_job" Requeue=0
# The program is given {patience} s to save. Then the job is requeued, unless it has been cancelled.
warn
while kill -0 "$step" 2>/dev/null && ((SECONDS < slurmtop_warned + {patience})); do sleep 1; done
[[ -n $last ]] || {{ scontrol requeue Incomplete "$slurmtop_job" && sleep 60; }}
{}
exit 1"#,
            last_words(most)
        )
    }
}

fn last_words(most: u32) -> String {
    format!(
        "echo \"slurmtop: the time limit came, and the job could not be requeued again (at most {most} times)\" >&2"
    )
}
