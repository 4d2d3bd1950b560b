//! Instants, durations and sizes, as users type them and as people read them.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Datelike, FixedOffset, Local, Utc};
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, digit1, one_of, u32 as number};
use nom::combinator::{all_consuming, map_opt, map_res, opt, recognize};
use nom::multi::fold_many1;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::model::error::{BadRequest, bad_request};

/// A date and time, in UTC.
pub type Timestamp = DateTime<Utc>;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(HOUR_SECONDS);
pub const DAY: Duration = Duration::from_secs(DAY_SECONDS);
const HOUR_SECONDS: u64 = 3600;
const DAY_SECONDS: u64 = 86_400;

/// Longer times are refused, which keeps all arithmetic on them in range.
const LONGEST: Duration = Duration::from_secs(100 * 365 * DAY_SECONDS);

/// The time from `earlier` to `later`, or zero if a clock stepped back between them.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    (later - earlier).to_std().unwrap_or_default()
}

/// The time zone in which times of day are shown.
#[derive(Debug, Clone, Copy)]
pub enum Zone {
    Local,
    /// That of the machine where a recording was made.
    Fixed(FixedOffset),
}

impl Zone {
    /// The time of day, with the date if that is not today's.
    pub fn brief(self, time: Timestamp, now: Timestamp) -> String {
        let then = self.at(time);
        let today = self.at(now).date_naive();
        let format = match then.date_naive() {
            day if day == today => "%H:%M",
            day if day.year() == today.year() => "%b %d %H:%M",
            _ => "%Y %b %d %H:%M",
        };
        then.format(format).to_string()
    }

    pub fn at(self, time: Timestamp) -> DateTime<FixedOffset> {
        match self {
            Self::Local => time.with_timezone(&Local).fixed_offset(),
            Self::Fixed(offset) => time.with_timezone(&offset),
        }
    }
}

/// A size in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    /// Writes the amount in binary units, as Slurm does: `512M`, `1.5G`, `64G`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["", "K", "M", "G", "T", "P"];
        let power = (self.0.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
        let value = self.0 as f64 / (1_u64 << (10 * power)) as f64;
        let decimals = if value < 10.0 { 1 } else { 0 };
        let digits = format!("{value:.decimals$}");
        write!(f, "{}{}", digits.trim_end_matches(".0"), UNITS[power])
    }
}

/// A time limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Limit {
    Of(Duration),
    Unlimited,
    /// Not reported, or left to the partition.
    #[default]
    Unknown,
}

impl Limit {
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Of(duration) => Some(duration),
            Self::Unlimited | Self::Unknown => None,
        }
    }
}

/// A duration in its two largest units at most: `45s`, `38m`, `2h05m`, `4d4h`.
pub fn brief(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / DAY_SECONDS, seconds % DAY_SECONDS / HOUR_SECONDS, seconds % HOUR_SECONDS / 60)
    {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h{minutes:02}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d{hours}h"),
    }
}

/// Reads a time in Slurm's spellings or with units (`2h30m`). A bare number counts `bare` units.
pub fn parse_time(text: &str, bare: Duration) -> Result<Duration, BadRequest> {
    let bare_number =
        map_opt(decimal, |count| Duration::try_from_secs_f64(count * bare.as_secs_f64()).ok());
    let parsed = alt((all_consuming(bare_number), all_consuming(with_units), all_consuming(clock)))
        .parse(text.trim());
    match parsed {
        Ok((_, time)) if time <= LONGEST => Ok(time),
        Ok(_) => Err(bad_request!("{text:?} is longer than 100 years")),
        Err(_) => Err(bad_request!(
            "{text:?} is not a time; write it like 90s, 45m, 2h30m, 7d or 1-12:00:00"
        )),
    }
}

/// Reads a time that must be above zero. A bare number is seconds.
pub fn parse_period(text: &str) -> Result<Duration, BadRequest> {
    let time = parse_time(text, Duration::from_secs(1))?;
    if time.is_zero() { Err("the time must be more than zero".into()) } else { Ok(time) }
}

/// Reads `16G`, `16GB`, `1.5G` or `16GiB`, all binary as in Slurm. A bare number is refused,
/// since tools disagree on what it counts.
pub fn parse_size(text: &str) -> Result<Bytes, BadRequest> {
    let upper = text.trim().to_ascii_uppercase();
    match all_consuming(size).parse(&upper) {
        Ok((_, bytes)) if (1.0..1e18).contains(&bytes) => Ok(Bytes(bytes as u64)),
        _ => Err(bad_request!("{text:?} is not a size; write it with a unit, like 16G or 500M")),
    }
}

/// Reads a size in upper case, as a number of bytes.
fn size(input: &str) -> IResult<&str, f64> {
    const UNITS: &str = "KMGT";
    let power = map_opt(one_of(UNITS), |unit| UNITS.find(unit));
    (decimal, power, opt(alt((tag("IB"), tag("B")))))
        .map(|(count, power, _)| count * 1024_f64.powi(power as i32 + 1))
        .parse(input)
}

fn decimal(input: &str) -> IResult<&str, f64> {
    map_res(recognize((digit1, opt((char('.'), digit1)))), str::parse).parse(input)
}

/// Reads a time such as `2h30m`.
fn with_units(input: &str) -> IResult<&str, Duration> {
    let part = (decimal, one_of("smhdwSMHDW")).map(|(count, unit)| {
        let seconds = match unit.to_ascii_lowercase() {
            's' => 1,
            'm' => 60,
            'h' => HOUR_SECONDS,
            'd' => DAY_SECONDS,
            _ => 7 * DAY_SECONDS,
        };
        count * seconds as f64
    });
    map_opt(fold_many1(part, || 0.0, |sum, part| sum + part), |seconds| {
        Duration::try_from_secs_f64(seconds).ok()
    })
    .parse(input)
}

/// Reads `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, which Slurm both prints and accepts.
pub fn clock(input: &str) -> IResult<&str, Duration> {
    let days = opt(terminated(number, char('-')));
    let more = || opt(preceded(char(':'), number));
    map_opt((days, number, more(), more()), |parts| match parts {
        (days, hours, Some(minutes), Some(seconds)) => {
            Some(clock_time(days.unwrap_or(0), hours, minutes, seconds))
        }
        (None, minutes, Some(seconds), None) => Some(clock_time(0, 0, minutes, seconds)),
        (Some(days), hours, minutes, None) => {
            Some(clock_time(days, hours, minutes.unwrap_or(0), 0))
        }
        _ => None,
    })
    .parse(input)
}

fn clock_time(days: u32, hours: u32, minutes: u32, seconds: u32) -> Duration {
    let hours = u64::from(days) * 24 + u64::from(hours);
    Duration::from_secs(hours * HOUR_SECONDS + u64::from(minutes) * 60 + u64::from(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn times_take_units_and_slurms_spellings() {
        for (text, seconds) in [
            ("90s", 90),
            ("45m", 2700),
            ("2h30m", 9000),
            ("1.5h", 5400),
            ("7d", 604_800),
            ("2W", 1_209_600),
            ("1:30", 90),
            ("0:90:00", 5400),
            ("3-0", 259_200),
            ("1-2:30", 95_400),
            ("1-00:00:01", 86_401),
        ] {
            assert_eq!(parse_time(text, SECOND), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }

    #[test]
    fn a_bare_number_takes_the_callers_unit() {
        assert_eq!(parse_time("0.5", SECOND), Ok(Duration::from_millis(500)));
        assert_eq!(parse_time("20", MINUTE), Ok(Duration::from_secs(1200)));
    }

    #[test]
    fn other_text_is_not_a_time() {
        for text in [
            "",
            "-1",
            "5x",
            "2h30",
            "1:2:3:4",
            "nan",
            "inf",
            "1e3",
            "99999999999999999999999d",
            "9999999w",
        ] {
            assert!(parse_time(text, SECOND).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_print_in_binary_units() {
        for (bytes, text) in
            [(0, "0"), (1000 << 20, "1000M"), (3 << 29, "1.5G"), (64 << 30, "64G"), (2 << 40, "2T")]
        {
            assert_eq!(Bytes(bytes).to_string(), text);
        }
    }

    #[test]
    fn sizes_need_a_unit_and_are_binary() {
        for text in ["1.5G", "1.5gb", "1.5GiB", "1536M"] {
            assert_eq!(parse_size(text), Ok(Bytes(3 << 29)), "{text}");
        }
        assert!(["16", "G", "0G", "16X", "-1G"].iter().all(|text| parse_size(text).is_err()));
    }

    #[test]
    fn brief_durations_never_round_up() {
        for (seconds, text) in [
            (0, "0s"),
            (119, "1m"),
            (7200, "2h"),
            (7559, "2h05m"),
            (86_400, "1d"),
            (363_599, "4d4h"),
        ] {
            assert_eq!(brief(Duration::from_secs(seconds)), text);
        }
    }

    #[test]
    fn a_date_of_another_year_has_its_year() {
        let zone = Zone::Fixed(FixedOffset::east_opt(0).unwrap());
        let time = |text: &str| format!("{text}T09:30:00Z").parse::<Timestamp>().unwrap();
        let brief = |then| zone.brief(time(then), time("2027-01-02"));
        assert_eq!(
            ["2027-01-02", "2027-01-01", "2026-12-31"].map(brief),
            ["09:30", "Jan 01 09:30", "2026 Dec 31 09:30"]
        );
    }
}
