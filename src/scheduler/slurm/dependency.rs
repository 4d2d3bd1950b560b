//! Reads a job's unmet dependencies, such as `afterok:12_*(failed),singleton(unfulfilled)`.

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{alpha1, char, digit1, one_of, u32 as number};
use nom::combinator::{opt, success};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::model::detail::{Condition, Dependencies};
use crate::model::id::{JobId, Part};

/// Reads the `Dependency` field, or gives `None` if the job has none.
pub fn read(field: &str) -> Option<Dependencies> {
    let (_, conditions) = separated_list1(one_of(",?"), condition).parse(field).ok()?;
    Some(Dependencies { text: field.to_owned(), any: field.contains('?'), conditions })
}

/// Lists the conditions of a dependency as it is typed, where `afterok:1:2` makes two.
pub fn typed(text: &str) -> Vec<Condition> {
    let mut conditions = Vec::new();
    for part in text.split([',', '?']) {
        let (kind, jobs) = part.split_once(':').unwrap_or((part, ""));
        for job in jobs.split(':') {
            let parent = parent(job).ok().map(|(_, id)| id);
            conditions.push(Condition { kind: kind.to_owned(), parent, failed: false });
        }
    }
    conditions
}

fn condition(input: &str) -> IResult<&str, Condition> {
    let status = delimited(char('('), alpha1, char(')'));
    let (rest, (kind, parent, status)) =
        (alpha1, opt(preceded(char(':'), parent)), opt(status)).parse(input)?;
    Ok((rest, Condition { kind: kind.to_owned(), parent, failed: status == Some("failed") }))
}

fn parent(input: &str) -> IResult<&str, JobId> {
    let part = alt((
        tag("_*").map(|_| Part::Whole),
        preceded(char('_'), number).map(Part::Task),
        success(Part::Whole),
    ));
    // Here `+10` is a delay in minutes, not a component.
    let delay = opt((char('+'), digit1));
    terminated((number, part), delay).map(|(base, part)| JobId { base, part }).parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_condition_names_its_parent() {
        let read =
            read("afterok:12_*(failed)?after:13_3+10(unfulfilled)?singleton(unfulfilled)").unwrap();
        let parents: Vec<_> = read
            .conditions
            .iter()
            .map(|condition| (condition.parent.as_ref().map(ToString::to_string), condition.failed))
            .collect();
        assert_eq!(
            parents,
            [(Some("12".into()), true), (Some("13_3".into()), false), (None, false)]
        );
        assert!(read.any);
        assert_eq!(super::read("(null)"), None);
    }
}
