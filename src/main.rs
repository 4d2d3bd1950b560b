//! The `slurmtop` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    slurmtop::run()
}
