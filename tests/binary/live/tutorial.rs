//! The tutorial's commands, as they stand on its page.

use super::lab::Lab;
use crate::support::Ran;

const PAGE: &str = include_str!("../../../docs/tutorial.md");
const SCRIPT: &str = include_str!("../../../assets/tutorial/train.py");

#[test]
#[ignore = "needs the lab"]
fn each_command_does_what_the_page_says() {
    let lab = Lab::shared();
    lab.home.write("train.py", SCRIPT.replace("sleep(1)", "sleep(0.05)"));
    let mut blocks =
        PAGE.split("```sh\nslurmtop ").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    let mut next = |more: &str| {
        let line = format!("{} {} {more}", lab.binary().display(), blocks.next().unwrap());
        Ran::of(lab.command("alice", "bash").args(["-c", &line]))
    };
    next("").exits(0).prints("accounting");
    next("").exits(0).prints("STARTS");
    next("").exits(0).prints("Submitted batch job");
    next("").exits(0).says("9 jobs submitted");
    next("")
        .exits(1)
        .prints("6 completed, 3 failed")
        .prints("By cause: 3 out of memory (all with batch=256).");
    next("").exits(0).prints("MemoryError").prints("--mem 2G");
    next("--yes").exits(0);
    let ranked = next("").exits(0).prints("9 completed").stdout;
    assert!(ranked.lines().nth(2).unwrap().contains("lr=0.01 batch=256"), "{ranked}");
    assert_eq!(blocks.next(), None);
}
