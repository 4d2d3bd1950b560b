//! Files that one process writes and others read at any moment. Each is replaced whole, and carries a
//! checksum, so a reader gets all of one version or an error.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::files::too_large;
use crate::scheduler::LARGEST_REPLY;

const FORMAT: u32 = 1;
const LONGEST_HEADER: u64 = 1 << 20;

/// The first line. The second is the header, and the rest is the body.
#[derive(Serialize, Deserialize)]
struct Seal {
    format: u32,
    header_sum: u32,
    body_sum: u32,
}

/// A file whose header has been read.
pub struct Sealed<H> {
    pub header: H,
    body_sum: u32,
    length: u64,
    rest: BufReader<File>,
}

pub fn write(path: &Path, mode: u32, header: &impl Serialize, body: &[u8]) -> io::Result<()> {
    let header = serde_json::to_string(header)? + "\n";
    let seal = Seal { format: FORMAT, header_sum: sum(header.as_bytes()), body_sum: sum(body) };
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all((serde_json::to_string(&seal)? + "\n" + &header).as_bytes())?;
    file.write_all(body)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.persist(path)?;
    Ok(())
}

/// Opens a regular file that `check` accepts. What is checked is the file that was opened, not its path.
pub fn open<H: DeserializeOwned>(
    path: &Path,
    check: impl FnOnce(&Metadata) -> io::Result<()>,
) -> io::Result<Sealed<H>> {
    let file = File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    check(&metadata)?;
    if metadata.len() > LARGEST_REPLY {
        return Err(too_large(LARGEST_REPLY));
    }
    let mut rest = BufReader::new(file);
    let seal: Seal = serde_json::from_slice(&line(&mut rest)?).map_err(|_| damaged())?;
    if seal.format != FORMAT {
        return Err(io::Error::other("another version of slurmtop wrote it"));
    }
    let header = line(&mut rest)?;
    if sum(&header) != seal.header_sum {
        return Err(damaged());
    }
    let header = serde_json::from_slice(&header)?;
    Ok(Sealed { header, body_sum: seal.body_sum, length: metadata.len(), rest })
}

impl<H> Sealed<H> {
    pub fn read(self) -> io::Result<(H, Vec<u8>)> {
        let mut body = Vec::with_capacity(self.length as usize);
        self.rest.take(self.length).read_to_end(&mut body)?;
        if sum(&body) != self.body_sum {
            return Err(damaged());
        }
        Ok((self.header, body))
    }
}

pub fn sum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn damaged() -> io::Error {
    io::Error::other("it is damaged")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(path: &Path) -> io::Result<(String, Vec<u8>)> {
        open(path, |_| Ok(()))?.read()
    }

    #[test]
    fn a_file_that_is_cut_or_changed_anywhere_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        write(&path, 0o600, &"head", b"two\nrows\n").unwrap();
        assert_eq!(read(&path).unwrap(), ("head".to_owned(), b"two\nrows\n".to_vec()));
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for bytes in [&whole[..at], &changed] {
                fs::write(&path, bytes).unwrap();
                assert!(read(&path).is_err(), "{}", String::from_utf8_lossy(bytes));
            }
        }
    }

    #[test]
    fn a_link_is_not_followed_and_a_pipe_is_not_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, pipe] = ["file", "link", "pipe"].map(|name| folder.path().join(name));
        write(&file, 0o600, &"head", b"").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(read(&link).is_err());
        assert_eq!(read(&pipe).unwrap_err().to_string(), "it is not a regular file");
    }
}
