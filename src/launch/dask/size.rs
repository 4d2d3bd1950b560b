//! Sizes as Dask means them, which is not as Slurm does: `24GB` and `24G` are decimal, `24GiB` is
//! binary, and a bare number is bytes.

use std::fmt;
use std::str::FromStr;

use crate::model::error::{BadRequest, bad_request};

/// An amount of memory, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = BadRequest;
    fn from_str(text: &str) -> Result<Self, BadRequest> {
        match bytes(text) {
            Some(bytes @ 1e6..1e18) => Ok(Self(bytes as u64)),
            Some(0.0..1e6) => Err(bad_request!(
                "{text:?} is under a megabyte; a bare number is bytes, so give a unit, as in 24GB"
            )),
            _ => Err(bad_request!(
                "{text:?} is not a size, such as 24GB (decimal) or 24GiB (binary)"
            )),
        }
    }
}

fn bytes(text: &str) -> Option<f64> {
    let lower = text.replace(' ', "").to_lowercase();
    let number = lower.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &lower[number.len()..];
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = match unit.strip_suffix('i') {
        Some("") => return None,
        Some(prefix) => (prefix, 1024_f64),
        None => (unit, 1000_f64),
    };
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
    Some(number.parse::<f64>().ok()? * base.powi(power as i32))
}

impl Size {
    /// Writes it for `--mem`, rounded up to a whole unit.
    pub fn for_slurm(self) -> String {
        let (shift, unit) = [(30, 'G'), (20, 'M')]
            .into_iter()
            .find(|(shift, _)| self.0 >= 1 << shift)
            .unwrap_or((10, 'K'));
        format!("{}{unit}", self.0.div_ceil(1 << shift))
    }
}

/// Two decimals, in the largest binary unit of which it is at least 0.9.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(50, "PiB"), (40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "kiB")];
        let counts = units.map(|(shift, unit)| (self.0 as f64 / (1_u64 << shift) as f64, unit));
        match counts.iter().find(|(count, _)| *count >= 0.9) {
            Some((count, unit)) => write!(f, "{count:.2}{unit}"),
            None => write!(f, "{}B", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_decimal_unless_they_say_otherwise() {
        let read = |text: &str| text.parse::<Size>().map(|size| size.0).ok();
        for text in ["24GB", "24g", "24 gb", "24e9", "24000000000", "0.024TB"] {
            assert_eq!(read(text), Some(24_000_000_000), "{text}");
        }
        assert_eq!([read("24GiB"), read("24Gi")], [Some(24 << 30); 2]);
        for text in ["24", "GB", "", "-1GB", "24 gigs", "1e99GB", "nan", "1,5GB", "2000000i"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
