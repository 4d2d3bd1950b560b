//! Real bash is the judge. A line is run once with a plain word typed in each placeholder, and once
//! filled, with a value full of syntax. The two must print the same but for that word.

use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use tempfile::TempDir;

use super::*;
use crate::plan::values::Param;
use crate::testing::seeded;

const TYPED: &str = "TYPED";
const HOSTILE: &str = "a  b;touch X\n'$(touch X)' \"`touch X`\" \\ * & \\\\ $HOME\nEOF\nEND\n)}z";

fn params(value: &str) -> [Param; 1] {
    [Param { name: "v".into(), values: vec!["1".into(), value.into()] }]
}

/// Returns what a script prints. No value may have run.
fn bash(script: &str, value: &str) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new("bash");
    command.args(["-c", script]).env("SLURMTOP_PARAM_v", value).current_dir(&folder);
    let output = command.output().unwrap();
    assert!(!folder.path().join("X").exists(), "the value ran in {script}");
    output.stdout
}

fn filled_prints(line: &str, value: &str) -> String {
    if let Err(problem) = check_values(line, &params(value)) {
        panic!("{line}: {problem}");
    }
    String::from_utf8(bash(&fill(line, &params(value)), value)).unwrap()
}

fn typed_prints(line: &str, value: &str) -> String {
    String::from_utf8(bash(&line.replace("{v}", value), "")).unwrap()
}

fn refusal(line: &str, value: &str) -> String {
    check_values(line, &params(value)).expect_err(line).message
}

#[test]
fn the_shells_own_braces_are_left_alone() {
    let line = r#"v=own; printf '<%s>' {v} \{v} {other} ${v} '${v}' # {v}"#;
    assert_eq!(filled_prints(line, "x"), "<x><{v}><{other}><own><${v}>");
}

#[test]
fn a_parameter_is_used_by_its_placeholder_or_its_variable() {
    let is_used = |line: &str| unused(&[line.to_owned()], &params("x")).is_empty();
    assert!(is_used("echo {v}") && is_used("bash -c 'echo $SLURMTOP_PARAM_v'"));
    assert!(!is_used("echo ${v} # {v}") && !is_used("echo $SLURMTOP_PARAM_v2"));
}

#[test]
fn a_here_document_without_a_placeholder_is_unchanged() {
    let line = "cat <<'EOF'\n$a `b` \\\nEOF\necho `echo \\$a`";
    assert_eq!(fill(line, &params("x")), line);
}

#[test]
fn a_here_document_may_end_with_the_line_or_its_substitution() {
    for line in [
        "cat <<'EOF'\n$a {v}",
        "cat <<'EOF'\n$a {v}\n",
        "cat <<''\n$a {v}\n\nprintf %s {v}",
        "cat <<EOF\nit's\\\nEOF\n{v}\nEOF\nprintf %s {v}",
        "x=$(cat <<'EOF'\nit's {v}\nEOF)\nprintf %s \"$x\" {v}",
        "cat <<EOF; printf %s \"$(\nprintf %s {v})\"\n'{v}\nEOF",
    ] {
        let expected = typed_prints(line, TYPED);
        assert!(expected.contains(TYPED), "{line}");
        assert_eq!(filled_prints(line, HOSTILE).replace(HOSTILE, TYPED), expected, "{line}");
    }
}

#[test]
fn arithmetic_takes_whole_numbers_and_nothing_else() {
    for line in [
        "echo $(({v} * 2))",
        "echo \"$(( (1 << 2) - {v} ))\"",
        "echo $[{v} + 1]",
        "((x = {v} + 1)); echo $x",
        "for ((i = {v}; i < 5; i++)) do echo $i; done",
        "x=abcdefg; echo ${x:1:{v}} \"${x: {v}}\"",
        "let x={v}+1; echo $x",
        "declare -i x={v}; echo $x",
        "[[ 1 < 2 && ({v} -lt 9) ]] && echo less",
        "cat <<EOF\n$(({v} + 1))\nEOF",
        "echo `echo $(({v}))`",
    ] {
        for value in ["3", "-2"] {
            assert_eq!(filled_prints(line, value), typed_prints(line, value), "{line}");
        }
        for value in ["0.1", "a[$(touch X)]", "1+1", "large", ""] {
            assert!(refusal(line, value).contains("only whole numbers"), "{line}");
        }
    }
}

#[test]
fn a_command_inside_arithmetic_takes_any_value() {
    let line = "echo $(($(printf %s {v} | wc -c) + 1)) $((printf %s {v}) | wc -c)";
    assert_eq!(filled_prints(line, "a b"), "4 3\n");
}

#[test]
fn a_subscript_takes_plain_values() {
    for line in [
        "declare -A a=([big]=7); echo ${a[{v}]}",
        "declare -A a; a[{v}]=7; echo ${a[big]}",
        "declare -A a=([{v}]=7); echo ${a[big]}",
    ] {
        assert_eq!(filled_prints(line, "big"), "7\n");
        assert!(refusal(line, "a[$(touch X)]").contains("subscript"), "{line}");
    }
}

#[test]
fn a_place_where_bash_expands_no_variable_is_refused() {
    assert!(refusal("for i in {1..{v}}; do :; done", "3").contains("$(seq 1 {v})"));
    assert!(refusal("echo ${rate_{v}}", "3").contains("variable's name"));
    assert!(refusal("cat <<'{v}'\n{v}\n", "3").contains("delimiter"));
    assert_eq!(filled_prints("echo {a,{v}} {v}..{v}; eval echo {1..{v}}", "2"), "a 2 2..2\n1 2\n");
}

#[test]
fn endless_nesting_is_refused() {
    for opening in ["$(", "\"${x:-", "a=(", "$[", "$(cat <<E\n"] {
        assert!(refusal(&opening.repeat(5000), "1").contains("nests"), "{opening}");
    }
}

#[test]
fn a_nested_shell_takes_plain_values_and_refuses_the_rest() {
    for line in [
        "bash -c 'echo {v}'",
        "/bin/sh -ec \"echo {v}\"",
        "A=1 env B=2 timeout 9 bash --norc -eo pipefail -c -- 'echo {v}'",
        "\"$BASH\" 2>&1 -c $'echo {v}'",
        "$(command -v bash) -c \\\n 'echo {v}'",
        "if true; then eval echo {v}; fi",
        "echo \"$(command eval 'echo {v}')\"",
        "echo `sh -c 'echo {v}'`",
        "trap 'echo {v}' EXIT",
        "bash <<EOF\necho {v}\nEOF",
        "bash -s one <<-'EOF'\n\techo {v}\n\tEOF",
        "cat <<EOF |\necho {v}\nEOF\nsh",
        "sh <<< 'echo {v}'",
        "echo echo {v} | cat | sh -",
        "{ echo echo {v}; echo; } | (true; sh)",
        "for i in 1; do echo echo {v}; done | sh",
        "while read -r x; do eval \"$x\"; done <<< 'echo {v}'",
        "bash <(echo echo {v})",
        "source /dev/stdin <<< 'echo {v}'",
        "bash -c \"$(cat <<'EOF'\necho {v}\nEOF\n)\"",
        "x='echo {v}'; y=\"$x\"; eval \"${y}\"",
        "for x in {v}; do sh -c \"echo $x\"; done",
        "cat > job.sh <<EOF\necho {v}\nEOF\nbash ./job.sh",
        "echo echo {v} | tee job > /dev/null; chmod +x job; ./job",
        "echo {v} | xargs -I@ sh -c 'echo @'",
        "find . -maxdepth 0 -exec sh -c 'echo {v}' \\;",
        "flock lock -c 'echo {v}'",
    ] {
        let plain = "1e-4,é/a_b:c=d@5%+";
        assert_eq!(filled_prints(line, plain), format!("{plain}\n"), "{line}");
        let message = refusal(line, "a;touch X");
        assert!(message.starts_with("{v} goes into") && message.contains("\"a;touch X\""));
    }
}

#[test]
fn a_value_that_is_only_piped_to_a_file_may_be_anything() {
    assert_eq!(filled_prints("source /dev/null && echo {v} | tee /dev/null", "a;b c"), "a;b c\n");
    assert!(check_values("gen --prompt {v} | tee log; bash run.sh", &params("a;b c")).is_ok());
}

#[test]
fn programs_that_start_a_shell_elsewhere_are_known() {
    for (line, program) in [
        ("srun -n 1 bash -lc 'train {v}'", "bash"),
        ("apptainer exec image.sif zsh -c 'train {v}'", "zsh"),
        ("ssh -p 22 host train {v}", "ssh"),
        ("ssh host <<EOF\ntrain {v}\nEOF", "ssh"),
        ("su bob -c 'train {v}'", "su"),
        ("runuser bob --command='train {v}'", "runuser"),
        ("sudo -iu bob train {v}", "sudo"),
        ("sbatch --wrap 'train {v}'", "sbatch"),
        ("sbatch <<EOF\n#!/bin/sh\ntrain {v}\nEOF", "sbatch"),
        ("parallel train {v} ::: 1 2", "parallel"),
    ] {
        assert!(refusal(line, "a b").contains(&format!("that {program} runs")), "{line}");
        assert_eq!(check_values(line, &params("0.1")), Ok(()));
    }
}

#[test]
fn a_value_that_stays_data_for_a_nested_shell_may_be_anything() {
    for line in [
        "bash -c 'printf %s \"$1\"' _ {v}",
        "bash -c \"printf %s $(printf %q {v})\"",
        "printf -v x %q {v}; eval \"printf %s $x\"",
        "bash -c 'printf %s \"$SLURMTOP_PARAM_v\"'",
        "export x={v}; sh -c 'printf %s \"$x\"'",
        "bash -s {v} <<'EOF'\nprintf %s \"$1\"\nEOF",
        "printf %s {v} | bash -c cat",
        "true --strategy parallel --prompt {v}; printf %s {v}",
        "echo 'printf %s \"$1\"' > run.sh; bash run.sh {v}",
        "eval \"$(echo true)\"; : eval {v}; printf %s {v}; echo true | sh",
    ] {
        assert_eq!(filled_prints(line, HOSTILE), HOSTILE, "{line}");
    }
}

fn joined(parts: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    prop::collection::vec(parts, 1..4).prop_map(|parts| parts.concat())
}

fn one_of(texts: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(texts).prop_map(str::to_owned)
}

/// Puts generated text in the place of the `@` in one of the forms.
fn within(
    forms: &'static [&'static str],
    inside: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    (select(forms), inside).prop_map(|(form, inside)| form.replace('@', &inside))
}

/// What may stand both in double quotes and in a here-document.
fn expanding(inner: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    let in_backticks =
        |script: String| format!("`{}\n`", script.replace('\\', r"\\").replace('`', r"\`"));
    prop_oneof![
        4 => one_of(&["{v}", "{v}", "'{v}'", "'", " #", "(", ")", "<<A ", r"\$ ", r"\\-", r"\`"]),
        1 => one_of(&["${u:-{v}}", "${u:-'{v}'}", "${s#{v}}", "${s/b/{v}}", "$((1<<2))", "${#s}"]),
        2 => within(&["$( @\n)"], inner.clone()),
        1 => inner.prop_map(in_backticks),
    ]
}

fn word(inner: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    joined(prop_oneof![
        one_of(&["{v}", "a#", r"\'", "\\\"", r"\(", "${u:-{v}}", "${u:-\"}\"}", "$[1<<2]"]),
        within(&["'@'"], joined(one_of(&["{v}", "\"", "$( ", "`", "\\ ", " #", "\n", "<<A"]))),
        within(&["$'@'"], joined(one_of(&["{v}", r"\'", r"\t", r"\\-", "\"", ")"]))),
        within(&["\"@\"", "$\"@\""], joined(expanding(inner))),
    ])
}

fn script(inner: BoxedStrategy<String>, level: usize) -> BoxedStrategy<String> {
    let literal = one_of(&["{v}", "{v}", "'", "\"", "$s ", "$(", "`", "\\ ", "\\\n-", "\nEND\n"]);
    let text = prop_oneof![expanding(inner.clone()), one_of(&["\"", "\"{v}\"", "\n\t"])];
    let documents = prop_oneof![
        within(&["cat <<EOF\n@\nEOF", "cat <<- EOF | cat # it's\n\t@\n\tEOF"], joined(text)),
        within(
            &[
                "cat <<'EOF'\n@\nEOF",
                "cat <<-\\EOF && printf %s {v}\n\t@\n\tEOF",
                "cat <<\"an EOF\"\n@\nan EOF",
                "cat <<EOF1 && cat <<E'O'F2\n'{v}\nEOF1\n@\nEOF2",
            ],
            joined(literal)
        ),
    ];
    let command = prop_oneof![
        within(
            &["printf '<%s>' @", "cat <<< @", "x=@; [[ $x == @ && (a < b) ]] && printf same",],
            word(inner.clone())
        ),
        // Bash misreads quotes in backticks inside an array, so little is nested there.
        within(
            &["a=(x @ # it's\n); printf '<%s>' \"${a[1]}\""],
            word(Just("printf %s {v}".to_owned()).boxed())
        ),
        documents.prop_map(move |document| number_delimiters(&document, level)),
        within(
            &[
                "case a in b|c) ;; a) @\n;; esac",
                "case {v} in\n(b) echo esac;;\n{v}) @\nesac",
                "( @\n)",
                "f() { @\n}; f",
                "# don't \"{v}\n@",
                "((1 << 2)) && if true; then @\nfi",
                "cat <( @\n)",
            ],
            inner
        ),
    ];
    prop::collection::vec(command, 1..3).prop_map(|commands| commands.join("\n")).boxed()
}

/// A here-document inside another needs a delimiter of its own.
fn number_delimiters(document: &str, level: usize) -> String {
    document.replace("EOF", &format!("E{level}OF")).replace("E'O'F", &format!("E{level}'O'F"))
}

fn scripts() -> BoxedStrategy<String> {
    (0..3).fold(Just("printf '[%s]' {v}".to_owned()).boxed(), script)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_word_comes_back_byte_for_byte(word in prop::collection::vec(prop_oneof![select(&b"'\"\\$`\n\r ~*#;"[..]), 1..=255_u8], 0..12)) {
        prop_assert_eq!(bash(&format!("printf %s {}", quote(&word)), ""), word);
    }

    #[test]
    fn a_value_is_read_as_a_plain_word_typed_there_would_be(script in scripts()) {
        let line = format!("s=abc\n{script}\nprintf '<%s>' {{v}}");
        let expected = typed_prints(&line, TYPED);
        // Bash itself cannot read every nesting.
        prop_assume!(expected.ends_with("<TYPED>"));
        prop_assert_eq!(filled_prints(&line, HOSTILE).replace(HOSTILE, TYPED), expected);
    }

    #[test]
    fn a_nested_shell_is_found_wherever_it_stands(before in scripts(), after in scripts()) {
        let line = format!("{before}\nsh -c 'echo {{v}}'\n{after}");
        prop_assert!(check_values(&line, &params("a;b")).is_err());
    }

    #[test]
    fn any_text_can_be_read(line in joined(joined(joined(one_of(&[
        "{v}", "$", "(", ")", "((", "`", "\\", "'", "\"", "<<", "E", "\n", "${", "}", "[", "]=", " ", "é",
        "|", ";;", "case ", "sh ", "-c ", "#", ">",
    ]))))) {
        fill(&line, &params("x"));
        check_values(&line, &params("x")).ok();
    }
}
