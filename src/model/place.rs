//! Where a cluster is, as a user names it with `-H` and `-M`.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The name of this machine among hosts.
pub const LOCAL: &str = "local";

/// A cluster. The default is the one that this machine belongs to, when no other is in question.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    pub host: Option<String>,
    /// One that shares accounting with the host's own.
    pub cluster: Option<String>,
}

impl Place {
    /// The host to log in to, unless it is this machine.
    pub fn remote_host(&self) -> Option<&str> {
        self.host.as_deref().filter(|host| *host != LOCAL)
    }

    /// The options that choose it, such as `-H jz`.
    pub fn options(&self) -> String {
        let host = self.host.iter().map(|host| ("-H", host));
        let both = host.chain(self.cluster.iter().map(|cluster| ("-M", cluster)));
        let words = both.map(|(option, name)| {
            format!("{option} {}", shlex::try_quote(name).unwrap_or_default())
        });
        words.collect::<Vec<_>>().join(" ")
    }

    /// Adds its options to each command that a message advises. Without them, the command would go to
    /// another cluster, where the same id is another job.
    pub fn aim<'a>(&self, message: &'a str) -> Cow<'a, str> {
        if *self == Self::default() || !message.contains("`slurmtop ") {
            return message.into();
        }
        let mut pieces = message.split("`slurmtop ");
        let mut aimed = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            aimed += "`slurmtop ";
            if !piece.starts_with("-H ") && !piece.starts_with("-M ") {
                aimed += &(self.options() + " ");
            }
            aimed += piece;
        }
        aimed.into()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.host, &self.cluster) {
            (Some(host), Some(cluster)) => write!(f, "{host}/{cluster}"),
            (Some(name), None) | (None, Some(name)) => f.write_str(name),
            (None, None) => f.write_str(LOCAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_advised_command_is_aimed_once() {
        let place = Place { host: Some("jz".into()), cluster: Some("north".into()) };
        let aimed =
            place.aim("`slurmtop why 5` tells, and `slurmtop -H mila jobs` too; slurmtop waits");
        assert_eq!(
            aimed,
            "`slurmtop -H jz -M north why 5` tells, and `slurmtop -H mila jobs` too; slurmtop waits"
        );
        assert_eq!(place.aim(&aimed), aimed);
    }
}
