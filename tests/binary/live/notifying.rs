//! Notifications, through the terminal and through the user's command.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::lab::{Lab, SCRIPT};
use crate::support::process::Process;
use crate::support::pty::Terminal;
use crate::support::{texts, until};

fn configure(lab: &Lab, notify: &str) {
    let config = format!("min_interval = 0.2\ninterval = 0.5\n[notify]\n{notify}");
    lab.home.write(".config/slurmtop/config.toml", config);
}

fn told(lab: &Lab) -> Vec<Value> {
    lab.home.read("told").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs the lab"]
fn a_burst_is_one_message_and_a_name_stays_text() {
    let lab = Lab::shared();
    configure(&lab, "on = ['end']\nterminal = ['osc9', 'osc777']\ncommand = 'cat >>told'");
    let id = lab.submit("$(touch hit)\x07", "--array=1-12 --hold", "");
    let mut terminal = Terminal::open(&lab.slurmtop(&["-j", &id, "--until-empty"]));
    terminal.wait_for("touch hit");
    lab.admin(&["scancel", &id]);
    assert_eq!(terminal.exit_status(), 1);
    let [event] = &told(&lab)[..] else { panic!("{:?}", told(&lab)) };
    let message = event["message"].as_str().unwrap();
    assert!(message.starts_with("12 jobs of $(touch hit)") && !message.contains('\x07'), "{event}");
    for start in ["\x1b]9;slurmtop: ", "\x1b]777;notify;slurmtop;"] {
        assert_eq!(terminal.raw().matches(&format!("{start}{message}\x07")).count(), 1);
    }
    assert!(!lab.home.path("hit").exists());
}

#[test]
#[ignore = "needs the lab"]
fn a_start_an_alert_and_a_failure_are_each_told_once_and_an_outage_is_not() {
    let lab = Lab::alone();
    configure(&lab, "command = 'cat >>told'");
    let script = "echo loss=nan; until [ -e gate ]; do sleep 0.3; done; exit 3";
    let id = lab.submit_as("alice", "told", "--hold", script);
    let mut command = lab.slurmtop(&["-j", &id, "--until-empty", "--json"]);
    let wait = lab.start(command.env("SLURM_CONF", lab.client_conf("MessageTimeout", "1")));
    wait.wait_for("PENDING");
    lab.admin(&["scontrol", "release", &id]);
    until("the alert", || lab.home.read("told").contains("not_a_number"));
    lab.change(&[SCRIPT, "pause"], &[SCRIPT, "resume"]);
    wait.wait_for("\"warning\"");
    lab.control("resume");
    lab.open_gate();
    wait.finish().exits(1).prints("\"alert\":\"not_a_number\"");
    let messages = told(&lab);
    let mut events: Vec<&str> =
        messages.iter().flat_map(|message| texts(&message["events"], "event")).collect();
    events.sort_unstable();
    assert_eq!(events, ["alert", "failure", "start"]);
}

#[test]
#[ignore = "needs the lab"]
fn nothing_is_sent_unless_asked_for_and_a_failed_command_is_reported() {
    let lab = Lab::shared();
    let id = lab.submit("silent", "--hold", "");
    let open = || {
        let terminal = Terminal::open(&lab.slurmtop(&["-j", &id, "--until-empty"]));
        terminal.wait_for("silent");
        terminal
    };
    let mut plain = open();
    configure(&lab, "terminal = ['bell']\ncommand = 'echo no mail >&2; exit 4'");
    let mut asked = open();
    lab.admin(&["scancel", &id]);
    assert_eq!([plain.exit_status(), asked.exit_status()], [1, 1]);
    assert_eq!([&plain, &asked].map(|terminal| terminal.raw().contains('\x07')), [false, true]);
    assert!(asked.raw().contains("status 4: no mail"));
}

#[test]
#[ignore = "needs the lab"]
fn ctrl_c_ends_the_wait_for_a_command_that_hangs() {
    let lab = Lab::shared();
    configure(&lab, "on = ['end']\ncommand = 'echo $$ >pid; exec sleep 600'");
    let id = lab.submit("unheard", "--hold", "");
    let wait = lab.start(&mut lab.slurmtop(&["-j", &id, "--until-empty"]));
    wait.wait_for("PENDING");
    lab.admin(&["scancel", &id]);
    until("the command", || lab.home.read("pid").ends_with('\n'));
    wait.signal(Signal::SIGINT);
    wait.finish().exits(130);
    let command = Process(lab.home.read("pid").trim().parse().unwrap());
    until("the command to end", || command.has_ended());
}
