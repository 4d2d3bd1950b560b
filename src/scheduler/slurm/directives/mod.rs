//! What a script's directives and a command line say to `sbatch`, and how to write a directive.

mod demand;
pub mod environment;
mod foreign;
mod getopt;
pub mod lines;
mod options;
mod removal;
pub mod submit_line;
mod words;

pub use self::demand::UnreadOption;
use self::getopt::Given;
pub use self::options::option_names;
pub use self::removal::{script_without, words_without};
use self::words::is_space;
use super::batch_script;
use crate::model::error::{BadRequest, bad_request};

/// The ways to ask for memory. `sbatch` refuses two of them, even if one is in the script and the
/// other on the command line.
pub const MEMORY_OPTIONS: [&str; 3] = ["mem", "mem-per-cpu", "mem-per-gpu"];
/// Options that slurmtop relies on setting itself, or on leaving out.
const RESERVED: [&str; 6] = ["array", "job-name", "comment", "output", "error", "wrap"];
/// With these, `sbatch` prints no id, or none until the job has ended.
pub const HIDE_THE_ID: [&str; 3] = ["wait", "quiet", "test-only"];
/// With these on its command line, `sbatch` succeeds and makes no job.
const ONLY_PRINT: [&str; 4] = ["help", "usage", "version", "autocomplete"];
/// The words that start a new component of a heterogeneous job, in any case.
const SEPARATORS: [&str; 2] = ["hetjob", "packjob"];
/// A heterogeneous job cannot have more.
const MOST_COMPONENTS: usize = 128;

/// An option as a `#SBATCH` line, unless no line can hold it safely.
pub fn directive(option: &str) -> Option<String> {
    // On 20.11 these words start a new component wherever they stand.
    let lower = option.to_lowercase();
    if option.contains(char::is_control) || SEPARATORS.iter().any(|word| lower.contains(word)) {
        return None;
    }
    Some(match option.split_once('=') {
        Some((key, value)) => format!("#SBATCH {}={}", quoted(key), quoted(value)),
        None => format!("#SBATCH {}", quoted(option)),
    })
}

/// One word of a directive.
pub fn quoted(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c));
    if plain {
        text.to_owned()
    } else {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
    }
}

/// Parts the arguments of `sbatch` into its options, and the script with its own arguments.
pub fn options_and_script(words: &[String]) -> (&[String], &[String]) {
    words.split_at(options::SBATCH.words_of_options(words))
}

/// Finds the comment in a command line that accounting has stored without its quotes. Only one word
/// before another option, or before the last word, is sure to be all of it.
pub fn comment_in_submit_line(line: &str) -> Option<String> {
    if !line.contains(" --comment") {
        return None;
    }
    let words: Vec<String> = line.split(' ').skip(1).map(str::to_owned).collect();
    let mut comment = None;
    let mut is_whole = true;
    for (index, options) in options::SBATCH.read_by_word(&words) {
        match options.last() {
            // It is the script, or else more of the value before it.
            None if is_whole || index + 1 == words.len() => break,
            None => return None,
            Some(option) if option.name == "wrap" => break,
            Some(option) => {
                is_whole = option.name != "comment";
                if !is_whole {
                    comment.clone_from(&option.value);
                }
            }
        }
    }
    comment
}

/// All that is said to `sbatch` for one job. Options are known by their full names, without dashes,
/// however they were spelled.
#[derive(Debug, Clone, Default)]
pub struct Directives {
    /// The `#SBATCH` lines, in a list for each component of the job.
    own: Vec<Vec<Given>>,
    /// The `#PBS` or `#BSUB` lines, which override those in every component.
    foreign: Vec<Given>,
    /// It overrides both, in every component.
    command_line: Vec<Given>,
}

impl Directives {
    /// Reads a script's directives. Bytes that are not UTF-8 may have been replaced.
    pub fn of(script: &str) -> Self {
        let own = component_words(script).iter().map(|words| options::read(words)).collect();
        Self { own, foreign: foreign::options(script), command_line: Vec::new() }
    }

    /// Adds options on the command line.
    pub fn with(mut self, words: &[String]) -> Self {
        self.command_line.extend(options::read(words));
        self
    }

    /// Reads the directives of a script that is to be submitted. It refuses one that could not run,
    /// or whose id slurmtop would not learn.
    pub fn checked(script: &[u8]) -> Result<Self, BadRequest> {
        batch_script::check(script)?;
        let directives = Self::of(&String::from_utf8_lossy(script));
        match directives.components().iter().find_map(|each| each.last_of(&HIDE_THE_ID)) {
            Some(name) => Err(bad_request!(
                "its --{name} would hide the job's id; remove that, and use --until-empty to wait"
            )),
            None => Ok(directives),
        }
    }

    /// A line of options from the user, as words that can each stand alone in a directive.
    pub fn extra(text: &str) -> Result<Vec<String>, BadRequest> {
        let malformed =
            || bad_request!("--directive takes options of sbatch, such as --nice=10, not {text:?}");
        let words = shlex::split(text.trim().trim_start_matches("#SBATCH")).unwrap_or_default();
        let mut options = Vec::new();
        for group in words.chunk_by(|_, next| !next.starts_with('-')) {
            let option = as_one_word(group).ok_or_else(malformed)?;
            check_extra(&option)?;
            options.push(option);
        }
        if options.is_empty() { Err(malformed()) } else { Ok(options) }
    }

    /// The last value given to an option. In a heterogeneous job, it is the first component's.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.first().get(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.first().has(name)
    }

    pub fn last_of(&self, names: &[&str]) -> Option<&str> {
        self.first().last_of(names)
    }

    /// The job's only component, or the first of a heterogeneous job.
    pub fn first(&self) -> Component<'_> {
        self.component(self.own.first().map_or(&[], Vec::as_slice), Vec::new())
    }

    /// Lists the job's components, of which only a heterogeneous job has several.
    pub fn components(&self) -> Vec<Component<'_>> {
        let mut components = vec![self.first()];
        for (before, own) in self.own.iter().skip(1).enumerate() {
            let mut inherited = components[before].0.clone();
            inherited.retain(|option| options::is_inherited(option));
            components.push(self.component(own, inherited));
        }
        components
    }

    fn component<'a>(&'a self, own: &'a [Given], inherited: Vec<&'a Given>) -> Component<'a> {
        let mut component = Component(inherited);
        component.0.extend(own);
        let mut all = component.0.iter().copied().chain(&self.command_line);
        if !all.any(|option| option.name == "ignore-pbs") {
            component.0.extend(&self.foreign);
        }
        component.0.extend(&self.command_line);
        component
    }
}

/// The options of one component of a job, in the order in which `sbatch` applies them.
pub struct Component<'a>(Vec<&'a Given>);

impl<'a> Component<'a> {
    /// The last value given to an option.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rfind(|option| option.name == name)?.value.as_deref()
    }

    pub fn has(&self, name: &str) -> bool {
        self.last_of(&[name]).is_some()
    }

    /// Says which of some options that undo each other came last.
    pub fn last_of(&self, names: &[&str]) -> Option<&'a str> {
        self.0.iter().map(|option| option.name.as_str()).rfind(|name| names.contains(name))
    }
}

/// Gathers the words of the directives before the script's first command, for each component.
fn component_words(script: &str) -> Vec<Vec<String>> {
    let mut components = Vec::new();
    let mut current = Vec::new();
    for (_, line) in lines::head(script) {
        let words = directive_words(line);
        if words.first().is_some_and(|word| is_separator(word))
            && components.len() < MOST_COMPONENTS
        {
            components.push(std::mem::take(&mut current));
        }
        current.extend(words);
    }
    components.push(current);
    components
}

fn is_separator(word: &str) -> bool {
    SEPARATORS.iter().any(|separator| word.eq_ignore_ascii_case(separator))
}

/// Whether the line is neither blank nor a comment, and so ends the directives.
fn is_command(line: &str) -> bool {
    let start = line.trim_start_matches(is_space);
    !start.is_empty() && !start.starts_with('#')
}

/// The words of a directive. Any other line has none.
fn directive_words(line: &str) -> Vec<String> {
    let rest = line.strip_prefix("#SBATCH").or(line.strip_prefix("#SLURM"));
    rest.map(words::split).unwrap_or_default()
}

/// Joins an option and the value that follows it.
fn as_one_word(words: &[String]) -> Option<String> {
    let key = words.first()?;
    if !key.starts_with('-') || key.trim_start_matches('-').is_empty() {
        return None;
    }
    match words {
        [_] => Some(key.clone()),
        [_, value] if !key.starts_with("--") && (key.len() == 2 || lacks_value(key)) => {
            Some(format!("{key}{value}"))
        }
        [_, value] if key.starts_with("--") && !key.contains('=') => Some(format!("{key}={value}")),
        _ => None,
    }
}

fn lacks_value(word: &str) -> bool {
    options::read(&[word.to_owned()]).iter().any(|option| options::SBATCH.lacks_value(option))
}

fn check_extra(word: &str) -> Result<(), BadRequest> {
    for Given { name, .. } in options::read(&[word.to_owned()]) {
        if [&RESERVED[..], &HIDE_THE_ID, &ONLY_PRINT].concat().contains(&name.as_str()) {
            return Err(bad_request!(
                "--directive cannot set --{name}, which slurmtop needs to follow the job"
            ));
        }
    }
    // It would swallow the option that slurmtop puts after it.
    if lacks_value(word) {
        return Err(bad_request!("--directive has {word} without a value"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_keeps_its_value_as_text_or_is_left_out() {
        assert_eq!(
            directive(r#"--job-name=a #b "c\"#).unwrap(),
            r#"#SBATCH --job-name="a #b \"c\\""#
        );
        assert_eq!(
            (directive("--job-name=a\n#SBATCH --exclusive"), directive("--job-name=myHetJob")),
            (None, None)
        );
    }

    #[test]
    fn a_comment_is_taken_from_a_submit_line_only_where_it_is_whole() {
        for (line, comment) in [
            ("sbatch -J x --comment rule_a -t 5 --wrap=run --comment b -x", Some("rule_a")),
            ("sbatch --comment=one job.sh", Some("one")),
            ("sbatch --comment=two words job.sh", None),
            ("sbatch job.sh --comment mine -v", None),
        ] {
            assert_eq!(comment_in_submit_line(line).as_deref(), comment, "{line}");
        }
    }

    fn read(lines: &str) -> Directives {
        Directives::of(&format!("#!/bin/sh\n{lines}\n"))
    }

    #[test]
    fn only_the_head_of_a_script_holds_directives() {
        let own = read("#SBATCH -J one\n\n#SLURM --job-name 'two b' # why\ntrue\n#SBATCH -J late");
        assert_eq!(own.get("job-name"), Some("two b"));
    }

    #[test]
    fn an_option_is_known_however_it_is_spelled() {
        for lines in [
            "#SBATCH --arr=1-4",
            "#SBATCH --ar 1-4",
            "#SBATCH -HOa1-4",
            "#SBATCH -sa\n#SBATCH 1-4",
            "#SBATCH --plug-in value -a 1-4",
            "#PBS -J 1-4\n#SBATCH --array=7",
            "true\n#PBS -V -t 1-4",
        ] {
            assert_eq!(read(lines).get("array"), Some("1-4"), "{lines}");
        }
    }

    #[test]
    fn what_only_looks_like_an_option_is_none() {
        for lines in [
            "#SBATCH --comment -a1-4",
            "#SBATCH -J-a1-4",
            " #SBATCH -a1-4",
            "#SBATCH --a=1-4",
            "#SBATCH --ignore-pbs\n#PBS -t 1-4",
            "#BSUB -J name\n#PBS -t 1-4",
        ] {
            assert_eq!(read(lines).get("array"), None, "{lines}");
        }
    }

    #[test]
    fn a_later_component_keeps_the_time_and_not_the_size() {
        let job = read("#SBATCH -N2 -t5\n#SBATCH hetjob\n#SBATCH -n3").with(&["-G1".into()]);
        let second = &job.components()[1];
        let values = ["nodes", "time", "ntasks", "gpus"].map(|name| second.get(name));
        assert_eq!(values, [None, Some("5"), Some("3"), Some("1")]);
    }

    #[test]
    fn a_reserved_option_is_refused_however_it_is_spelled() {
        for (text, name) in
            [("--arr=1-4", "--array"), ("-HW", "--wait"), ("-Oa 1", "--array"), ("-V", "--version")]
        {
            assert!(Directives::extra(text).unwrap_err().message.contains(name), "{text}");
        }
        assert!(Directives::extra("--wckey").unwrap_err().message.contains("without a value"));
        assert_eq!(Directives::extra("--wait-all 1 -HN 2").unwrap(), ["--wait-all=1", "-HN2"]);
    }
}
