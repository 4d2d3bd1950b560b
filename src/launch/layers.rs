//! Lays one set of settings over another: options over a file, a node over its pipeline's defaults,
//! a retry over its run.

use super::bash::quote;
use crate::plan::settings::LaunchSettings;
use crate::scheduler::slurm::directives::{self, Directives, MEMORY_OPTIONS};

impl LaunchSettings {
    /// These settings, with whatever `newer` sets in their place.
    pub fn overridden_by(self, newer: Self) -> Self {
        self.overridden_by_keys(newer, |_| false)
    }

    /// Like `overridden_by`, but also takes the keys that were `written` with their default value,
    /// such as `false`.
    pub fn overridden_by_keys(mut self, newer: Self, written: impl Fn(&str) -> bool) -> Self {
        self.give_way_to(&newer);
        if written("env") && newer.env.is_empty() {
            self.env.clear();
        }
        self.env.retain(|entry| {
            newer.variables().all(|(name, _)| entry.split('=').next() != Some(name))
        });
        let unset = Self::default();
        macro_rules! take {
            ($($field:ident)*) => {$(
                if newer.$field != unset.$field || written(stringify!($field)) {
                    self.$field = newer.$field;
                }
            )*};
        }
        take!(gpus gpu_type nodes cpus mem mem_per_cpu mem_per_gpu time time_min);
        take!(partition qos account reservation constraint exclusive name after snapshot force);
        take!(gpus_per_task tasks_per_node own_ranks bind_gpus no_ranks);
        take!(modules image setup directives verbose email mail_type requeue signal);
        take!(commands max_running paired search);
        self.env.extend(newer.env);
        for param in newer.params {
            match self.params.iter_mut().find(|own| own.name == param.name) {
                Some(own) => *own = param,
                None => self.params.push(param),
            }
        }
        self
    }

    /// Whether memory is asked for in any way, a directive included.
    pub fn asks_for_memory(&self) -> bool {
        self.mem.or(self.mem_per_cpu).or(self.mem_per_gpu).is_some()
            || directives_ask_for_memory(&self.directives)
    }

    /// Drops what would clash with `newer`, or prevail over it, as a directive does over a setting.
    fn give_way_to(&mut self, newer: &Self) {
        let mut replaced = Vec::new();
        if newer.asks_for_memory() {
            self.mem = None;
            self.mem_per_cpu = None;
            self.mem_per_gpu = None;
            replaced.extend(MEMORY_OPTIONS);
        }
        if newer.time.is_some() && self.time_min > newer.time {
            self.time_min = None;
        }
        let settings = [
            ("time", newer.time.is_some()),
            ("time-min", newer.time_min.is_some()),
            ("partition", newer.partition.is_some()),
            ("qos", newer.qos.is_some()),
            ("account", newer.account.is_some()),
            ("reservation", newer.reservation.is_some()),
            ("constraint", newer.constraint.is_some()),
        ];
        for (option, is_set) in settings {
            if is_set {
                replaced.push(option);
            }
        }
        self.directives = directives_without(&self.directives, &replaced);
    }
}

/// Whether any of these lines of options asks for memory.
pub(super) fn directives_ask_for_memory(lines: &[String]) -> bool {
    let options: Vec<String> = lines.iter().flat_map(|line| options_in(line)).collect();
    Directives::default().with(&options).last_of(&MEMORY_OPTIONS).is_some()
}

/// Takes the options with these names out of lines of options.
fn directives_without(lines: &[String], names: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    for line in lines {
        let options = options_in(line);
        let others = directives::words_without(&options, names);
        if others.len() == options.len() {
            kept.push(line.clone());
        } else {
            kept.extend(others.iter().map(quote));
        }
    }
    kept
}

/// A line that cannot be read has none here. The planner refuses it.
fn options_in(line: &str) -> Vec<String> {
    Directives::extra(line).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(keys: &str) -> LaunchSettings {
        toml::from_str(keys).unwrap()
    }

    #[test]
    fn an_earlier_layer_gives_way_to_a_later_one_of_another_kind() {
        for (earlier, later, left) in [
            ("mem = '1G'", "mem_per_cpu = '2G'", ""),
            ("mem_per_cpu = '1G'", "mem_per_gpu = '2G'", ""),
            ("mem_per_gpu = '1G'", "directives = '--mem 2G'", ""),
            ("directives = '--nice=1 --mem-per-c 1G'", "mem = '2G'", "directives = '--nice=1'"),
            ("directives = '--reservation=old'", "reservation = 'new'", ""),
            ("time_min = 60", "time = 30", ""),
            ("time_min = 10", "time = 30", "time_min = 10"),
            ("mem = '1G'", "directives = '--mem-bind=local'", "mem = '1G'"),
        ] {
            let expected = settings(&format!("{later}\n{left}"));
            assert_eq!(settings(earlier).overridden_by(settings(later)), expected, "{earlier}");
        }
    }

    #[test]
    fn settings_that_the_release_lacks_are_stored_only_when_set() {
        let forced = LaunchSettings { force: true, ..LaunchSettings::default() };
        let stored = serde_json::to_value(forced).unwrap();
        for key in
            ["mem_per_cpu", "mem_per_gpu", "time_min", "reservation", "env", "paired", "force"]
        {
            assert!(stored.get(key).is_none(), "{key}");
            assert_eq!(LaunchSettings::keys().contains(&key.to_owned()), key != "force");
        }
    }
}
