//! Feeds any bytes to each parser, and then to what uses its result. Nothing may panic, hang or
//! fill memory. `fuzz/run` drives this with libFuzzer, and the tests with seeded changes to real
//! input.
#![allow(clippy::unwrap_used, reason = "a fault should stop the run")]

mod adoption;
mod files;
mod links;
mod recorded;
mod replies;
mod seeds;
mod siblings;
mod texts;

/// One thing to fuzz.
pub struct Parser {
    pub name: &'static str,
    pub feed: fn(&[u8]),
    /// Real input to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const PARSERS: [Parser; 15] = [
    Parser { name: "replies", feed: replies::to_queries, seeds: seeds::replies },
    Parser { name: "submissions", feed: replies::to_submissions, seeds: seeds::submissions },
    Parser { name: "values", feed: texts::values, seeds: seeds::values },
    Parser { name: "arguments", feed: texts::arguments, seeds: seeds::arguments },
    Parser { name: "scripts", feed: texts::script, seeds: seeds::scripts },
    Parser { name: "logs", feed: files::log, seeds: seeds::logs },
    Parser { name: "settings", feed: files::settings, seeds: seeds::settings },
    Parser { name: "sweeps", feed: files::sweep, seeds: seeds::sweeps },
    Parser { name: "pipelines", feed: files::pipeline, seeds: seeds::pipelines },
    Parser { name: "journals", feed: files::journal, seeds: seeds::journals },
    Parser { name: "recordings", feed: files::recording, seeds: seeds::recordings },
    Parser { name: "links", feed: links::link, seeds: links::seeds },
    Parser { name: "records", feed: adoption::records, seeds: adoption::seeds },
    Parser { name: "publications", feed: siblings::publication, seeds: siblings::publications },
    Parser { name: "answers", feed: siblings::answers, seeds: siblings::answer_seeds },
];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, TestRunner};

    use super::*;
    use crate::testing::seeded;

    const SPLICES: [&[u8]; 14] = [
        b"",
        b"0",
        b"4294967295",
        b"99999999999999999999",
        b"-",
        b"[",
        b",",
        b":",
        b"\n",
        b"\x1f",
        b"\x1b[",
        b"\xff",
        b"\"",
        b"1e308",
    ];

    #[test]
    fn what_fuzzing_has_found_stays_mended() {
        let mut count = 0;
        for Parser { name, feed, .. } in PARSERS {
            let findings = seeds::files_in(&format!("fuzz/findings/{name}"), "");
            count += findings.len();
            for finding in &findings {
                feed(finding);
            }
        }
        assert_eq!(count, seeds::files_in("fuzz/findings", "").len());
    }

    #[test]
    fn no_change_to_real_input_breaks_a_parser() {
        for Parser { name, feed, seeds } in PARSERS {
            let seeds = seeds();
            assert!(!seeds.is_empty(), "{name}");
            let change = (any::<Index>(), 0..4_usize, select(&SPLICES[..]));
            let inputs = (select(seeds), prop::collection::vec(change, 0..4));
            let run = TestRunner::new(Config { cases: 150, ..seeded() }).run(
                &inputs,
                |(mut bytes, changes)| {
                    for (place, length, splice) in changes {
                        let at = place.index(bytes.len() + 1);
                        bytes.splice(at..bytes.len().min(at + length), splice.iter().copied());
                    }
                    feed(&bytes);
                    Ok(())
                },
            );
            assert!(run.is_ok(), "{name}: {run:?}");
        }
    }
}
