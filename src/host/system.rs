//! What each kind of system tells in a way of its own. Linux has `/proc`; elsewhere less is known, which
//! matters little, since Slurm's commands run only on Linux.

use std::time::Duration;

use nix::unistd::{Gid, Group, getgid};

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub use self::other::*;

/// The names of the groups that this process is in.
pub fn groups() -> Vec<String> {
    let ids = further_groups().into_iter().chain([getgid()]);
    ids.filter_map(|id| Some(Group::from_gid(id).ok()??.name)).collect()
}

/// A time that never steps back. Unlike `Instant`, it goes on while a laptop sleeps.
pub fn steady_time() -> Duration {
    STEADY_CLOCK.now().map(Duration::from).unwrap_or_default()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use nix::time::ClockId;

    pub(super) const STEADY_CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;

    pub(super) fn further_groups() -> Vec<super::Gid> {
        nix::unistd::getgroups().unwrap_or_default()
    }

    /// This very binary, even if an upgrade has replaced its file.
    pub fn own_program() -> std::io::Result<std::path::PathBuf> {
        let path = std::env::current_exe()?;
        Ok(if path.exists() { path } else { "/proc/self/exe".into() })
    }

    /// Whether this process ignores SIGHUP, as under `nohup`.
    pub fn ignores_hangup() -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        // SIGHUP is the mask's lowest bit.
        ignored
            .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .is_none_or(|mask| mask & 1 == 1)
    }

    /// When a process began, in the kernel's ticks. `None` if there is no such process, or it has ended.
    pub fn process_start(pid: u32) -> Option<u64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let state = fields.next()?;
        if state == "Z" {
            return None;
        }
        fields.nth(18)?.parse().ok()
    }

    /// The ids of the processes that have `word` as an argument, or within one between spaces or after `=`.
    pub fn processes_with(word: &str) -> Vec<String> {
        let mut ids = Vec::new();
        for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let id = process.file_name().display().to_string();
            let Ok(line) = fs::read(process.path().join("cmdline")) else { continue };
            let mut words = line.split(|byte| b"\0 =".contains(byte));
            if id.parse::<u32>().is_ok() && words.any(|own| own == word.as_bytes()) {
                ids.push(id);
            }
        }
        ids
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    pub(super) const STEADY_CLOCK: nix::time::ClockId = nix::time::ClockId::CLOCK_MONOTONIC;

    pub use std::env::current_exe as own_program;

    pub(super) fn further_groups() -> Vec<super::Gid> {
        Vec::new()
    }

    /// SIGHUP is left as it was found, so that `nohup` keeps working.
    pub fn ignores_hangup() -> bool {
        true
    }

    /// A journal's writer is then judged by its signs of life, as one on another host is.
    pub fn process_start(_pid: u32) -> Option<u64> {
        None
    }

    pub fn processes_with(_word: &str) -> Vec<String> {
        Vec::new()
    }
}
