//! Reads a node's state in both of Slurm's spellings: `idle*` and `idle+not_responding`.

use nom::branch::alt;
use nom::bytes::complete::take_while1;
use nom::character::complete::{char, one_of};
use nom::combinator::all_consuming;
use nom::multi::many0;
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::model::node::NodeState;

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

/// Reads a state with its flags. One that cannot be read is unavailable.
pub fn read(field: &str) -> NodeState {
    let field = field.to_ascii_lowercase();
    let Ok((_, flags)) = flags(&field) else {
        return NodeState::Unavailable;
    };
    let has = |names: &[&str]| flags.iter().any(|flag| names.contains(flag));
    let asleep = has(&["powered_down", "powering_down", "pow_dn", "power"]);
    // A node that is switched off, or still booting, is not expected to answer.
    let silent = has(&["not_responding"]) && !asleep && !has(&["powering_up", "pow_up"]);
    if silent || !flags.iter().all(|flag| OPEN.contains(flag)) {
        NodeState::Unavailable
    } else if has(&["mixed", "mix"]) {
        NodeState::Mixed
    } else if has(&["allocated", "alloc", "completing", "comp"]) {
        NodeState::Allocated
    } else if asleep {
        NodeState::PoweredDown
    } else {
        NodeState::Idle
    }
}

fn word(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_ascii_alphabetic() || c == '_').parse(input)
}

/// Reads each word joined by `+`, and each suffix as the word that it stands for.
fn flags(input: &str) -> IResult<&str, Vec<&str>> {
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
        .map(|(base, flags)| [vec![base], flags].concat())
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
