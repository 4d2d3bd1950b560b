//! Where in a script each directive stands, and which lines only look like one. Lines count from 1.

use super::getopt::Given;
use super::{directive_words, foreign, is_command, is_separator, options, words};

/// An option in a script's directives, or a word there that belongs to none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    pub line: usize,
    /// The word that it begins with, without its quotes.
    pub word: String,
    /// Its full name, or the spelling of an option that is not known. A stray word has none.
    pub name: Option<String>,
    pub value: Option<String>,
}

impl Written {
    pub fn is(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    /// Whether some release of `sbatch` has the option.
    pub fn is_known(&self) -> bool {
        options::option_names().any(|name| self.is(name))
    }
}

/// Lists what the `#SBATCH` lines before the first command hold, in its order.
pub fn written(script: &str) -> Vec<Written> {
    let mut lines = Vec::new();
    let mut words = Vec::new();
    for (line, text) in head(script) {
        for word in directive_words(text) {
            if !is_separator(&word) {
                lines.push(line);
                words.push(word);
            }
        }
    }
    let mut all = Vec::new();
    for (index, options) in options::SBATCH.read_by_word(&words) {
        let bare =
            Written { line: lines[index], word: words[index].clone(), name: None, value: None };
        for Given { name, value } in options.iter().cloned().map(options::with_usual_name) {
            all.push(Written { name: Some(name), value, ..bare.clone() });
        }
        if options.is_empty() {
            all.push(bare);
        }
    }
    all
}

/// Finds the line that last sets an option, be it a `#PBS` or `#BSUB` line.
pub fn line_of(script: &str, name: &str) -> Option<usize> {
    let sets_it = |text: &str| foreign::options(text).iter().any(|option| option.name == name);
    if sets_it(script) {
        return Some(numbered(script).filter(|(_, text)| sets_it(text)).last()?.0);
    }
    Some(written(script).iter().rfind(|option| option.is(name))?.line)
}

/// Finds the line of the first command, after which `sbatch` reads no `#SBATCH`.
pub fn first_command(script: &str) -> Option<(usize, &str)> {
    numbered(script).find(|(_, text)| is_command(text))
}

/// Lists the lines before the first command.
pub fn head(script: &str) -> impl Iterator<Item = (usize, &str)> {
    numbered(script).take_while(|(_, text)| !is_command(text))
}

/// Whether the line is a directive that ends within quotes.
pub fn has_open_quote(text: &str) -> bool {
    text.strip_prefix("#SBATCH").is_some_and(words::has_open_quote)
}

fn numbered(script: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(script.split('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_and_each_stray_word_has_its_line() {
        let script =
            "#!/bin/sh\n#SBATCH -HN 2 --time\n#SBATCH 5 stray\n#SBATCH hetjob\nls\n#SBATCH -n1";
        let found: Vec<_> =
            written(script).into_iter().map(|each| (each.line, each.name)).collect();
        let named = |name: &str| Some(name.to_owned());
        assert_eq!(found, [(2, named("hold")), (2, named("nodes")), (2, named("time")), (3, None)]);
    }

    #[test]
    fn a_pbs_line_is_the_one_that_holds() {
        let script = "#!/bin/sh\n#PBS -l walltime=5\n#SBATCH -t 6 -N2\n";
        let lines = ["time", "nodes", "mem"].map(|name| line_of(script, name));
        assert_eq!(lines, [Some(2), Some(3), None]);
    }
}
