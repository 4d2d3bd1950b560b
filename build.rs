//! Builds in every site profile under assets/sites, so that adding a site needs no code.

use std::fmt::Write;
use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=assets/sites");
    let mut paths = fs::read_dir("assets/sites")?
        .map(|entry| entry?.path().canonicalize())
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let mut list = String::new();
    for path in
        paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
    {
        let _ =
            write!(list, "({:?}, include_str!({path:?})),", path.file_stem().unwrap_or_default());
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("sites.rs"),
        format!("&[{list}]"),
    )
}
