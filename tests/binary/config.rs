//! Configuration files, good and bad.

use std::fs;

use crate::support::pty::Terminal;
use crate::support::{Home, Ran, fixture, run};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/config.toml");

/// The first line of each file says what its error must hold, from the line number on.
#[test]
fn each_bad_file_gets_its_line_and_cause() {
    let files: Vec<_> =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bad-config")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let path = file.unwrap().path().display().to_string();
        let content = fs::read_to_string(&path).unwrap();
        let expected = content.lines().next().unwrap().strip_prefix("# expect: ").unwrap();
        run(&["--demo", "--config", &path]).exits(2).says(&format!("{path}:{expected}"));
    }
}

#[test]
fn the_example_loads_as_it_is_and_as_windows_would_save_it() {
    run(&["--demo", "--config", EXAMPLE]).exits(0);
    let home = Home::new();
    home.write(
        "windows.toml",
        format!("\u{feff}{}", fs::read_to_string(EXAMPLE).unwrap().replace('\n', "\r\n")),
    );
    home.run(&["--demo", "--config", "windows.toml"]).exits(0);
}

#[test]
fn a_named_file_must_exist() {
    run(&["--demo", "--config", "none.toml"]).exits(2).says("cannot read none.toml");
}

#[test]
fn a_user_cannot_go_below_the_sites_floor() {
    let home = Home::new();
    home.write(".config/slurmtop/config.toml", "min_interval = 1");
    let mut command =
        home.slurmtop(&["--demo", "--until-empty", "--timeout", "1", "--interval", "2"]);
    Ran::of(command.env("SLURMTOP_SITE_CONFIG", home.write("site.toml", "min_interval = '30s'")))
        .says("raised to 30s");
}

#[test]
fn the_users_file_chooses_columns_and_colours() {
    let home = Home::new();
    home.write(
        ".config/slurmtop/config.toml",
        "columns = ['name', 'account']\ncolors.accent = '#102030'",
    );
    let terminal = Terminal::open(&home.slurmtop(&["--replay", &fixture("queue")]));
    let screen = terminal.wait_for_line(&["lr_scan", "xyz@v100"]);
    assert!(!screen.contains("WHERE OR WHY"));
    assert!(terminal.raw().contains("38;2;16;32;48"));
}
