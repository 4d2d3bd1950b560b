//! Finds bars and counts in a line of a log.

use chrono::NaiveDateTime;
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

use super::rule::{CaptureGroup, Rule, ascii, text};
use crate::model::digest::{Counter, Digest, Rhythm};
use crate::model::error::{BadRequest, bad_request};

const MOST_SAMPLES: usize = 16;

/// A pattern from the user's configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = BadRequest;
    fn try_from(text: String) -> Result<Self, BadRequest> {
        let regex =
            RegexBuilder::new(&text).size_limit(1 << 20).dfa_size_limit(1 << 20).build().map_err(
                |error| {
                    format!(
                        "{text:?} is not a usable pattern: {}",
                        error.to_string().lines().last().unwrap_or_default()
                    )
                },
            )?;
        let has = |name| regex.capture_names().flatten().any(|own| own == name);
        if has("percent") || (has("done") && has("total")) {
            return Ok(Self(regex));
        }
        Err(bad_request!(
            "the pattern {text:?} needs the groups (?<done>...) and (?<total>...), or (?<percent>...)"
        ))
    }
}

static TQDM: Rule = Rule::new(|| {
    ascii(
        r"\d%\|[^|]*\| *([\d.]+[kMGT]?)/([\d.]+[kMGT]?) \[([\d:]+)<([\d:]+|\?)(?:, *[\d.?]+[kMGT]?(i?B/s)?)?",
    )
});
/// Keras 2 and 3. The bytes are those of `━`.
static BLOCKS: Rule = Rule::new(|| {
    ascii(
        r"^[\s\x08]*(\d+)/(\d+) (?:\[[=>.]+\] - (?:ETA: )?|(?:\xE2\x94\x81)+ )([\d:]+)s?(?: ([\d.]+)(s|ms|us)/step)?",
    )
});
/// Lightning's rich bar: the end of a bar, the count, and two times around a `•`.
static RICH: Rule =
    Rule::new(|| ascii(r"[\x81\xB8\xBA] +(\d+)/(\d+) +([\d:]+) \xE2\x80\xA2 ([\d:]+)"));
static EPOCH: Rule =
    Rule::new(|| ascii(r"(?i)\bepoch\b[ :=#\[(]*(\d+)(?:(\.\d)|\]? *(?:/|of) *(\d+)\b)?"));
static PLANNED: Rule =
    Rule::new(|| ascii(r#"(?i)\b(?:max|num|num_train|n|total)?[_ ]?epochs['"]? *[=:] *(\d+)\b"#));
static STEP: Rule = Rule::new(|| {
    ascii(
        r"(?i)(?:\b(?:(?:global_)?step|iter(?:ation)?|batch|update)\b[ :=#\[(]*|\] *\[ *)(\d[\d,]*) *(?:/|of) *(\d[\d,]*)\b",
    )
});
static PERCENT: Rule = Rule::new(|| {
    ascii(
        r"(?i)^[^a-z%]*?([\d.]+) ?%[^a-z]*$|\b(?:progress|completed?|done|processed)\b[ :=(\[]*([\d.]+) ?%|([\d.]+) ?% (?:complete|done|finished)",
    )
});
static RATE: Rule =
    Rule::new(|| ascii(r"([\d.]+) ?(?:(s|ms|sec)/(?:it|step|batch)|(?:it|steps?|batch(?:es)?)/s)"));
static TIME: Rule = Rule::new(|| ascii(r"^\W{0,2}(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)"));
/// What a job does on the side of its work.
static ASIDE: Rule = Rule::new(|| {
    ascii(concat!(
        r"(?i)\bval(?:id\w*)?\b|\beval|\btest(?:ing)?\b|sanity|load(?:ing)?\b|fetch|receiving|resolving|extracting|shards|",
        r"^map\b|^filter\b|tokeniz|\bsplit\b|warm.?up|caching|scanning|saving|\.(?:safetensors|bin|pth?|ckpt|json|zip|gz)\b|\dK \.\.\."
    ))
});

#[derive(Clone, Copy)]
pub struct Seen {
    pub is_nested: bool,
    /// When the line was written, if that is known from the file.
    pub clock: Option<f64>,
}

fn number(found: &Captures<'_>, group: impl CaptureGroup) -> Option<f64> {
    let digits = text(found, group)?.replace(',', "");
    let power = ['k', 'M', 'G', 'T'].iter().position(|unit| digits.ends_with(*unit));
    let number: f64 = digits[..digits.len() - usize::from(power.is_some())].parse().ok()?;
    Some(number * 1000_f64.powi(power.map_or(0, |power| power as i32 + 1)))
        .filter(|number| (0.0..1e18).contains(number))
}

/// `12`, `1:23` or `1:02:03`.
fn seconds(found: &Captures<'_>, group: usize) -> Option<f64> {
    text(found, group)?
        .split(':')
        .try_fold(0.0, |sum, part| Some(sum * 60.0 + f64::from(part.parse::<u32>().ok()?)))
}

/// One sighting of a counter.
#[derive(Default, Clone, Copy)]
struct Tick {
    done: f64,
    total: f64,
    elapsed: Option<f64>,
    pace: Option<f64>,
}

impl Tick {
    fn of(found: &Captures<'_>) -> Option<Self> {
        Self::checked(number(found, 1)?, number(found, 2)?)
    }

    fn checked(done: f64, total: f64) -> Option<Self> {
        (total > 0.0 && done <= total).then_some(Self { done, total, ..Self::default() })
    }

    fn with_left(self, left: Option<f64>) -> Self {
        Self {
            pace: left
                .filter(|_| self.done < self.total)
                .map(|left| left / (self.total - self.done)),
            ..self
        }
    }
}

/// A bar, and where in the line it begins.
fn bar(line: &[u8]) -> Option<(Option<Tick>, usize)> {
    if let Some(found) = TQDM.find(line).or_else(|| RICH.find(line)) {
        let counts_bytes = found.get(5).is_some();
        let tick = Tick::of(&found).filter(|_| !counts_bytes);
        let tick = tick
            .map(|tick| Tick { elapsed: seconds(&found, 3), ..tick.with_left(seconds(&found, 4)) });
        return Some((tick, found.get(0)?.start()));
    }
    let found = BLOCKS.find(line)?;
    let unit = text(&found, 5).map(|unit| {
        [("ms", 1e-3), ("us", 1e-6)].iter().find(|own| own.0 == unit).map_or(1.0, |own| own.1)
    });
    let tick = Tick::of(&found)?.with_left(seconds(&found, 3));
    // Keras downloads with the same bar, in bytes.
    let pace = number(&found, 4).zip(unit).map(|(time, unit)| time * unit).or(tick.pace);
    Some((
        Some(Tick { pace, ..tick }).filter(|_| text(&found, 5) != Some("us") || tick.total < 1e6),
        0,
    ))
}

/// Returns whether the line counts the job's work.
pub fn note(
    digest: &mut Digest,
    line: &[u8],
    seen: Seen,
    has_metrics: bool,
    patterns: &[Pattern],
) -> bool {
    let stamp = TIME.find(line).and_then(|found| {
        let time = NaiveDateTime::parse_from_str(
            &format!("{} {}", text(&found, 1)?, text(&found, 2)?),
            "%F %T",
        );
        Some(time.ok()?.and_utc().timestamp() as f64)
    });
    let (rhythm, crash, time) = (&mut digest.rhythm, &mut digest.crash, stamp.or(seen.clock));
    let mut advance = |counter: &mut Option<Counter>, tick: Tick| {
        if advance(counter, tick, tick.elapsed.or(time), rhythm) {
            // The work has begun anew, so an earlier rank's death is over and done with.
            crash.take_if(|crash| crash.certain);
        }
    };
    for found in patterns.iter().filter_map(|pattern| pattern.0.captures(line)) {
        let counted = number(&found, "done").zip(number(&found, "total"));
        let (done, total) = counted
            .or(number(&found, "percent").map(|percent| (percent, 100.0)))
            .unwrap_or_default();
        if let Some(tick) = Tick::checked(done, total) {
            advance(&mut digest.custom, tick);
            return true;
        }
    }
    digest.planned_epochs =
        PLANNED.find(line).and_then(|found| number(&found, 1)).or(digest.planned_epochs);
    let (bar, step) = (bar(line), STEP.find(line));
    let label_end =
        bar.map(|(_, start)| start).or(step.as_ref().and_then(|found| Some(found.get(0)?.start())));
    let label = &line[..label_end.unwrap_or(line.len())];
    let epoch = EPOCH.find(line).filter(|found| found.get(2).is_none());
    if ASIDE.is_in(label) && (label_end.is_some() || epoch.is_none()) {
        return false;
    }
    let is_epoch_bar = bar.is_some()
        && epoch.is_none()
        && label.to_ascii_lowercase().windows(5).any(|word| word == b"epoch");
    let mut counted = false;
    if let Some((done, found)) = epoch.and_then(|found| Some((number(&found, 1)?, found))) {
        let known = digest.epochs.as_ref();
        // A line that merely mentions an epoch, as "best at epoch 3" does, counts nothing.
        let total = number(&found, 3)
            .or((label_end.is_some()).then(|| known.map_or(0.0, |epochs| epochs.total)));
        if let Some(total) = total.filter(|&total| done <= total || total == 0.0) {
            let is_lightnings = memchr::memmem::find(line, b"v_num").is_some();
            let from_zero =
                done == 0.0 || is_lightnings || known.is_some_and(|epochs| epochs.from_zero);
            advance(&mut digest.epochs, Tick { done, total, ..Tick::default() });
            if let Some(epochs) = &mut digest.epochs {
                (epochs.under_way, epochs.from_zero) =
                    (label_end.is_some() || !has_metrics, from_zero);
            }
            counted = true;
        }
    }
    let rate = || {
        let found = RATE.find(line)?;
        let rate = number(&found, 1).filter(|&rate| rate > 0.0)?;
        Some(
            text(&found, 2)
                .map_or(1.0 / rate, |unit| if unit == "ms" { rate / 1000.0 } else { rate }),
        )
    };
    let percent =
        || PERCENT.find(line).and_then(|found| (1..=3).find_map(|group| number(&found, group)));
    match (bar, step.as_ref().and_then(Tick::of)) {
        (Some((Some(tick), _)), _) if is_epoch_bar => advance(&mut digest.epochs, tick),
        (Some((Some(tick), _)), _)
            if !seen.is_nested
                || digest.epochs.is_some()
                    && digest.bar.as_ref().is_none_or(|bar| bar.total == tick.total) =>
        {
            advance(&mut digest.bar, tick)
        }
        (Some(_), _) => return counted,
        (None, Some(tick)) => advance(&mut digest.steps, Tick { pace: rate(), ..tick }),
        (None, None) => match percent().and_then(|percent| Tick::checked(percent, 100.0)) {
            Some(tick) => advance(&mut digest.percent, tick),
            None => return counted,
        },
    }
    true
}

/// Returns whether the counter has begun again.
fn advance(slot: &mut Option<Counter>, tick: Tick, time: Option<f64>, rhythm: &mut Rhythm) -> bool {
    let counter = slot.get_or_insert_default();
    // Ranks that share a log may be a step or two apart.
    let slack = if tick.total >= 100.0 { tick.total / 100.0 } else { 0.0 };
    let begins_again = counter.total == tick.total && tick.done + slack < counter.done;
    if counter.total != tick.total {
        *counter = Counter::default();
    } else if begins_again {
        let earlier_pace = counter.measured_paces().first().copied().or(counter.stated_pace);
        *counter = Counter { repeats: true, earlier_pace, ..Counter::default() };
    }
    (counter.done, counter.total) = (tick.done, tick.total);
    (counter.elapsed, counter.stated_pace) = (tick.elapsed, tick.pace.or(counter.stated_pace));
    let previous = counter.samples.last().copied();
    if let Some(time) =
        time.filter(|&time| previous.is_none_or(|last| tick.done > last.1 && time >= last.0))
    {
        // The log's own clock shows its rhythm in one look.
        previous
            .filter(|last| time > last.0 && last.1 >= 1.0)
            .into_iter()
            .for_each(|last| rhythm.beat(time - last.0));
        if counter.samples.len() >= MOST_SAMPLES {
            let thinned = counter.samples[1..].iter().step_by(2);
            counter.samples = counter.samples[..1].iter().chain(thinned).copied().collect();
        }
        counter.samples.push((time, tick.done));
    }
    begins_again && counter.done <= counter.total / 10.0
}
