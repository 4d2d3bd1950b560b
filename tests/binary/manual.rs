//! The completions and the manual page, against `--help`.

use crate::support::{BINARY, Home, Ran, run};

fn subcommands() -> Vec<String> {
    let help = run(&["--help"]).exits(0).stdout;
    let listed = help.split_once("See the cluster:\n").unwrap().1.split_once("Options:").unwrap().0;
    let names = listed.lines().filter(|line| line.starts_with("  "));
    names.map(|line| line.split_whitespace().next().unwrap().to_owned()).collect()
}

#[test]
fn the_manual_has_every_subcommand_and_option_and_nothing_private() {
    let page = run(&["man"]).exits(0).stdout.replace("\\-", "-");
    assert!(page.contains(".SH \"EXIT STATUS\"") && !page.to_lowercase().contains("bridge"));
    let names = subcommands();
    assert!(names.len() > 15, "{names:?}");
    for name in names.iter().filter(|name| *name != "help") {
        assert!(page.contains(&format!(".SH \"SLURMTOP {}\"", name.to_uppercase())), "{name}");
        let help = run(&[name, "--help"]).exits(0).stdout;
        let defining =
            help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let options =
            defining.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
        for option in options.map(|word| word.trim_end_matches(|c: char| !c.is_alphabetic())) {
            assert!(page.contains(option), "{name} {option}");
        }
    }
}

#[test]
fn bash_completes_subcommands_and_their_options() {
    let complete = |line: &str| {
        let script = format!(
            "source <({BINARY} completions bash); COMP_WORDS=(slurmtop {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _slurmtop slurmtop \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        Ran::of(Home::new().command("/bin/bash").args(["-c", &script])).exits(0).stdout
    };
    assert_eq!(complete("p"), "partitions pipeline publish\n");
    assert_eq!(complete("sweep --max-r"), "--max-running\n");
    assert_eq!(complete("jobs --reda"), "--redact\n");
}
