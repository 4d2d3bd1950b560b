//! Slurm's release, which decides what its commands accept.

use std::fmt;

/// A release series: 22.05 is `Version(22, 5)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads what `squeue --version` prints, such as `slurm-wlm 22.05.8`.
    pub fn read(text: &str) -> Option<Self> {
        let line = text.lines().find(|line| line.starts_with("slurm"))?;
        let mut numbers = line.split(' ').nth(1)?.split('.');
        let year = numbers.next()?.parse().ok()?;
        let month = numbers.next()?.parse().ok()?;
        Some(Self(year, month))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_any_packaging() {
        assert_eq!(Version::read("slurm-wlm 22.05.8\n"), Some(Version(22, 5)));
        assert_eq!(Version::read("Welcome\nslurm 25.11.0-0rc1\n"), Some(Version(25, 11)));
        assert_eq!(Version::read("usage: squeue"), None);
    }
}
