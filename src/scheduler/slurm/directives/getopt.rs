//! Reads words as `getopt_long` does: with abbreviations, and with short options in bundles.

/// An option under its full name, without dashes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Given {
    pub name: String,
    pub value: Option<String>,
}

impl Given {
    pub fn new(name: &str, value: Option<&str>) -> Self {
        Self { name: name.to_owned(), value: value.map(str::to_owned) }
    }
}

/// Whether an option has a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    Value,
    /// Only a value in the same word, as in `--exclusive=user`.
    AttachedValue,
}

/// An option that a program has.
#[derive(Debug, Clone, Copy)]
struct Known {
    name: &'static str,
    letter: Option<char>,
    takes: Takes,
}

impl Known {
    fn parse(entry: &'static str) -> Self {
        let takes = match entry.chars().last() {
            Some('=') => Takes::Value,
            Some('?') => Takes::AttachedValue,
            _ => Takes::Nothing,
        };
        let entry = entry.trim_end_matches(['=', '?']);
        let (name, letter) = entry.split_once('/').unwrap_or((entry, ""));
        Self { name, letter: letter.chars().next(), takes }
    }
}

/// The options of a program, in groups from its oldest release on.
pub(super) struct Syntax(Vec<Vec<Known>>);

impl Syntax {
    /// Each group lists `name` or `name/letter`, then `=` for a value or `?` for an optional one.
    pub fn new(groups: &[&'static str]) -> Self {
        let entries = |group: &&'static str| group.split_whitespace().map(Known::parse).collect();
        Self(groups.iter().map(entries).collect())
    }

    /// Reads options. One that is not known, such as a plug-in's, is kept as it is spelled, and a
    /// word that belongs to no option is passed over.
    pub fn read(&self, words: &[String]) -> Vec<Given> {
        self.read_by_word(words).into_iter().flat_map(|(_, options)| options).collect()
    }

    /// Gives the index of each word that is no option's value, with the options that it holds.
    pub fn read_by_word(&self, words: &[String]) -> Vec<(usize, Vec<Given>)> {
        let mut read = Vec::new();
        let mut rest = words.iter().map(String::as_str);
        while let Some(word) = rest.next() {
            let index = words.len() - rest.len() - 1;
            let options = if let Some(long) = word.strip_prefix("--") {
                vec![self.read_long(long, &mut rest)]
            } else if let Some(bundle) = word.strip_prefix('-') {
                self.read_bundle(bundle, &mut rest)
            } else {
                Vec::new()
            };
            read.push((index, options));
        }
        read
    }

    /// Lists the full names of all the options.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.all().map(|known| known.name)
    }

    /// Counts the words before the first that is neither an option nor an option's value.
    pub fn words_of_options(&self, words: &[String]) -> usize {
        let mut count = 0;
        while let Some(word) = words.get(count).filter(|word| word.starts_with('-')) {
            let options = self.read(std::slice::from_ref(word));
            count += if options.iter().any(|option| self.lacks_value(option)) { 2 } else { 1 };
        }
        count.min(words.len())
    }

    /// Whether the option would take the next word, whatever that is, for its value.
    pub fn lacks_value(&self, option: &Given) -> bool {
        option.value.is_none()
            && self.named(&option.name).is_some_and(|known| known.takes == Takes::Value)
    }

    fn read_long<'a>(&self, word: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Given {
        let (spelled, attached) = match word.split_once('=') {
            Some((spelled, value)) => (spelled, Some(value)),
            None => (word, None),
        };
        let Some(known) = self.named(spelled).or_else(|| self.abbreviated(spelled)) else {
            return Given::new(spelled, attached);
        };
        if known.takes == Takes::Value && attached.is_none() {
            return Given::new(known.name, rest.next());
        }
        Given::new(known.name, attached)
    }

    fn read_bundle<'a>(
        &self,
        word: &'a str,
        rest: &mut impl Iterator<Item = &'a str>,
    ) -> Vec<Given> {
        let mut options = Vec::new();
        let mut letters = word.chars();
        while let Some(letter) = letters.next() {
            let Some(known) = self.all().find(|known| known.letter == Some(letter)) else { break };
            let value = match (known.takes, letters.as_str()) {
                (Takes::Nothing, _) => {
                    options.push(Given::new(known.name, None));
                    continue;
                }
                (Takes::Value, "") => rest.next(),
                (Takes::AttachedValue, "") => None,
                (_, attached) => Some(attached),
            };
            options.push(Given::new(known.name, value));
            break;
        }
        options
    }

    fn all(&self) -> impl Iterator<Item = &Known> {
        self.0.iter().flatten()
    }

    fn named(&self, name: &str) -> Option<&Known> {
        self.all().find(|known| known.name == name)
    }

    /// Finds the only option that begins so, in the oldest group that has any. A release that has
    /// made the abbreviation ambiguous refuses it, so only its older meaning matters.
    fn abbreviated(&self, beginning: &str) -> Option<&Known> {
        for group in &self.0 {
            let mut matches = group.iter().filter(|known| known.name.starts_with(beginning));
            match (matches.next(), matches.next()) {
                (Some(only), None) => return Some(only),
                (Some(_), Some(_)) => return None,
                (None, _) => {}
            }
        }
        None
    }
}
