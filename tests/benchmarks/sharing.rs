//! The requests that dashboards and waits make of the controller, by its own count.

use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::bench::Bench;
use crate::support::pty::Terminal;
use crate::support::{Ran, until};

const USERS: usize = 100;
/// Two whole minutes, so that what is asked once a minute counts twice.
const WINDOW: Duration = Duration::from_secs(120);
const CLUSTER_WIDE: [&str; 2] = ["REQUEST_NODE_INFO", "REQUEST_JOB_INFO"];

/// A process that is ended with the measurement.
pub struct Background(Child);

impl Background {
    fn of(mut command: Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Has carol publish, and returns once her files can be used. `--config published.toml` reads them.
pub fn publisher(bench: &Bench) -> Background {
    let folder = bench.home.path("public");
    bench
        .home
        .write("published.toml", format!("[published]\nfolder = {folder:?}\nowner = 'carol'"));
    let publisher = Background::of(bench.command_of("carol", "slurmtop publish public"));
    until("the publications", || {
        let report = Ran::of(&mut bench.command("slurmtop doctor --config published.toml"));
        report.stdout.contains("its readings are in use")
    });
    publisher
}

/// For each group of names in `sdiag`, its requests in a minute.
fn rates<const N: usize>(bench: &Bench, groups: [&[&str]; N]) -> [f64; N] {
    let counts = || groups.map(|names| bench.controller_sum(names, "count:"));
    let before = counts();
    sleep(WINDOW);
    let after = counts();
    std::array::from_fn(|index| (after[index] - before[index]) as f64 * 60.0 / WINDOW.as_secs_f64())
}

fn dashboards(bench: &Bench, users: &[&str], line: &str) -> Vec<Terminal> {
    let open = |user: &&str| {
        let terminal = Terminal::sized(&bench.command_of(user, line), 120, 40);
        terminal.wait_for("WHERE OR WHY");
        terminal
    };
    let all = users.iter().map(open).collect();
    // What a dashboard asks only as it opens is not counted.
    sleep(Duration::from_secs(10));
    all
}

/// Each user has one job that runs throughout.
pub fn requests(bench: &Bench) {
    let names: Vec<String> = (0..USERS).map(|number| format!("bench{number}")).collect();
    let users: Vec<&str> = names.iter().map(String::as_str).collect();
    bench.as_root(&format!(
        "for user in {}; do id $user || useradd -U $user; done",
        users.join(" ")
    ));
    bench.as_root(&format!("sacctmgr -i add user {} account=xyz@v100", users.join(",")));
    for user in users.iter().chain(&["alice", "bob"]) {
        let line =
            "sbatch -J timed -p gpu_p13,gpu_p2 -t 60 --mem=50M -o /dev/null --wrap=sleep\t3600";
        Ran::of(&mut bench.command_of(user, line)).exits(0);
    }
    let _wait = Background::of(bench.command_of("bob", "slurmtop --until-empty"));

    let open = dashboards(bench, &[&["alice"; 8], &users[..1]].concat(), "slurmtop");
    let [one, eight] = rates(bench, [&users[..1], &["alice"]]);
    println!("{:42} {one:5.1} requests a minute", "one dashboard");
    println!("{:42} {eight:5.1} requests a minute, {:.2} x one", "eight of one user", eight / one);
    drop(open);

    let open = dashboards(bench, &users, "slurmtop");
    let [alone, wide] = rates(bench, [&users, &CLUSTER_WIDE]);
    println!("{:42} {alone:5.0} requests a minute, {wide:.0} of them cluster-wide", "100 users");
    drop(open);

    let _publisher = publisher(bench);
    let _open = dashboards(bench, &users, "slurmtop --config published.toml");
    let [own, served, wide, resting] = rates(bench, [&users, &["carol"], &CLUSTER_WIDE, &["bob"]]);
    println!(
        "{:42} {own:5.0} requests a minute and {served:.0} of the publisher's, \
         {:.3} x those without; {wide:.0} cluster-wide",
        "100 users with a publisher",
        (own + served) / alone
    );
    println!("{:42} {resting:5.1} requests a minute", "a wait at rest, with no publisher");
    bench.as_root("scancel --name=timed");
}
