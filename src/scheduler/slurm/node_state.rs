//! Reads a node's state in both of Slurm's spellings: `idle*` and `idle+not_responding`.

use nom::branch::alt;
use nom::bytes::complete::take_while1;
use nom::character::complete::{char, one_of};
use nom::combinator::all_consuming;
use nom::multi::many0;
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::model::node::{NodeState, Service};

/// States and flags that leave a node open to jobs. Any other, even an unknown one, closes it:
/// capacity is never called free on a guess.
const OPEN: &[&str] = &[
    "idle",
    "mixed",
    "mix",
    "allocated",
    "alloc",
    "completing",
    "comp",
    "planned",
    "plnd",
    "cloud",
    "dynamic",
    "dynamic_norm",
    "dynamic_future",
    "external",
    "resume",
    "undrain",
    "cancel_reboot",
    "power",
    "power_up",
    "power_down",
    "powering_up",
    "pow_up",
    "powering_down",
    "powered_down",
    "pow_dn",
    "not_responding",
];

const RESERVED: &[&str] = &["reserved", "resv", "maintenance", "maint"];
/// States that pass by themselves. A node is `unknown` from a controller's start until it reports.
const PASSING: &[&str] = &["unknown", "unk", "completing", "comp", "powering_down"];
const ASLEEP: &[&str] = &["powered_down", "powering_down", "pow_dn", "power"];

/// A node's state and its flags, each as a word.
struct Flags<'a>(Vec<&'a str>);

impl Flags<'_> {
    fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|flag| names.contains(flag))
    }

    /// Whether the node answers, and has no flag but those in these lists.
    fn is_open(&self, lists: &[&[&str]]) -> bool {
        // A node that is switched off, or still booting, is not expected to answer.
        let may_be_silent = self.has(ASLEEP) || self.has(&["powering_up", "pow_up"]);
        (may_be_silent || !self.has(&["not_responding"]))
            && self.0.iter().all(|flag| lists.iter().any(|list| list.contains(flag)))
    }
}

/// Reads a state with its flags. One that cannot be read is unavailable.
pub fn read(field: &str) -> NodeState {
    let field = field.to_ascii_lowercase();
    let Ok((_, flags)) = flags(&field) else {
        return NodeState::Unavailable;
    };
    if !flags.is_open(&[OPEN]) {
        NodeState::Unavailable
    } else if flags.has(&["mixed", "mix"]) {
        NodeState::Mixed
    } else if flags.has(&["allocated", "alloc", "completing", "comp"]) {
        NodeState::Allocated
    } else if flags.has(ASLEEP) {
        NodeState::PoweredDown
    } else {
        NodeState::Idle
    }
}

/// Reads whether the node would take a job if it had room and were not reserved.
pub fn service(field: &str) -> Service {
    match flags(&field.to_ascii_lowercase()) {
        Ok((_, flags)) if !flags.is_open(&[OPEN, RESERVED, PASSING]) => Service::Out,
        Ok((_, flags)) if flags.has(PASSING) => Service::Soon,
        Ok(_) => Service::Ready,
        Err(_) => Service::Out,
    }
}

pub fn is_reserved(field: &str) -> bool {
    flags(&field.to_ascii_lowercase()).is_ok_and(|(_, flags)| flags.has(RESERVED))
}

fn word(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_ascii_alphabetic() || c == '_').parse(input)
}

/// Reads each word joined by `+`, and each suffix as the word that it stands for.
fn flags(input: &str) -> IResult<&str, Flags<'_>> {
    let suffix = one_of("*~#%$@!^-+").map(|suffix| match suffix {
        '*' => "not_responding",
        '~' => "powered_down",
        '#' => "powering_up",
        '%' => "powering_down",
        '!' => "power_down",
        '$' => "maintenance",
        '@' => "reboot_requested",
        '^' => "reboot_issued",
        '-' => "planned",
        _ => "completing",
    });
    // A `+` before a letter joins two words; only at the end is it a suffix.
    all_consuming((word, many0(alt((preceded(char('+'), word), suffix)))))
        .map(|(base, flags)| Flags([vec![base], flags].concat()))
        .parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_the_same_state() {
        let cases: &[(NodeState, &[&str])] = &[
            (
                NodeState::Idle,
                &["idle", "IDLE", "plnd", "idle+planned", "idle#", "idle+dynamic_norm"],
            ),
            (
                NodeState::PoweredDown,
                &[
                    "idle~",
                    "idle%",
                    "idle+cloud+powered_down",
                    "IDLE+CLOUD+NOT_RESPONDING+POWERED_DOWN",
                ],
            ),
            (
                NodeState::Mixed,
                &[
                    "mix",
                    "mixed-",
                    "mixed+planned",
                    "mix#",
                    "mixed+cloud+not_responding+powering_up",
                ],
            ),
            (
                NodeState::Allocated,
                &["alloc", "allocated+", "comp", "idle+completing", "allocated#"],
            ),
            (
                NodeState::Unavailable,
                &[
                    "idle*",
                    "idle+not_responding",
                    "mixed*",
                    "idle+drain",
                    "mixed+drain",
                    "drng@",
                    "drained*",
                    "down~",
                    "inval",
                    "maint",
                    "idle$",
                    "resv",
                    "mixed+reserved",
                    "idle+blocked",
                    "boot^",
                    "futr",
                    "unk*",
                    "n/a",
                    "",
                    "idle+novel",
                ],
            ),
        ];
        for (state, fields) in cases {
            for field in *fields {
                assert_eq!(read(field), *state, "{field}");
            }
        }
    }
}
