//! Resources that a user asks for, before there is a job.

use std::str::FromStr;
use std::time::Duration;

use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::character::complete::{char, one_of};
use nom::combinator::{all_consuming, value};
use nom::multi::many0;
use nom::sequence::delimited;
use nom::{IResult, Parser};

use super::demand::Memory;
use crate::model::error::{BadRequest, bad_request};

/// The most parentheses in a constraint, which bounds how deep its parser recurses.
const MOST_PARENTHESES: usize = 32;

/// The resources that one job would ask for. What is `None` is left to Slurm's defaults.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct ResourceRequest {
    /// The GPUs in all, spread evenly over the nodes.
    pub gpus: Option<u32>,
    pub gpu_type: Option<String>,
    pub nodes: Option<u32>,
    /// The CPUs on each node.
    pub cpus: Option<u32>,
    pub memory: Option<Memory>,
    pub time: Option<Duration>,
    /// Slurm may lower the time limit to this, to start the job sooner.
    pub least_time: Option<Duration>,
    pub reservation: Option<String>,
    pub partitions: Vec<String>,
    pub qos: Option<String>,
    pub account: Option<String>,
    pub constraint: Option<Constraint>,
    pub exclusive: bool,
}

impl ResourceRequest {
    /// The number of GPUs asked for. Naming only a type of GPU asks for one.
    pub fn gpu_count(&self) -> u32 {
        self.gpus.unwrap_or(u32::from(self.gpu_type.is_some()))
    }
}

/// Node features joined by `&` and `|`, with parentheses. As in Slurm, it reads from left to right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Constraint {
    pub text: String,
    term: Term,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Term {
    Feature(String),
    Chain(Box<Term>, Vec<(Operator, Term)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    And,
    Or,
}

impl Constraint {
    /// Whether a node meets the constraint. `has` says whether the node has a feature.
    pub fn accepts(&self, has: &impl Fn(&str) -> bool) -> bool {
        self.term.accepts(has)
    }
}

impl Term {
    fn accepts(&self, has: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Feature(name) => has(name),
            Self::Chain(first, rest) => {
                let mut so_far = first.accepts(has);
                for (operator, term) in rest {
                    so_far = match operator {
                        Operator::And => so_far && term.accepts(has),
                        Operator::Or => so_far || term.accepts(has),
                    };
                }
                so_far
            }
        }
    }

    fn chain(input: &str) -> IResult<&str, Self> {
        let operator = alt((value(Operator::Or, char('|')), value(Operator::And, one_of("&,"))));
        (Self::operand, many0((operator, Self::operand)))
            .map(|(first, rest)| Self::Chain(Box::new(first), rest))
            .parse(input)
    }

    fn operand(input: &str) -> IResult<&str, Self> {
        let feature = is_not("&|,()[]* ").map(|name: &str| Self::Feature(name.into()));
        alt((delimited(char('('), Self::chain, char(')')), feature)).parse(input)
    }
}

impl FromStr for Constraint {
    type Err = BadRequest;

    fn from_str(text: &str) -> Result<Self, BadRequest> {
        if text.matches('(').count() <= MOST_PARENTHESES
            && let Ok((_, term)) = all_consuming(Term::chain).parse(text)
        {
            return Ok(Self { text: text.to_owned(), term });
        }
        Err(bad_request!(
            "{text:?} is not features joined by & or |; counts and square brackets are not \
             supported"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_read_from_left_to_right() {
        let accepts = |text: &str| {
            text.parse::<Constraint>().unwrap().accepts(&|name| ["v100-32g", "ib"].contains(&name))
        };
        assert!(accepts("v100-32g") && accepts("ib&(a100|v100-32g)") && accepts("ib|(a100&nvme)"));
        assert!(!accepts("v100") && !accepts("ib|a100&nvme"));
        assert!("[a*2&b]".parse::<Constraint>().is_err());
    }
}
