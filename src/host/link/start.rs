//! The shell line that starts slurmtop on another host, and what to say if it is not there.
//!
//! sshd gives the line to the user's own shell, which may be csh or fish. So it is only words in single
//! quotes, with no `!`, backslash or newline in them.

use std::env;

use super::wire::PROTOCOL;
use crate::launch::bash::quote;

/// Begins the line that says why there is nothing to start.
pub const LACKS: &str = "slurmtop-lacks:";
/// What `serve --speaks` prints of a protocol that it knows.
pub const SPEAKS: &str = "yes";

/// An own copy comes first, so that it can stand in for an old one of the site's.
const USUAL_PLACES: &str = r#""$HOME/.local/bin/slurmtop" slurmtop "$HOME/.cargo/bin/slurmtop""#;

/// Runs `$0` in a login shell, since Slurm may be on `PATH` only there. The link is kept on two other
/// descriptors, out of reach of the start-up files, which csh would close. A file that replaces the shell
/// with another drops `-c`, so the line is on the shell's input too.
const LOG_IN: &str = r#"exec 7<&0 8>&1; case $SHELL in *csh|"") s=bash;; *) s=$SHELL;; esac; echo "$0" | "$s" -l -c "$0" >/dev/null"#;

/// Whether this very binary may be offered for a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OwnBinary {
    MayRun,
    CannotRun,
}

/// Whether a path can stand in the line.
pub fn can_hold(path: &str) -> bool {
    !path.is_empty() && !path.contains(|c: char| c.is_control() || "'\"\\!$`".contains(c))
}

/// Builds the line. `arguments` are for `slurmtop serve`, and need no quotes.
pub fn line(program: Option<&str>, arguments: &str) -> String {
    let places = match program {
        None => USUAL_PLACES.to_owned(),
        Some(path) if path.starts_with('/') => format!("\"{path}\""),
        Some(path) => format!("\"$HOME/{}\"", path.trim_start_matches("~/")),
    };
    // Another program may have the name, and may print for ever.
    let start = format!(
        "found=; for p in {places}; do command -v \"$p\" >/dev/null || continue; \
         said=$(\"$p\" serve --speaks {PROTOCOL} 2>&1 </dev/null | head -n 1); \
         test \"$said\" = {SPEAKS} && exec env -u SLURMTOP_START \
         \"$p\" serve {arguments} <&7 >&8 7<&- 8>&-; \
         found=\"$(command -v \"$p\") says: $said\"; done; \
         echo >&8; echo \"{LACKS}$(uname -m) $found\" >&8; exit 2"
    );
    format!("exec env SLURMTOP_START='{start}' sh -c '{LOG_IN}' 'exec sh -c \"$SLURMTOP_START\"'")
}

/// Explains what followed `LACKS`, which is the host's kind of machine and what any program said.
pub fn explain_lack(host: &str, program: Option<&str>, said: &str) -> String {
    let (machine, found) = said.trim().split_once(' ').unwrap_or((said.trim(), ""));
    if !found.is_empty() {
        // This very binary may be the one that cannot run.
        let own = if found.contains("GLIBC") { OwnBinary::CannotRun } else { OwnBinary::MayRun };
        let advice = replace_advice(host, program, machine, own);
        return format!(
            "the slurmtop on {host} is too old, or cannot run there ({found}). {advice}"
        );
    }
    let problem = match program {
        None => format!("slurmtop is not installed on {host}"),
        Some(path) => format!("there is no program {path} on {host}"),
    };
    format!(
        "{problem}. `program` under {} in the configuration can name its path, and this line \
         installs it: {}",
        table_of(host),
        install_line(host, program, machine, OwnBinary::MayRun)
    )
}

/// Says how to replace a slurmtop that does not work. It never advises writing over the user's
/// `program`, which may be a wrapper or something else altogether.
pub fn replace_advice(host: &str, program: Option<&str>, machine: &str, own: OwnBinary) -> String {
    let line = install_line(host, None, machine, own);
    match program {
        None => format!("This line installs one that works: {line}"),
        Some(_) => format!(
            "Take `program` out of {} in the configuration; this line installs one that works: \
             {line}",
            table_of(host)
        ),
    }
}

fn table_of(host: &str) -> String {
    if is_bare_key(host) {
        format!("[hosts.{host}]")
    } else {
        format!("[hosts.{}]", toml::Value::from(host))
    }
}

fn is_bare_key(key: &str) -> bool {
    key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// Gives the line that copies this binary to a host of its own kind, and else builds one for it.
fn install_line(host: &str, program: Option<&str>, machine: &str, own: OwnBinary) -> String {
    // The far side chose this word, and the user is to run the line.
    let machine = if machine == "aarch64" { "aarch64" } else { "x86_64" };
    let path = program.unwrap_or(".local/bin/slurmtop").trim_start_matches("~/");
    let folder = quote(path.rsplit_once('/').map_or(".", |(folder, _)| folder));
    let new = quote(format!("{path}.new"));
    let path = quote(path);
    let there = format!("mkdir -p {folder} && cat >{new} && chmod +x {new} && mv {new} {path}");
    let ssh = format!("ssh {} {}", quote(host), quote(there));
    let is_alike = env::consts::OS == "linux" && env::consts::ARCH == machine;
    if own == OwnBinary::MayRun
        && is_alike
        && let Ok(binary) = env::current_exe()
    {
        return format!("{ssh} <{}", quote(binary.display().to_string()));
    }
    let name = format!("slurmtop-{}-{machine}-linux", env!("CARGO_PKG_VERSION"));
    format!(
        "rustup target add {machine}-unknown-linux-gnu && scripts/release {machine} && \
         tar -xOf dist/{name}.tar.gz {name}/bin/slurmtop | {ssh}  # in slurmtop's checkout"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_holds_nothing_that_csh_or_fish_would_change() {
        let line = line(Some("~/my tools/slurmtop"), "--attach e30");
        assert!(!line.contains(['!', '\\', '\n']), "{line}");
        let outside: Vec<&str> = line.split('\'').step_by(2).collect();
        assert_eq!(outside, ["exec env SLURMTOP_START=", " sh -c ", " ", ""]);
    }

    #[test]
    fn a_binary_that_needs_a_newer_glibc_is_not_offered_again() {
        let said = "x86_64 /home/a/.local/bin/slurmtop says: version `GLIBC_2.34' not found";
        assert!(explain_lack("jz", None, said).contains("scripts/release x86_64"));
    }

    #[test]
    fn a_program_that_the_user_named_is_never_written_over() {
        let advice =
            explain_lack("jz", Some("/bin/ls"), "x86_64 /bin/ls says: unrecognized option");
        assert!(
            advice.contains("mv .local/bin/slurmtop.new ") && !advice.contains("ls.new"),
            "{advice}"
        );
    }

    #[test]
    fn the_far_side_cannot_put_words_in_the_line_that_installs() {
        let line = install_line("jz", None, ";reboot;", OwnBinary::CannotRun);
        assert!(!line.contains("reboot"), "{line}");
    }
}
