//! Finds processes on this machine by what stands on their command lines.

use std::fs;

/// The ids of the processes that have `word` as an argument, or within one between spaces or after `=`.
pub fn processes_with(word: &str) -> Vec<String> {
    let mut ids = Vec::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let id = process.file_name().display().to_string();
        let Ok(line) = fs::read(process.path().join("cmdline")) else { continue };
        let mut words = line.split(|byte| b"\0 =".contains(byte));
        if id.parse::<u32>().is_ok() && words.any(|own| own == word.as_bytes()) {
            ids.push(id);
        }
    }
    ids
}
