//! The dashboard through ssh, over a relay that adds 100 ms each way, beside the same on the
//! cluster.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::bench::{Bench, FIRST_SCREEN, key_to_screen, millis, percentile};
use crate::support::laptop::Laptop;
use crate::support::pty::Terminal;
use crate::support::{Ran, until};

const DELAY: Duration = Duration::from_millis(100);
const ROUNDS: usize = 7;
/// It holds two readings of everyone's waiting jobs.
const REST: Duration = Duration::from_secs(130);

pub fn dashboard(bench: &Bench) {
    let laptop = Laptop::new(bench.home.path("slurmtop"));
    let node = laptop.host("jz", &bench.home, &bench.conf, DELAY, &[]);
    let open = || bench.open_command(&laptop.slurmtop(&["-H", "jz"]), &FIRST_SCREEN);
    let log_in = || {
        let began = Instant::now();
        Ran::of(laptop.command(Path::new("ssh")).args(["jz", "bash -lc true"])).exits(0);
        began.elapsed()
    };
    let rounds = (0..ROUNDS).map(|_| [open().1, log_in(), bench.dashboard("slurmtop").1]);
    let rounds: Vec<[Duration; 3]> = rounds.collect();
    let [remote, login, local] =
        [0, 1, 2].map(|index| millis(percentile(rounds.iter().map(|round| round[index]), 50)));
    let trip = millis(2 * DELAY);
    println!(
        "first screen {remote:.0} ms: a bare login takes {login:.0} ms, \
         and the first screen on the cluster {local:.0} ms"
    );
    println!(
        "  {:.1} round trips after the login, {:.1} without Slurm's own time",
        (remote - login) / trip,
        (remote - login - local) / trip
    );

    let (mut far, _) = open();
    let (mut near, _) = bench.dashboard("slurmtop");
    let press = |terminal: &mut Terminal, turn: usize| {
        millis(key_to_screen(terminal, ["j", "k"][turn % 2]))
    };
    let (far_keys, near_keys): (Vec<f64>, Vec<f64>) =
        (0..200).map(|turn| (press(&mut far, turn), press(&mut near, turn))).unzip();
    let [far_key, near_key] = [far_keys, near_keys].map(|times| percentile(times, 50));
    println!(
        "a key: {far_key:.2} ms, {:.2} x on the cluster ({near_key:.2} ms)",
        far_key / near_key
    );

    drop(near);
    until("the waiting jobs", || !far.screen().replace("? help", "").contains(" ? "));
    let before = node.relay.bytes();
    sleep(REST);
    println!(
        "at rest: {:.0} bytes a second, both ways, with ssh's own",
        (node.relay.bytes() - before) as f64 / REST.as_secs_f64()
    );
}
