//! Builds in every site profile under assets/sites, so that adding a site needs no code, and the
//! Python package, so that `slurmtop dask` needs no wheel.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    embed("assets/sites", "toml", "sites.rs", |path| path.file_stem().unwrap_or_default().into())?;
    embed("python/slurmtop", "py", "package.rs", |path| path.iter().skip(1).collect())
}

/// Writes a list of each file's name and text.
fn embed(folder: &str, ending: &str, output: &str, name: fn(&Path) -> PathBuf) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let (mut unseen, mut files) = (vec![PathBuf::from(folder)], Vec::new());
    while let Some(path) = unseen.pop() {
        if path.is_dir() {
            unseen.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|extension| extension == ending) {
            files.push(path);
        }
    }
    files.sort();
    let mut list = String::new();
    for path in files {
        let _ = write!(list, "({:?}, include_str!({:?})),", name(&path), path.canonicalize()?);
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join(output),
        format!("&[{list}]"),
    )
}
