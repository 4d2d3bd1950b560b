//! The dashboard in a pseudo-terminal, on recorded replies.

use nix::sys::signal::Signal;

use crate::support::process::Process;
use crate::support::pty::{ENTER, ESCAPE, Terminal};
use crate::support::{BINARY, Home, fixture, until};

fn dashboard(home: &Home, args: &[&str]) -> Terminal {
    let terminal = Terminal::open(home.slurmtop(&["--replay", &fixture("queue")]).args(args));
    terminal.wait_for("Imagenet_resnet152_b");
    terminal
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let home = Home::new();
    for (keys, signal, status) in [
        ("q", None, 0),
        ("\x03", None, 130),
        ("/x\x03", None, 130),
        ("", Some(Signal::SIGTERM), 143),
        ("", Some(Signal::SIGHUP), 129),
    ] {
        let mut terminal = dashboard(&home, &[]);
        assert!(!terminal.is_restored());
        terminal.press(keys);
        signal.inspect(|signal| terminal.signal(*signal));
        assert_eq!(terminal.exit_status(), status);
        assert!(terminal.is_restored(), "{keys:?} {signal:?}");
    }
}

#[test]
fn quitting_a_wait_is_not_success() {
    let mut terminal = dashboard(&Home::new(), &["--until-empty", "--name", "Imagenet"]);
    terminal.wait_for("waiting for 3 jobs");
    terminal.press("q");
    assert_eq!(terminal.exit_status(), 130);
    assert!(
        terminal.is_restored()
            && terminal.screen().contains("Interrupted; the jobs are left alone.")
    );
}

#[test]
fn ctrl_z_gives_the_shell_back_and_fg_returns() {
    let home = Home::new();
    let mut terminal =
        Terminal::open(home.command("/bin/bash").args(["--norc", "--noediting", "-i"]));
    terminal.press(&format!("{BINARY} --demo\n"));
    terminal.wait_for("My jobs");
    terminal.press("\x1a");
    terminal.wait_for("Stopped");
    assert!(terminal.is_restored());
    terminal.press("fg\n");
    terminal.wait_for("My jobs");
    terminal.press("?");
    terminal.wait_for("refresh now");
    terminal.press("qq");
    until("the shell", || terminal.is_restored());
}

#[test]
fn it_survives_shrinking_to_one_cell() {
    let mut terminal = dashboard(&Home::new(), &[]);
    terminal.resize(1, 1);
    terminal.wait_without("Partitions");
    terminal.press("jG?q/a\r");
    terminal.resize(80, 24);
    terminal.wait_for("My jobs /a");
}

#[test]
fn keys_filter_unfold_and_switch_owner() {
    let mut terminal = dashboard(&Home::new(), &[]);
    terminal.press(&format!("/lr_{ENTER}"));
    terminal.wait_without("Imagenet");
    terminal.press(ENTER);
    terminal.wait_for("778293_[4-77%3]");
    terminal.press("y");
    until("the id to be copied", || terminal.raw().contains("\x1b]52;c;Nzc4Mjkz\x07"));
    terminal.press(ESCAPE);
    terminal.wait_for("Imagenet");
    terminal.press("a/bob");
    terminal.wait_for_line(&["md_protein", "bob"]);
}

#[test]
fn the_mouse_selects_scrolls_and_sorts() {
    let mut terminal = dashboard(&Home::new(), &[]);
    // The rows move until the partitions are in.
    terminal.wait_for("gpu_p6    ■");
    terminal.click("lr_scan");
    terminal.wait_for_line(&["▸", "lr_scan"]);
    terminal.press("\x1b[<65;5;15M");
    terminal.wait_for_line(&["▸", "778292"]);
    terminal.click("NAME");
    terminal.wait_until("sorting by name", |screen| {
        screen.contains("NAME▾")
            && screen.find("held").is_some_and(|held| Some(held) < screen.find("Imagenet"))
    });
}

#[test]
fn hostile_names_do_not_reach_the_terminal() {
    let terminal = Terminal::sized(&Home::new().slurmtop(&["--replay", &fixture("names")]), 80, 40);
    terminal.wait_for(r"two\nlines");
    terminal.wait_for("xxxx…");
    assert!(!terminal.raw().contains("\x1b]0;") && !terminal.raw().contains(['\x07', '\u{202e}']));
}

#[test]
fn no_color_and_an_ascii_locale_are_honoured() {
    let home = Home::new();
    let terminal =
        Terminal::open(home.slurmtop(&["--demo"]).env("NO_COLOR", "1").env("LC_ALL", "C"));
    terminal.wait_for_line(&["gpu_p6", "####"]);
    terminal.wait_for_line(&["|>", "align"]);
    assert!(terminal.raw().is_ascii() && !terminal.raw().contains("38;5"));
}

#[test]
fn plain_prints_once_even_on_a_terminal() {
    let home = Home::new();
    let mut terminal = Terminal::sized(&home.slurmtop(&["--demo", "--plain"]), 120, 50);
    assert_eq!(terminal.exit_status(), 0);
    assert!(
        terminal.screen().contains("Imagenet_resnet101") && !terminal.raw().contains("\x1b[?1049h")
    );
}

#[test]
fn nothing_is_written_while_the_screen_stays_the_same() {
    let home = Home::new();
    home.stand_in("squeue", "echo >> polls; exit 1");
    home.write("config.toml", "min_interval = 0.01");
    let mut terminal = Terminal::open(&home.slurmtop(&["--config", "config.toml"]));
    terminal.wait_for("Not available: squeue");
    terminal.wait_for("Not available: sinfo");
    until("the end of the frame", || terminal.raw().ends_with("\x1b[?25l"));
    let (written, polls) = (terminal.written(), home.read("polls").len());
    until("ten more polls", || {
        terminal.press("r");
        home.read("polls").len() >= polls + 10
    });
    assert_eq!(&terminal.raw()[written..], "");
}

/// A process that has left the terminal's session is sent no SIGHUP when that closes.
#[test]
fn a_terminal_that_closes_ends_it_with_or_without_a_signal() {
    // A process that was stopped meets all that the closing causes at once, and takes it in any order.
    for (own_session, stopped) in
        [(false, false), (true, false)].into_iter().chain([(false, true), (true, true)].repeat(4))
    {
        let home = Home::new();
        home.stand_in("squeue", "[ \"$1\" = --version ] && exit; echo $$ > pid; exec sleep 1000");
        let pty = nix::pty::openpty(None, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            nix::fcntl::fcntl(end, nix::fcntl::F_SETFD(nix::fcntl::FdFlag::FD_CLOEXEC)).unwrap();
        }
        let mut command = home.command("/usr/bin/setsid");
        command.args((!own_session).then_some("--ctty")).arg(BINARY);
        let end = || pty.slave.try_clone().unwrap();
        let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        until("squeue to start", || !home.read("pid").is_empty());
        let pid = nix::unistd::Pid::from_raw(child.id().cast_signed());
        let send = |signal| nix::sys::signal::kill(pid, stopped.then_some(signal)).unwrap();
        send(Signal::SIGSTOP);
        drop(pty);
        send(Signal::SIGCONT);
        until("the end", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(129));
        let squeue = Process(home.read("pid").trim().parse().unwrap());
        until("squeue to end", || squeue.has_ended());
    }
}
