//! The options with which a job goes in again: those of its command line, and over them whatever its
//! record says otherwise, as it does after an edit or with an `SBATCH_` variable.

mod resources;
mod scheduling;

use super::recovery::{Remarks, Traces};
use crate::launch::bash::quote;
use crate::model::demand::Demand;
use crate::model::detail::Detail;
use crate::model::error::{BadRequest, bad_request};
use crate::model::id::Part;
use crate::model::identity::without_tag;
use crate::plan::script_text::ScriptText;
use crate::scheduler::slurm::directives::submit_line::{SbatchOption, with_last_directives};
use crate::scheduler::slurm::directives::{self, Directives, MEMORY_OPTIONS};

/// Options that were about one submission, and not about the work.
const FOR_ONCE: [&str; 11] = [
    "hold",
    "begin",
    "deadline",
    "dependency",
    "parsable",
    "wait",
    "quiet",
    "verbose",
    "test-only",
    "clusters",
    "job-name",
];

/// The options to lay over a script's own directives.
pub struct Options {
    own: Directives,
    added: Vec<SbatchOption>,
    /// The script's directives that are taken out.
    removed: Vec<&'static str>,
    /// It stays out of the script, since it holds only until the job has run once.
    dependency: Option<String>,
}

impl Options {
    pub fn of(
        traces: &Traces<'_>,
        detail: &Detail,
        script: &ScriptText,
        typed: Vec<SbatchOption>,
        remarks: &mut Remarks,
    ) -> Result<Self, BadRequest> {
        let own = Directives::of(&script.to_text());
        let mut options = Self { own, added: typed, removed: Vec::new(), dependency: None };
        let asked = options.asked();
        // The script's own name stays: it has the bytes of one that is not UTF-8.
        options.removed.extend(FOR_ONCE.iter().filter(|name| **name != "job-name"));
        options.added.retain(|option| !FOR_ONCE.contains(&option.name.as_str()));
        for option in options.added.iter_mut().filter(|option| option.name == "comment") {
            option.value = option.value.as_deref().map(|comment| without_tag(comment).into());
        }
        options.take_dependency(traces.job, detail, &asked, remarks);
        if matches!(traces.job.id.part, Part::Component(_)) {
            return options.of_components(traces, remarks);
        }
        if let Some(memory) = options.added.iter().rfind(|option| is_memory(option)).cloned() {
            options.set(memory);
        }
        if asked.has("chdir") {
            options.set(SbatchOption::new("chdir", detail.work_dir.display()));
            remarks
                .notes
                .push("it had --chdir, and SLURM_SUBMIT_DIR is now that folder too".into());
        }
        options.take_array(traces, &asked)?;
        options.take_placement(traces, detail, &asked);
        if traces.job.batch.is_some() {
            options.take_from_queue(traces, detail, &asked);
        }
        match &traces.request {
            Some(request) => options.take_request(request, traces, &asked),
            None => options.take_totals(traces, detail, &asked),
        }
        if traces.submit_line.is_none() {
            let note = "Slurm does not have its command line, so an option that the queue does not \
                show, such as --export or --signal, is lost";
            remarks.notes.push(note.into());
        }
        Ok(options)
    }

    /// All that is said so far.
    fn asked(&self) -> Directives {
        let words: Vec<String> = self.added.iter().map(SbatchOption::word).collect();
        self.own.clone().with(&words)
    }

    fn set(&mut self, option: SbatchOption) {
        if is_memory(&option) {
            self.added.retain(|earlier| !is_memory(earlier));
            self.removed.extend(MEMORY_OPTIONS);
        }
        self.added.retain(|earlier| earlier.name != option.name);
        self.added.push(option);
    }

    fn set_unless_asked(&mut self, asked: &Directives, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value.map(|value| value.to_string())
            && asked.get(name) != Some(&value)
        {
            self.set(SbatchOption::new(name, value));
        }
    }

    /// An added directive would reach only the last component, so the script has to say it all.
    fn of_components(self, traces: &Traces<'_>, remarks: &mut Remarks) -> Result<Self, BadRequest> {
        if self.own.components().len() < 2 || !self.added.is_empty() {
            return Err(
                "it is heterogeneous, and had options on the command line, which slurmtop \
                        cannot repeat; write them in its script"
                    .into(),
            );
        }
        if traces.submit_line.is_none() {
            let guess = "it is heterogeneous, so it gets only what its script asks for";
            remarks.guesses.push(guess.into());
        }
        Ok(self)
    }

    /// Gives the script with the options as its last directives, and the options that have to go on the
    /// command line.
    pub fn written_into(
        self,
        script: &ScriptText,
        remarks: &mut Remarks,
    ) -> Result<(ScriptText, Vec<String>), BadRequest> {
        let mut lines = String::new();
        for option in &self.added {
            let word = option.word();
            match directives::directive(&word) {
                Some(line) if !word.contains(char::REPLACEMENT_CHARACTER) => {
                    lines += &format!("{line}\n")
                }
                _ if option.name == "comment" => {
                    remarks.notes.push("its comment is left out".into())
                }
                _ => return Err(bad_request!("its option {word:?} cannot be repeated exactly")),
            }
        }
        let own = directives::script_without(script.as_bytes(), &self.removed);
        let text: ScriptText = with_last_directives(&own, &lines).into();
        // `#PBS` and `#BSUB` lines override any directive.
        let all = Directives::of(&text.to_text());
        let is_last =
            |option: &&SbatchOption| self.asked().get(&option.name) == option.value.as_deref();
        let overridden = self.added.iter().filter(is_last).filter(|option| {
            option.name != "comment" && all.get(&option.name) != option.value.as_deref()
        });
        let mut words: Vec<String> = overridden.map(SbatchOption::word).collect();
        words.extend(self.dependency.iter().map(|conditions| format!("--dependency={conditions}")));
        let shown = self.added.iter().map(SbatchOption::word).chain(words.iter().cloned());
        let shown: Vec<String> = shown.map(quote).collect();
        if !shown.is_empty() {
            remarks
                .notes
                .push(format!("besides its script's directives it had: {}", shown.join(" ")));
        }
        Ok((text, words.iter().map(quote).collect()))
    }
}

fn is_memory(option: &SbatchOption) -> bool {
    MEMORY_OPTIONS.contains(&option.name.as_str())
}

/// What cannot be read counts as not asked for, so the record decides.
fn demand_of(said: &Directives) -> Demand {
    said.first().demand().unwrap_or_default()
}
