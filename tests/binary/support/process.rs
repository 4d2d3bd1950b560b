//! What /proc says of a process.

use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Process(pub u32);

impl Process {
    /// A field of `stat`, numbered as in proc(5). It is empty once the process has gone.
    fn stat(self, number: usize) -> String {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap_or_default();
        let fields = stat.rsplit_once(") ").map_or("", |(_, fields)| fields);
        fields.split(' ').nth(number - 3).unwrap_or_default().to_owned()
    }

    pub fn has_ended(self) -> bool {
        matches!(self.stat(3).as_str(), "" | "Z" | "X")
    }

    pub fn kill(self) {
        let _ = kill(Pid::from_raw(self.0.cast_signed()), Signal::SIGKILL);
    }

    /// The kernel counts in hundredths of a second.
    fn time(self, fields: [usize; 2]) -> Duration {
        Duration::from_millis(
            fields.iter().map(|&field| 10 * self.stat(field).parse().unwrap_or(0)).sum(),
        )
    }

    pub fn own_cpu(self) -> Duration {
        self.time([14, 15])
    }

    /// Of those that have ended, and those that still run.
    pub fn childrens_cpu(self) -> Duration {
        let running =
            self.children().into_iter().map(|child| child.own_cpu() + child.childrens_cpu());
        self.time([16, 17]) + running.sum()
    }

    pub fn children(self) -> Vec<Self> {
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        let all = names.filter_map(|name| name.to_str()?.parse().ok()).map(Self);
        all.filter(|other| other.stat(4) == self.0.to_string()).collect()
    }

    pub fn mebibytes(self, field: &str) -> f64 {
        self.mebibytes_if_alive(field).unwrap()
    }

    pub fn mebibytes_if_alive(self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        let line = status.lines().find(|line| line.starts_with(field))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
    }

    pub fn descriptors(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }
}
