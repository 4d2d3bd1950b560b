//! Puts what `sbatch` holds against a script on the line that is to blame.

use super::{ScriptFinding, line_of};
use crate::scheduler::slurm::directives::lines::{self, Written};
use crate::scheduler::slurm::directives::{Directives, MEMORY_OPTIONS, option_names};
use crate::scheduler::slurm::sbatch::{self, Culprit};
use crate::text::{nearest_alike, plural};

/// The dashes that word processors and web pages put in place of `-` and `--`.
const TYPOGRAPHIC_DASHES: [char; 5] = ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'];

/// What people write for an option, where that is not spelled much like it.
const OTHER_WORDS: [(&str, &str); 11] = [
    ("cores", "cpus-per-task"),
    ("cpu", "cpus-per-task"),
    ("cpus", "cpus-per-task"),
    ("email", "mail-user"),
    ("mail", "mail-user"),
    ("memory", "mem"),
    ("name", "job-name"),
    ("queue", "partition"),
    ("time-limit", "time"),
    ("walltime", "time"),
    ("workdir", "chdir"),
];

/// What the cluster has, for the mend of a request that names something else.
#[derive(Debug, Clone, Default)]
pub struct Offer {
    pub partitions: Vec<String>,
    pub largest_array: u32,
}

/// An objection of `sbatch`'s, as a finding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// It could not read the line. Without that line, it would go on to the others.
    OfLine(ScriptFinding),
    /// It read the script, and Slurm will not have the job.
    OfJob(ScriptFinding),
}

/// Works out which line `sbatch` objects to in these words, and how to mend it.
pub fn of(script: &str, words: &str, offer: &Offer) -> Refusal {
    let refuses = |line, mend: &str| {
        let (words, _) = words.split_once("; Try \"sbatch").unwrap_or((words, ""));
        // Some begin with the name of the trial's file, and a line of it.
        let words = words.find("Unexpected `").map_or(words, |start| &words[start..]);
        let words = words.trim_start_matches("fatal: ").trim_end_matches('.');
        ScriptFinding::error(line, format!("sbatch will refuse the script ({words}); {mend}"))
    };
    if let Some(finding) = open_quote(script) {
        return Refusal::OfLine(finding);
    }
    let written = lines::written(script);
    let culprit = sbatch::culprit(words);
    if let Some(option) = culprit.and_then(|culprit| blamed(culprit, &written)) {
        return Refusal::OfLine(refuses(option.line, &mend_of_word(option)));
    }
    let Some(Culprit::Requested(names)) = culprit else {
        return Refusal::OfJob(refuses(
            1,
            "`slurmtop free` and `slurmtop limits` show what it takes",
        ));
    };
    let mend = match names[0] {
        "partition" => mend_of_partition(&written, &offer.partitions),
        "array" => format!("write indices below {}, as in 0-9 or 1,3%2", offer.largest_array),
        "account" | "qos" => "`slurmtop limits --all` lists those that you may use".into(),
        "dependency" => "name only jobs that the queue still has".into(),
        _ => "`slurmtop nodes` and `slurmtop limits` show what may be asked for".into(),
    };
    Refusal::OfJob(refuses(line_of(script, names), &mend))
}

/// Finds the words that `sbatch` will refuse unless a plug-in knows them, for when it is not asked.
pub fn suspects(script: &str) -> Vec<ScriptFinding> {
    let written = lines::written(script);
    let mut unknown: Vec<&Written> = written.iter().filter(|option| !option.is_known()).collect();
    // What follows an unknown option may be its value.
    unknown.dedup_by_key(|option| option.line);
    let finding = |option: &Written| {
        let message = format!(
            "sbatch will refuse {:?}, unless a plug-in of this site takes it; {}",
            option.word,
            mend_of_word(option)
        );
        ScriptFinding::warning(option.line, message)
    };
    unknown.into_iter().map(finding).chain(open_quote(script)).collect()
}

/// Gives a script with one of its lines made blank, so that the others keep their numbers.
pub fn without_line(script: &[u8], line: usize) -> Vec<u8> {
    let lines = (1..).zip(script.split_inclusive(|byte| *byte == b'\n'));
    lines.flat_map(|(number, text)| if number == line { b"\n" } else { text }).copied().collect()
}

fn open_quote(script: &str) -> Option<ScriptFinding> {
    let (line, _) = lines::head(script).find(|(_, text)| lines::has_open_quote(text))?;
    let message = "sbatch will refuse the script, since a quote is not closed; close it, or put # \
        before a remark";
    Some(ScriptFinding::error(line, message.into()))
}

fn blamed<'a>(culprit: Culprit<'_>, written: &'a [Written]) -> Option<&'a Written> {
    let mut all = written.iter();
    match culprit {
        Culprit::Word(word) => all.find(|option| option.word == word),
        Culprit::Letter(letter) => all.find(|option| {
            let bundle = option.word.strip_prefix('-').unwrap_or_default();
            !bundle.starts_with('-') && bundle.contains(letter) && option.value.is_none()
        }),
        Culprit::Option(name) => {
            let same: Vec<&Written> = all.filter(|option| option.is(name)).collect();
            same.iter().find(|option| has_unreadable_value(option)).or(same.last()).copied()
        }
        Culprit::Memory => all.rfind(|option| MEMORY_OPTIONS.iter().any(|name| option.is(name))),
        Culprit::Colon => all.find(|option| option.word.starts_with(':')),
        Culprit::Requested(_) => None,
    }
}

/// `sbatch` does not say which of two lines with one option has the value that is wrong.
fn has_unreadable_value(option: &Written) -> bool {
    let (Some(name), Some(value)) = (&option.name, &option.value) else { return true };
    Directives::default().with(&[format!("--{name}={value}")]).first().demand().is_err()
}

fn meant_option(spelled: &str) -> Option<&'static str> {
    const ALIKE: f64 = 0.6;
    let spelled = spelled.to_lowercase().replace('_', "-");
    if let Some((_, meant)) = OTHER_WORDS.iter().find(|(word, _)| *word == spelled) {
        return Some(meant);
    }
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&spelled, name);
    let nearest = option_names().max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
    nearest.filter(|name| likeness(name) >= ALIKE)
}

fn mend_of_word(option: &Written) -> String {
    let word = &option.word;
    let whole = format!("{word}{}", option.value.as_deref().unwrap_or_default());
    if whole.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        return "the line has a no-break space; type it again as a plain one".into();
    }
    if whole.contains(TYPOGRAPHIC_DASHES) {
        return "the line has a typographic dash; type it again as plain hyphens".into();
    }
    let Some(name) = option.name.as_deref() else {
        let spelled = word.split('=').next().unwrap_or_default();
        if option_names().any(|name| name == spelled) {
            return format!("write --{word}");
        }
        if word.starts_with(['-', ':']) {
            return format!("remove {word}");
        }
        let mend = "join a value to its option with =, quote one that has spaces, and put # before \
            a remark";
        return mend.into();
    };
    if !option.is_known() {
        return match meant_option(name) {
            Some(known) => format!("did you mean --{known}?"),
            None => "remove it".into(),
        };
    }
    if option.value.as_deref() == Some("=") {
        return "leave out the spaces around =".into();
    }
    match name {
        "time" | "time-min" => "write hours:minutes:seconds, or days-hours".into(),
        _ if MEMORY_OPTIONS.contains(&name) => {
            "ask for memory in one way only, as a whole number with its unit, such as 1500M".into()
        }
        _ => format!("`man sbatch` says whether this release has --{name}, and what it takes"),
    }
}

fn mend_of_partition(written: &[Written], partitions: &[String]) -> String {
    let option = written.iter().rfind(|option| option.is("partition"));
    let named = option.and_then(|option| option.value.as_deref()).unwrap_or_default();
    let unknown = named.split(',').find(|name| !partitions.iter().any(|known| known == name));
    match unknown.and_then(|name| nearest_alike(name, partitions.iter().map(String::as_str))) {
        Some(known) => format!("did you mean {known}?"),
        None => {
            let all = plural(partitions.len() as u64, "partition");
            format!("`slurmtop partitions` lists this cluster's {all}")
        }
    }
}
