//! Fuzzes the parser that `PARSER` names, and first writes its seeds into `CORPUS`.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use slurmtop::fuzz::PARSERS;

static FEED: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = env::var("PARSER").expect("run this with fuzz/run");
    let parser = PARSERS.iter().find(|parser| parser.name == name).expect("no such parser");
    if let Ok(corpus) = env::var("CORPUS") {
        for (index, seed) in (parser.seeds)().iter().enumerate() {
            fs::write(format!("{corpus}/seed-{index}"), seed).expect("cannot write a seed");
        }
    }
    parser.feed
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&FEED); }, |input: &[u8]| FEED(input));
