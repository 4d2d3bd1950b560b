//! The source keeps to the layers of docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. A module may import only from the lines below its own.
const LAYERS: &str = "cli
    ui bridge serve
    task
    output request
    submit
    session
    source
    config
    host
    monitor launch
    insight
    scheduler
    query
    plan
    model text";
/// Every layer below this one is pure.
const LOWEST_WITH_IO: &str = "host";
const IO: &str = r"(?x) \b(tokio|nix|libc|tempfile|etcetera|fastrand|crossterm)::
    | \bstd::(\{[^;]*)?\b(fs|io|env|process|net|thread)\b | \b(Instant|SystemTime|Utc|Local)::now\b
    | \.(exists|is_file|is_dir|metadata|canonicalize|read_dir|read_link)\(\) | \b(e?print(ln)?|dbg)!";

fn layer(module: &str) -> Option<usize> {
    LAYERS.lines().position(|line| line.split_whitespace().any(|name| name == module))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// What is wrong with the file at `path` under `src`. Its tests are not looked at.
fn faults(path: &str, source: &str) -> Vec<String> {
    let module = path.split('/').next().unwrap();
    let Some(own) = layer(module) else { return vec![format!("{module} is in no layer")] };
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    // nix's `Signal` is only a list of names.
    let harmless = Regex::new("(?m)^ *//.*|use nix::sys::signal::Signal;").unwrap();
    let source = harmless.replace_all(source, "");
    // As many `super`s as this reach the crate's root too.
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let import = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w*)")).unwrap();
    let mut faults = Vec::new();
    for (_, [other]) in import.captures_iter(&source).map(|found| found.extract()) {
        if other != module && layer(other).is_none_or(|theirs| theirs <= own) {
            faults.push(format!("{path} imports {other:?}, which is not in a layer below it"));
        }
    }
    if Some(own) > layer(LOWEST_WITH_IO) {
        let calls = Regex::new(IO).unwrap();
        faults.extend(
            calls.find_iter(&source).map(|call| format!("{path} does I/O: {}", call.as_str())),
        );
    }
    faults
}

#[test]
fn imports_go_one_way_and_pure_modules_do_no_io() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for file in files_in(&root) {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let is_for_tests = path.starts_with("fuzz/")
            || path.ends_with("/tests.rs")
            || path.contains("/tests/")
            || path == "testing.rs";
        if path.ends_with(".rs") && !is_for_tests && !["lib.rs", "main.rs"].contains(&path) {
            found.extend(faults(path, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    for (path, source) in [
        ("query/store.rs", "use crate::insight::fit;"),
        ("ui/app.rs", "let screen = crate::bridge::screen();"),
        ("plan/mod.rs", "use super::launch::script;"),
        ("plan/run.rs", "use crate::{model, host};"),
        ("insight/fit.rs", "use std::{fmt, fs};"),
        ("monitor/wait.rs", "let now = Utc::now();"),
        ("launch/site.rs", "if path.exists() {}"),
        ("extra/mod.rs", ""),
    ] {
        assert_eq!(faults(path, source).len(), 1, "{source}");
    }
    assert_eq!(faults("host/files.rs", "use std::fs;\nuse crate::model::job;"), [""; 0]);
}
