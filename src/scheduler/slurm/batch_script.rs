//! What the bytes of a batch script say: whether it can run at all, and whether it requeues itself.

use memchr::memmem;

use crate::model::error::BadRequest;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
/// Byte-order marks, and `#` without one, in either order of bytes.
const UTF16_STARTS: [&[u8]; 4] = [b"\xff\xfe", b"\xfe\xff", b"#\0", b"\0#"];

/// Refuses a script for the first cause that its author would have to mend.
pub fn check(script: &[u8]) -> Result<(), BadRequest> {
    let problem = if script.trim_ascii().is_empty() {
        "it is empty"
    } else if UTF16_STARTS.iter().any(|start| script.starts_with(start)) {
        "it is saved as UTF-16, which sbatch cannot read; save it as UTF-8, or convert it with \
         dos2unix"
    } else if script.starts_with(UTF8_MARK) {
        "it begins with a byte-order mark (BOM), which hides its #! from sbatch; remove that \
         with dos2unix"
    } else if !script.starts_with(b"#!") {
        "a batch script must begin with #!, as in #!/bin/bash"
    } else if memmem::find(script, b"\r\n").is_some() {
        "it has DOS line breaks (CRLF), which sbatch refuses; convert it with dos2unix"
    } else if has_cr_line_ends(script) {
        "its lines end in a bare carriage return (CR), so they would be read as one; convert it \
         with mac2unix"
    } else if script.contains(&0) {
        "it has a NUL byte, which sbatch refuses"
    } else {
        return Ok(());
    };
    Err(problem.into())
}

/// Whether a CR stands in the `#!` line or a directive. Elsewhere it may be meant, as in a `printf`.
fn has_cr_line_ends(script: &[u8]) -> bool {
    let mut lines = script.split(|byte| *byte == b'\n').enumerate();
    lines.any(|(index, line)| (index == 0 || line.starts_with(b"#SBATCH")) && line.contains(&b'\r'))
}

/// Whether a line that is not a comment calls `scontrol requeue`.
pub fn calls_requeue(script: &str) -> bool {
    let mut lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| line.split_once("scontrol").is_some_and(|(_, rest)| rest.contains("requeue")))
}
