//! Checks a user's batch script against the cluster, and submits nothing.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use nix::unistd::{AccessFlags, access};

use super::prepare::{Recent, read_cluster};
use super::trial::Objection;
use super::{Launcher, Prepared, origin};
use crate::config::sites;
use crate::launch::check::logs::{Logs, PathEntry};
use crate::launch::check::refusal::{self, Offer, Refusal};
use crate::launch::check::variables::{self, Sender};
use crate::launch::check::{ScriptFinding, Severity, past_runs, rules, text};
use crate::launch::{options, outlook, own_script};
use crate::model::cluster::ClusterSettings;
use crate::model::filter::Scope;
use crate::model::job::Job;
use crate::model::policy::PartitionRules;
use crate::monitor::history::DEFAULT_SPAN;
use crate::plan::batch::batches;
use crate::plan::run::Origin;
use crate::plan::script_text::ScriptText;
use crate::plan::settings::LaunchSettings;
use crate::plan::{Plan, Work};
use crate::query::Query;
use crate::scheduler::slurm::directives::environment::{self, Preset};
use crate::scheduler::slurm::directives::{self, Directives, HIDE_THE_ID};

/// `sbatch` stops at the first line that it cannot read, and is asked again without it. It has not
/// called the controller by then.
const MOST_REFUSED_LINES: usize = 20;

/// What a check of a script has found.
#[derive(Debug, Default)]
pub struct Checked {
    /// In the order of their lines.
    pub findings: Vec<ScriptFinding>,
    /// What the script would get and cost, unless it would be refused or never start.
    pub launch: Option<Prepared>,
    /// What could not be checked, each with the reason.
    pub unchecked: Vec<String>,
}

impl Checked {
    /// Adds an objection of `sbatch`'s. Where the text of that line already shows what is wrong,
    /// that says it better.
    fn add_refusal(&mut self, refusal: ScriptFinding) {
        let explains = |known: &&mut ScriptFinding| {
            known.line == refusal.line && known.severity == Severity::Warning
        };
        match self.findings.iter_mut().find(explains) {
            Some(known) => {
                let message = format!("sbatch will refuse the script: {}", known.message);
                *known = ScriptFinding::error(known.line, message);
            }
            None => self.findings.push(refusal),
        }
    }
}

/// A script on its way through a check, as plain `sbatch` would get it.
struct ScriptDraft<'a> {
    file_name: &'a str,
    text: ScriptText,
    /// The variables of the environment, and then the user's options.
    options: Vec<String>,
    cluster: Arc<ClusterSettings>,
    origin: Origin,
    recent: Recent,
}

/// How a script fared in its trials.
enum Tried {
    Passed,
    /// Slurm will not have the job. The scheduler's rules may tell why better than its own words.
    Refused(ScriptFinding),
    /// Some lines could not be read, so what is left is not the user's request.
    Partly,
}

impl Launcher {
    /// Finds what would go wrong if plain `sbatch` were given the script, with these settings as options.
    pub async fn check(
        &self,
        file_name: &str,
        text: &ScriptText,
        settings: &LaunchSettings,
    ) -> Result<Checked> {
        let Some(finding) = text::unreadable(text.as_bytes()) else {
            return self.check_readable(file_name, text, settings).await;
        };
        let mut checked = Checked::default();
        // DOS line breaks hide nothing else that is wrong.
        let converted = text.to_text().replace("\r\n", "\n");
        if text::unreadable(converted.as_bytes()).is_none() {
            checked = self.check_readable(file_name, &converted.into(), settings).await?;
        }
        checked.findings.insert(0, finding);
        checked.findings.sort_by_key(|finding| finding.line);
        Ok(Checked { launch: None, ..checked })
    }

    async fn check_readable(
        &self,
        file_name: &str,
        text: &ScriptText,
        settings: &LaunchSettings,
    ) -> Result<Checked> {
        let mut checked = Checked::default();
        let mut recent = Recent::default();
        let cluster = self.session.ask_with(&mut recent.store, read_cluster).await?;
        let site = sites::choose(self.site.as_deref(), &cluster.name)?;
        let script = text.to_text();
        let given = own_script::command_line(&Directives::of(&script), settings, site.gpu_option)?;
        let presets = self.presets(&script, &given);
        checked.findings = text::findings(&script, self.caller.variable("HOME"));
        let mut draft = ScriptDraft {
            file_name,
            // These change only what `sbatch` prints, and when.
            text: directives::script_without(text.as_bytes(), &HIDE_THE_ID).into(),
            options: presets.iter().map(Preset::word).chain(given).collect(),
            cluster,
            origin: origin::of(&self.caller).await?,
            recent,
        };
        let (mut prepared, tried) = self.try_out(&mut draft, &mut checked).await?;
        checked.findings.extend(variables::overridden(&script, &presets, Sender::Sbatch));
        checked
            .findings
            .extend(self.surroundings(&prepared, draft.cluster.makes_log_folders).await);
        if self.judge(&mut draft, &mut prepared, tried, &mut checked).await {
            checked.launch = Some(prepared);
        }
        checked.findings.sort();
        Ok(checked)
    }

    /// Lists the findings that a launch of a script does not make by itself. Without `prepared`,
    /// which is when the launch is refused, only the text is looked at.
    pub async fn script_warnings(
        &self,
        text: &ScriptText,
        prepared: Option<&Prepared>,
    ) -> Vec<ScriptFinding> {
        if text::unreadable(text.as_bytes()).is_some() {
            return Vec::new();
        }
        let script = text.to_text();
        let mut findings = text::findings(&script, self.caller.variable("HOME"));
        let was_tried = prepared.is_some_and(|each| !each.plan.is_forced(0));
        if !was_tried || self.session.rehearses() {
            findings.extend(refusal::suspects(&script));
        }
        if let Some(prepared) = prepared {
            let presets = self.presets(&script, &prepared.plan.specs[0].options);
            findings.extend(variables::overridden(&script, &presets, Sender::Slurmtop));
            let recent = self.recent.lock().await;
            let makes_folders = recent.store.settings().is_some_and(|site| site.makes_log_folders);
            findings.extend(self.surroundings(prepared, makes_folders).await);
        }
        findings.sort();
        findings
    }

    fn presets(&self, script: &str, given: &[String]) -> Vec<Preset<'_>> {
        let command_line = Directives::default().with(given);
        environment::presets(
            |name| self.caller.variable(name),
            &Directives::of(script),
            &command_line,
        )
    }

    /// Has `sbatch --test-only` read the script, and takes out each line that it cannot read.
    async fn try_out(
        &self,
        draft: &mut ScriptDraft<'_>,
        checked: &mut Checked,
    ) -> Result<(Prepared, Tried)> {
        let mut prepared = self.as_launch(draft)?;
        if self.session.rehearses() {
            checked.findings.extend(refusal::suspects(&draft.text.to_text()));
            checked.unchecked.push("what sbatch would say (a replay does not run it)".into());
        }
        let partitions = self.session.ask_with(&mut draft.recent.store, |readings| {
            let all = readings.rows::<PartitionRules>(Query::PartitionRules).unwrap_or_default();
            all.iter().map(|rules| rules.name.to_string()).collect()
        });
        let offer =
            Offer { partitions: partitions.await, largest_array: draft.cluster.largest_array };
        let mut tried = Tried::Passed;
        for _ in 0..MOST_REFUSED_LINES {
            let batch = &prepared.batches[0];
            let words = match self.objection(&prepared, batch, &mut draft.recent.store).await? {
                Objection::Absent(notices) => {
                    prepared.add_notices(notices);
                    break;
                }
                Objection::AtLimit(words) => {
                    checked.findings.push(rules::at_limit(&draft.text.to_text(), &words));
                    break;
                }
                Objection::Lasting(words) => words,
            };
            match refusal::of(&draft.text.to_text(), &words, &offer) {
                Refusal::OfJob(finding) => return Ok((prepared, Tried::Refused(finding))),
                Refusal::OfLine(finding) => {
                    draft.text = refusal::without_line(draft.text.as_bytes(), finding.line).into();
                    checked.add_refusal(finding);
                }
            }
            prepared = self.as_launch(draft)?;
            tried = Tried::Partly;
        }
        Ok((prepared, tried))
    }

    /// Plans the script with none of a launch's checks, and none of a site profile's defaults.
    fn as_launch(&self, draft: &ScriptDraft<'_>) -> Result<Prepared> {
        let ScriptDraft { file_name, text, options, cluster, origin, .. } = draft;
        let mut spec = own_script::spec_with(file_name, text, options.clone());
        let own = Directives::of(&text.to_text()).with(options);
        // A launch drops the file's extension from the name, and `sbatch` keeps it.
        if !own.has("job-name") {
            spec.name = base_name(file_name).to_owned();
        }
        let plan = Plan {
            work: Work::Script {
                file_name: (*file_name).into(),
                text: text.clone(),
                args: Vec::new(),
            },
            settings: LaunchSettings::default(),
            cluster: cluster.name.clone(),
            log_name: cluster.name.clone(),
            specs: vec![spec],
        };
        plan.check_cluster()?;
        let batches = batches(&plan, cluster, |_, _| true)?;
        Ok(Prepared {
            batches,
            has_submit_filter: cluster.has_submit_filter,
            ..Prepared::of(plan, origin.clone(), Arc::clone(&self.caller))
        })
    }

    /// Adds what the scheduler's rules hold against the job, and works out what it gets and costs.
    /// Returns whether the job that the user asked for can run.
    async fn judge(
        &self,
        draft: &mut ScriptDraft<'_>,
        prepared: &mut Prepared,
        tried: Tried,
        checked: &mut Checked,
    ) -> bool {
        let store = &mut draft.recent.store;
        let sent = own_script::as_sent(&draft.text, &draft.options);
        let script = sent.to_text();
        let mut barred = self
            .session
            .ask_with(store, |readings| rules::barred(&script, &draft.options, readings))
            .await;
        let is_error = |finding: &ScriptFinding| finding.severity == Severity::Error;
        if prepared.has_submit_filter && !matches!(tried, Tried::Refused(_)) {
            for finding in barred.iter_mut().filter(|finding| is_error(finding)) {
                let message =
                    format!("unless the site's submit filter changes it, {}", finding.message);
                *finding = ScriptFinding::warning(finding.line, message);
            }
        }
        let is_hopeless = barred.iter().any(is_error);
        checked.findings.extend(barred);
        match tried {
            Tried::Refused(finding) if !is_hopeless => checked.add_refusal(finding),
            Tried::Passed if !is_hopeless => {
                prepared.costs = self.costs(&mut prepared.plan, store).await;
                let outlook = self
                    .session
                    .ask_with(store, |readings| {
                        outlook::of(&prepared.plan, &prepared.batches, readings)
                    })
                    .await;
                let warnings = outlook.warnings.into_iter();
                checked.findings.extend(warnings.map(|warning| rules::placed(&script, warning)));
                checked.unchecked.extend(outlook.unchecked);
                prepared.grants = outlook.grants;
                return true;
            }
            _ => {}
        }
        false
    }

    /// Finds what the files and the user's earlier jobs hold against a script.
    async fn surroundings(&self, prepared: &Prepared, makes_folders: bool) -> Vec<ScriptFinding> {
        let Work::Script { file_name, text, .. } = &prepared.plan.work else { return Vec::new() };
        let script = text.to_text();
        let directives = prepared.plan.directives(0);
        let name = &prepared.plan.specs[0].name;
        let logs = Logs {
            script: &script,
            directives: &directives,
            name,
            user: &self.session.user().name,
            folder: &prepared.origin.folder,
            makes_folders,
        };
        let mut findings = logs.findings(look_at);
        // Without accounting there are no earlier jobs to go by.
        if let Ok(demand) = directives.first().demand()
            && let Ok(history) =
                self.session.history(Scope::Mine, self.session.now() - DEFAULT_SPAN).await
        {
            let usual_names = [base_name(file_name).to_owned(), options::stem(file_name)];
            let names = if usual_names.contains(name) {
                &usual_names[..]
            } else {
                std::slice::from_ref(name)
            };
            let work_dir = logs.work_dir();
            let runs = history.value.finished(|job: &Job| {
                names.iter().any(|name| *name == job.name)
                    && job.detail.as_ref().is_some_and(|detail| detail.work_dir == work_dir)
            });
            findings.extend(past_runs::findings(&script, name, &demand, &runs));
        }
        findings
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn look_at(path: &Path) -> PathEntry {
    let Ok(metadata) = fs::metadata(path) else { return PathEntry::Missing };
    let is_writable = access(path, AccessFlags::W_OK).is_ok();
    if metadata.is_dir() {
        PathEntry::Folder { is_writable }
    } else {
        PathEntry::File { is_writable }
    }
}
