//! The Free view's state: a request, where it has room, and how long it could run.

use super::table::state::Sheet;
use crate::insight::fit::{self, Longest};
use crate::insight::questions::{self, Finding};
use crate::model::interned::Interned;
use crate::model::request::ResourceRequest;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::Monitor;
use crate::output::table::Table;
use crate::output::{describe, tables};
use crate::query::readings::{Depth, Readings};
use crate::query::{NoAnswer, Query};
use crate::request::resources;

const MOST_GPUS: u32 = 4096;

/// For each partition with GPUs, the longest limit that would start now with each count of them.
#[derive(Debug, Default)]
pub struct LongestLimits {
    /// The request that they are for.
    pub line: String,
    pub rows: Vec<(Interned, Vec<Option<Longest>>)>,
    pub asked: Vec<Query>,
}

/// A request, and where there is room for it.
#[derive(Debug, Default)]
pub struct FreeView {
    /// The request, as options.
    pub line: String,
    pub sheet: Sheet,
    pub gpus: Option<String>,
    /// Why there is no answer, or what it could not take into account.
    pub problem: Option<String>,
    pub longest: LongestLimits,
    /// The readings have changed since the last search for `longest` began.
    is_search_due: bool,
}

impl FreeView {
    pub fn show(&mut self, readings: &Readings<'_>) {
        let request = resources::parse_line(&self.line).map_err(NoAnswer::from);
        let room = request.and_then(|request| questions::free(&request, readings));
        self.gpus = None;
        self.problem = None;
        let mut table = Table::default();
        match room {
            // A verdict that the limits may yet overturn is not shown.
            _ if readings.is_incomplete() => {}
            Ok(Finding { value: room, warnings }) => {
                table = tables::fits(&room.survey);
                self.gpus = describe::free_gpus(&room.survey.gpus);
                self.problem = warnings.into_iter().next();
            }
            Err(error) => self.problem = Some(error.to_string()),
        }
        self.sheet.show(table);
        self.is_search_due = !readings.is_incomplete();
    }

    /// Gives the work of finding the longest limits, once for each change of the readings.
    pub fn search(
        &mut self,
        monitor: &Monitor,
        now: Timestamp,
        zone: Zone,
    ) -> Option<impl FnOnce() -> LongestLimits + use<>> {
        if !self.is_search_due {
            return None;
        }
        self.is_search_due = false;
        let request = resources::parse_line(&self.line).ok()?;
        let store = monitor.store.clone();
        let me = monitor.me.clone();
        let line = self.line.clone();
        Some(move || {
            let readings = Readings::new(&store, &me, now, zone, Depth::Full);
            let mut rows = fit::longest(&request, &readings);
            if readings.is_incomplete() {
                rows.clear();
            }
            LongestLimits { line, rows, asked: readings.asked() }
        })
    }

    /// Doubles or halves the GPUs, unless the request also fixes the nodes.
    pub fn step_gpus(&mut self, up: bool) {
        let Ok(ResourceRequest { gpus, nodes: None, .. }) = resources::parse_line(&self.line)
        else {
            return;
        };
        let gpus = gpus.unwrap_or(0);
        let gpus = if up { (gpus * 2).clamp(1, MOST_GPUS) } else { gpus / 2 };
        let mut words = shlex::split(&self.line).unwrap_or_default();
        if let Some(at) =
            words.iter().position(|word| word == "--gpus" || word.starts_with("--gpus="))
        {
            words.drain(at..at + 1 + usize::from(words[at] == "--gpus"));
        }
        let rest = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        self.line =
            if gpus == 0 { rest } else { format!("--gpus {gpus} {rest}").trim_end().to_owned() };
    }
}
