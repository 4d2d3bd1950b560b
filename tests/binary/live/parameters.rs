//! A parameter's value reaches the program as it was given, or nothing is submitted.

use super::lab::Lab;

const SWEEP: [&str; 5] = ["sweep", "--gpus", "0", "--until-empty", "--param"];

#[test]
#[ignore = "needs the lab"]
fn a_value_is_filled_in_and_after_here_documents() {
    let lab = Lab::shared();
    let value = "a  b;touch X '$(touch X)' \\";
    let line = "cat > got <<'A'; cat >> got <<-B\nit's $HOME {v}\nA\n\t\"{v}\n\tB\n\
                bash -c 'printf \"%s\\n\" \"$1\"' _ {v} >> got";
    lab.run(&[&SWEEP[..], &[&format!("v={value}"), line]].concat()).exits(0);
    assert_eq!(lab.home.read("got"), format!("it's $HOME {value}\n\"{value}\n{value}\n"));
    assert!(!lab.home.path("X").exists());
}

#[test]
#[ignore = "needs the lab"]
fn a_nested_shell_gets_only_plain_values() {
    let lab = Lab::shared();
    let line = "bash -c 'echo {v} >> got'";
    lab.run(&[&SWEEP[..], &["v=0.1,a;touch X", line]].concat())
        .exits(2)
        .says("{v} goes into text that bash runs")
        .says("\"a;touch X\"")
        .says("pass it as an argument");
    lab.home.write(
        "flow.toml",
        "[[node]]\nname = 'fit'\ncommand = 'eval echo {v}'\nparams = { v = ['$(touch X)'] }",
    );
    lab.run(&["pipeline", "flow.toml"]).exits(2).says("flow.toml:").says("that eval runs");
    assert!(!lab.home.path("slurm").exists());

    lab.run(&[&SWEEP[..], &["v=0.1,1e-4", line]].concat()).exits(0);
    assert_eq!(lab.lines("got"), ["0.1", "1e-4"]);
}
