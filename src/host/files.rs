//! Reads whole files within a limit, so that a wrong path, such as a device or a data set, cannot
//! fill memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large(limit));
    }
    drain(file, limit)
}

/// Reads to the end, and fails if there are more than `limit` bytes.
pub fn drain(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut reader = reader.take(limit);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    if reader.into_inner().read(&mut [0])? > 0 {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

pub fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", limit >> 20))
}
