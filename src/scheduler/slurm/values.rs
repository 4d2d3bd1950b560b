//! The spellings that Slurm's commands share. Each reader gives `None` for the words
//! (`N/A`, `Unknown`, `INVALID` and so on) that stand in for a missing value.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use compact_str::CompactString;
use nom::character::complete::{char, digit1, one_of, u64 as number};
use nom::combinator::{all_consuming, opt};
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::model::identity;
use crate::model::interned::{Interned, Interner};
use crate::model::job::Exit;
use crate::model::units::{Bytes, Limit, Timestamp, clock};

/// Slurm's in-band "no value" for 32-bit counts. One more means "infinite".
const NO_VALUE: u32 = 0xffff_fffe;

/// Reads free text, with any bytes that are not UTF-8 replaced.
pub fn text(bytes: &[u8]) -> CompactString {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => CompactString::from_utf8_lossy(bytes),
    }
}

/// Whether the field is empty, or holds a word that stands for no text.
pub fn is_missing(bytes: &[u8]) -> bool {
    matches!(bytes, b"" | b"(null)" | b"N/A" | b"n/a" | b"None assigned")
}

/// Reads free text that may be missing.
pub fn optional(bytes: &[u8]) -> Option<CompactString> {
    if is_missing(bytes) { None } else { Some(text(bytes)) }
}

/// Reads a name that may be missing.
pub fn word(bytes: &[u8]) -> Option<Interned> {
    optional(bytes).map(|text| text.as_str().into())
}

/// Reads a name that may be missing, and that many rows have in common.
pub fn shared_word(bytes: &[u8], interner: &mut Interner) -> Option<Interned> {
    optional(bytes).map(|text| interner.share(&text))
}

/// Reads a job's comment. One that holds only slurmtop's tag is none.
pub fn comment(field: &[u8], interner: &mut Interner) -> Option<Interned> {
    let text = optional(field)?;
    let own = identity::without_tag(&text);
    if own.trim().is_empty() { None } else { Some(interner.share(&own)) }
}

pub fn path(bytes: &[u8]) -> Option<PathBuf> {
    if is_missing(bytes) { None } else { Some(OsStr::from_bytes(bytes).into()) }
}

/// Reads a CPU time to the millisecond. Zero means that nothing was measured, and gives `None`.
pub fn cpu_time(field: &str) -> Option<Duration> {
    let mut time = duration(field)?;
    if let Some((_, fraction)) = field.split_once('.') {
        // Pads or cuts the fraction to three digits.
        let millis = format!("{fraction:0<3.3}").parse().unwrap_or(0);
        time += Duration::from_millis(millis);
    }
    if time.is_zero() { None } else { Some(time) }
}

pub fn count(field: &str) -> Option<u32> {
    field.parse().ok().filter(|&count| count < NO_VALUE)
}

/// Counts the numbers in a list such as `82-84,90`.
pub fn count_in_ranges(field: &str) -> Option<u32> {
    let mut sum: u32 = 0;
    for range in field.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        sum = sum.checked_add(count(last)?.checked_sub(count(first)?)? + 1)?;
    }
    Some(sum)
}

/// Finds one value in a list such as `cpu=00:02:00,mem=2048`.
pub fn entry<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    list.split(',').find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
}

/// Reads seconds since 1970. Zero means that the time is not set.
pub fn instant(field: &str) -> Option<Timestamp> {
    match count(field)? {
        0 => None,
        seconds => Timestamp::from_timestamp(seconds.into(), 0),
    }
}

/// Reads a duration. Fractions of a second, which `sacct` prints for CPU times, are dropped.
pub fn duration(field: &str) -> Option<Duration> {
    let fraction = opt((char('.'), digit1));
    all_consuming(terminated(clock, fraction)).parse(field).ok().map(|(_, duration)| duration)
}

pub fn limit(field: &str) -> Limit {
    match field {
        "UNLIMITED" | "infinite" => Limit::Unlimited,
        _ => duration(field).map_or(Limit::Unknown, Limit::Of),
    }
}

/// Reads a number with an optional binary suffix, rounded down. A bare number counts `unit`s.
pub fn scaled(input: &str, unit: u64) -> IResult<&str, u64> {
    let (rest, (whole, fraction, suffix)) =
        (number, opt(preceded(char('.'), digit1)), opt(one_of("KMGTPkmgtp"))).parse(input)?;
    let power = suffix.and_then(|suffix| "KMGTP".find(suffix.to_ascii_uppercase()));
    let unit = power.map_or(unit, |power| 1 << (10 * (power + 1)));
    let fraction = fraction.map_or(0, |digits: &str| {
        let digits = &digits[..digits.len().min(3)];
        digits.parse::<u64>().unwrap_or(0) * unit / 10_u64.pow(digits.len() as u32)
    });
    Ok((rest, whole.saturating_mul(unit).saturating_add(fraction)))
}

/// Reads the memory of a request or of a node, where a bare number is MiB.
pub fn memory(field: &str) -> Option<Bytes> {
    match scaled(field, 1 << 20) {
        Ok(("", bytes)) => Some(Bytes(bytes)),
        _ => None,
    }
}

/// Reads `code:signal`, or the raw wait status that `squeue` prints up to 22.05.
pub fn exit(field: &str) -> Option<Exit> {
    let (code, signal) = match field.split_once(':') {
        Some((code, signal)) => (code.parse().ok()?, signal.parse().ok()?),
        None => {
            let [code, signal] = field.parse::<u16>().ok()?.to_be_bytes();
            (code, signal & 0x7f)
        }
    };
    match signal {
        0 => Some(Exit::Code(code)),
        1..=64 => Some(Exit::Signal(signal)),
        // Slurm marks memory kills and cancellations with numbers that are no signal.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_in_each_tools_spelling() {
        for (field, seconds) in [
            ("0:00", 0),
            ("7:31", 451),
            ("2:01:05", 7265),
            ("02:01:05", 7265),
            ("400-01:00:00", 34_563_600),
            ("01:15.999", 75),
            ("2-00:00:0", 172_800),
        ] {
            assert_eq!(duration(field), Some(Duration::from_secs(seconds)), "{field}");
        }
    }

    #[test]
    fn a_limit_left_to_the_partition_is_not_unlimited() {
        for field in ["Partition_Limit", "NOT_SET", "INVALID", "n/a", ""] {
            assert_eq!(limit(field), Limit::Unknown, "{field}");
        }
        assert_eq!(limit("UNLIMITED"), Limit::Unlimited);
        assert_eq!(limit("infinite"), Limit::Unlimited);
    }

    #[test]
    fn words_are_not_instants() {
        for field in ["N/A", "Unknown", "None", "NONE", "0", "4294967294", ""] {
            assert_eq!(instant(field), None, "{field}");
        }
        assert_eq!(instant("86400").unwrap().to_rfc3339(), "1970-01-02T00:00:00+00:00");
    }

    #[test]
    fn sizes_are_binary_and_rounded_down() {
        for (field, bytes) in [
            ("0", 0),
            ("300", 300 << 20),
            ("12K", 12_288),
            ("10.07K", 10_311),
            ("2.50G", 2_684_354_560),
            ("3T", 3 << 40),
        ] {
            assert_eq!(memory(field), Some(Bytes(bytes)), "{field}");
        }
        assert_eq!(memory(""), None);
        assert_eq!(memory("16?"), None);
    }

    #[test]
    fn exit_statuses_are_read_raw_or_split() {
        assert_eq!(exit("768"), Some(Exit::Code(3)));
        assert_eq!(exit("3:0"), Some(Exit::Code(3)));
        assert_eq!(exit("139"), Some(Exit::Signal(11)));
        assert_eq!(exit("0:9"), Some(Exit::Signal(9)));
        assert_eq!(exit("0:125"), None);
        assert_eq!(exit("4294967294"), None);
    }
}
