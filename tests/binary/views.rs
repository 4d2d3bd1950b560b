//! A view of the dashboard shows what its command prints.

use crate::support::pty::Terminal;
use crate::support::{Home, fixture, run, texts};

fn open(view: &str, filter: &[&str]) -> (Home, Terminal) {
    let home = Home::new();
    let mut command = home.slurmtop(&["--replay", &fixture("slurm-22.05")]);
    let mut terminal = Terminal::sized(command.args(filter), 140, 40);
    terminal.wait_for("Partitions");
    terminal.press(view);
    (home, terminal)
}

fn names(command: &str, filter: &[&str]) -> Vec<String> {
    let answer =
        run(&[&[command, "--json", "--replay", &fixture("slurm-22.05")], filter].concat()).json();
    texts(&answer[command], "name").into_iter().map(str::to_owned).collect()
}

#[test]
fn the_users_view_obeys_the_filter() {
    assert_eq!(names("users", &["-u", "bob"]), ["bob"]);
    let (_home, mut terminal) = open("5", &["-u", "bob"]);
    terminal.wait_for("Accounts");
    let screen = terminal.wait_for("▸bob");
    assert!(!screen.contains("carol"), "{screen}");
    terminal.press("a");
    terminal.wait_for("carol");
}

#[test]
fn the_users_view_is_of_everyone_unless_told_otherwise() {
    let (_home, mut terminal) = open("5", &[]);
    terminal.wait_for("carol");
    terminal.press("aa2");
    terminal.wait_for("16 nodes");
    terminal.press("5");
    terminal.wait_for("carol");
}

#[test]
fn the_nodes_view_obeys_the_filter() {
    let filter = ["--all", "--name", "md_protein"];
    let expected = names("nodes", &filter);
    assert_eq!(expected.len(), 2);
    let (_home, terminal) = open("2", &filter);
    let screen = terminal.wait_for("2 nodes");
    assert!(
        expected.iter().all(|name| screen.contains(name)) && !screen.contains("octo1"),
        "{screen}"
    );
}
