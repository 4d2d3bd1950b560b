//! Job ids as users write them: `123`, `123_4`, `123_[7-77%3]` and `123+1`.

use std::fmt;
use std::str::FromStr;

use nom::Parser;
use nom::branch::alt;
use nom::character::complete::{char, u32 as number};
use nom::combinator::{all_consuming, success};
use nom::sequence::{delimited, preceded};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tasks::TaskSet;
use crate::model::error::{BadRequest, bad_request};

/// The id of a job, of some tasks of an array, or of one component of a heterogeneous job.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JobId {
    /// The number that an array's tasks, or a heterogeneous job's components, share.
    pub base: u32,
    pub part: Part,
}

/// Which of the jobs that share a number an id stands for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    Task(u32),
    /// The tasks of an array that Slurm still keeps as one record.
    Tasks(Box<TaskSet>),
    Component(u32),
}

/// A key that identifies a queue row across polls, even while its set of waiting tasks shrinks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobKey {
    pub base: u32,
    part: KeyPart,
}

/// A `Part` without its set of tasks. Rows that share a number sort in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum KeyPart {
    Whole,
    Component(u32),
    Task(u32),
    Tasks,
}

impl JobId {
    pub fn whole(base: u32) -> Self {
        Self { base, part: Part::Whole }
    }

    pub fn task(base: u32, index: u32) -> Self {
        Self { base, part: Part::Task(index) }
    }

    pub fn key(&self) -> JobKey {
        let part = match self.part {
            Part::Whole => KeyPart::Whole,
            Part::Task(index) => KeyPart::Task(index),
            Part::Tasks(_) => KeyPart::Tasks,
            Part::Component(offset) => KeyPart::Component(offset),
        };
        JobKey { base: self.base, part }
    }

    /// How many jobs the id stands for.
    pub fn job_count(&self) -> u32 {
        self.tasks().map_or(1, TaskSet::count)
    }

    pub fn tasks(&self) -> Option<&TaskSet> {
        match &self.part {
            Part::Tasks(tasks) => Some(tasks),
            _ => None,
        }
    }

    pub fn task_index(&self) -> Option<u32> {
        match self.part {
            Part::Task(index) => Some(index),
            _ => None,
        }
    }

    /// Whether a federation gave it out. Such an id holds the number of its cluster above bit 26.
    pub fn is_federated(base: u32) -> bool {
        base >> 26 != 0
    }

    pub fn is_array(&self) -> bool {
        matches!(self.part, Part::Task(_) | Part::Tasks(_))
    }

    /// Whether this id includes `single`, which stands for one job.
    pub fn includes(&self, single: &Self) -> bool {
        if self.base != single.base {
            return false;
        }
        match (&self.part, &single.part) {
            (Part::Whole, _) => true,
            (Part::Tasks(tasks), Part::Task(index)) => tasks.contains(*index),
            (own, other) => own == other,
        }
    }

    /// Narrows the id to the jobs that `keep` accepts, or gives `None` if it accepts none. `keep`
    /// is asked about one job at a time.
    pub fn retain(&self, keep: impl Fn(&Self) -> bool) -> Option<Self> {
        let Some(tasks) = self.tasks() else {
            return if keep(self) { Some(self.clone()) } else { None };
        };
        let kept = TaskSet::of(tasks.iter().filter(|&index| keep(&Self::task(self.base, index))))?;
        Some(match kept.count() {
            count if count == tasks.count() => self.clone(),
            1 => Self::task(self.base, kept.first()),
            _ => Self { base: self.base, part: Part::Tasks(Box::new(kept)) },
        })
    }
}

impl FromStr for JobId {
    type Err = BadRequest;

    fn from_str(text: &str) -> Result<Self, BadRequest> {
        let tasks = delimited(char('['), TaskSet::parse, char(']'));
        let part = alt((
            preceded(char('_'), number).map(Part::Task),
            preceded(char('_'), tasks).map(|tasks| Part::Tasks(Box::new(tasks))),
            preceded(char('+'), number).map(Part::Component),
            success(Part::Whole),
        ));
        match all_consuming((number, part)).parse(text) {
            Ok((_, (base, part))) if base > 0 => Ok(Self { base, part }),
            _ => Err(bad_request!(
                "{text:?} is not a job id; ids look like 123, 123_4, 123_[1-9] or 123+1"
            )),
        }
    }
}

impl Serialize for JobId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for JobId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base;
        match &self.part {
            Part::Whole => write!(f, "{base}"),
            Part::Task(index) => write!(f, "{base}_{index}"),
            Part::Tasks(tasks) => write!(f, "{base}_[{tasks}]"),
            Part::Component(offset) => write!(f, "{base}+{offset}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> JobId {
        text.parse().unwrap()
    }

    #[test]
    fn ids_print_as_they_are_written() {
        for (text, count) in
            [("81", 1), ("81_0", 1), ("81_[7-77%3]", 71), ("81_[2%1]", 1), ("81+1", 1)]
        {
            assert_eq!(id(text).to_string(), text);
            assert_eq!(id(text).job_count(), count);
        }
    }

    #[test]
    fn steps_and_cut_ids_are_not_job_ids() {
        for text in [
            "81.batch",
            "81+0.extern",
            "81_4.0",
            "81_[3-90%3",
            "81_12+",
            "81_1-3,7...",
            "0",
            "",
            "-5",
        ] {
            assert!(text.parse::<JobId>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_id_includes_its_tasks_but_not_the_reverse() {
        assert!(id("81").includes(&id("81_4")));
        assert!(id("81_[1-5]").includes(&id("81_4")));
        assert!(!id("81_4").includes(&id("81")));
        assert!(!id("81_4").includes(&id("81_40")));
    }

    #[test]
    fn retaining_narrows_a_set() {
        let narrowed = |to: &str| {
            id("81_[1-9%2]").retain(|task| id(to).includes(task)).map(|id| id.to_string())
        };
        assert_eq!(narrowed("81").unwrap(), "81_[1-9%2]");
        assert_eq!(narrowed("81_[8-20]").unwrap(), "81_[8-9]");
        assert_eq!(narrowed("81_3").unwrap(), "81_3");
        assert_eq!(narrowed("81_10"), None);
    }
}
