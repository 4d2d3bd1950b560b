//! The points that a sweep is to run: lists, a table, ranges and random draws, multiplied together.

use std::path::PathBuf;

use clap::Args;

use super::draws::{self, RandomRange, whole_numbers};
use super::table_file::TableFile;
use crate::launch::{bash, slips};
use crate::model::error::{BadRequest, bad_request};
use crate::plan::MOST_JOBS;
use crate::plan::points::{PointTable, RandomSearch};
use crate::plan::settings::LaunchSettings;
use crate::plan::values::Param;
use crate::text::plural;

/// The options of a sweep that give its parameters their values.
#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Points")]
pub struct Space {
    /// Run every value in the place of {KEY}; several make a grid
    #[arg(long = "param", value_name = "KEY=A,B")]
    pub params: Vec<Param>,
    /// The same for the whole numbers from A to B, both included
    #[arg(long = "range", value_name = "KEY=A..B", value_parser = whole_numbers)]
    pub ranges: Vec<Param>,
    /// Run each row of a table, whose headings are the keys
    #[arg(long, value_name = "FILE.csv")]
    pub points: Option<PathBuf>,
    /// Draw values from A to B, evenly or on a log scale; whole ends give whole numbers
    #[arg(long, value_name = "KEY=A..B[:log]")]
    pub random: Vec<RandomRange>,
    /// How many points to draw
    #[arg(long, value_name = "N")]
    pub samples: Option<u32>,
    /// Draw the same points as an earlier run [default: a new seed, which the run records]
    #[arg(long, value_name = "N")]
    pub random_seed: Option<u32>,
    /// A table that a program gives, in place of a file.
    #[arg(skip)]
    pub rows: Option<PointTable>,
}

impl Space {
    /// Takes a parameter from `newer` wherever that has one of the same name, of whatever kind.
    pub fn overridden_by(mut self, mut newer: Self) -> Self {
        let replaced: Vec<String> = newer.names().map(str::to_owned).collect();
        // A list keeps its place, which orders the points.
        self.params.retain_mut(|param| {
            let Some(at) = newer.params.iter().position(|new| new.name == param.name) else {
                return !replaced.contains(&param.name);
            };
            *param = newer.params.remove(at);
            true
        });
        self.ranges.retain(|param| !replaced.contains(&param.name));
        let had_random = !self.random.is_empty();
        self.random.retain(|range| !replaced.contains(&range.name));
        if had_random && self.random.is_empty() && newer.random.is_empty() {
            self.samples = None;
            self.random_seed = None;
        }
        Self {
            params: [self.params, newer.params].concat(),
            ranges: [self.ranges, newer.ranges].concat(),
            random: [self.random, newer.random].concat(),
            points: newer.points.or(self.points),
            samples: newer.samples.or(self.samples),
            random_seed: newer.random_seed.or(self.random_seed),
            rows: newer.rows,
        }
    }

    /// The names of the parameters that are not a table's.
    fn names(&self) -> impl Iterator<Item = &str> {
        let lists = self.params.iter().chain(&self.ranges).map(|param| param.name.as_str());
        lists.chain(self.random.iter().map(|range| range.name.as_str()))
    }

    /// Has `--samples` draw from a run's own ranges, for the parameters that get no values here.
    pub fn continuing(mut self, search: Option<&RandomSearch>) -> Result<Self, BadRequest> {
        if self.samples.is_some() {
            for text in search.iter().flat_map(|search| &search.ranges) {
                let range: RandomRange = text.parse()?;
                if self.names().all(|name| name != range.name) {
                    self.random.push(range);
                }
            }
        }
        if self == Self::default() {
            return Err("say which points to add: --param, --range, --points or --samples".into());
        }
        Ok(self)
    }

    /// Gives the settings their parameters. Returns what to warn of.
    pub fn fill(self, settings: &mut LaunchSettings) -> Result<Vec<String>, BadRequest> {
        let commands = &settings.commands;
        let mut warnings = Vec::from_iter(self.params.iter().filter_map(slips::range_as_value));
        let mut tables = Vec::from_iter(self.rows.clone());
        if let Some(path) = &self.points {
            let file = TableFile::open(path).map_err(|problem| problem.or_option("points"))?;
            let columns = &file.table.columns;
            if !commands.is_empty() && bash::unused(commands, columns).len() == columns.len() {
                return Err(file.unused());
            }
            warnings.extend(file.warnings);
            tables.push(file.table);
        }
        let mut axes = Vec::new();
        if let Some((search, table)) = self.draw(&mut warnings)? {
            settings.search = Some(search);
            axes.push(table);
        }
        settings.params = [self.params, self.ranges].concat();
        if tables.is_empty() && axes.is_empty() {
            return Ok(warnings);
        }
        // Once they are columns too, the planner cannot tell these from a table's own.
        axes.extend(settings.params.drain(..).map(PointTable::from));
        for axis in &axes {
            if let Some(name) = bash::unused(commands, &axis.columns).first()
                && !commands.is_empty()
            {
                return Err(slips::unused_parameter(name));
            }
        }
        settings.params = PointTable::product(&[tables, axes].concat())?.columns;
        settings.paired = true;
        Ok(warnings)
    }

    fn draw(
        &self,
        warnings: &mut Vec<String>,
    ) -> Result<Option<(RandomSearch, PointTable)>, BadRequest> {
        if self.random.is_empty() {
            if self.samples.is_none() && self.random_seed.is_none() {
                return Ok(None);
            }
            let problem = bad_request!("there is no --random to draw samples from");
            return Err(problem.of_option("samples"));
        }
        let Some(samples) = self.samples.filter(|&count| (1..=MOST_JOBS).contains(&count.into()))
        else {
            let problem = bad_request!("--random needs --samples, from 1 to {MOST_JOBS}");
            return Err(problem.of_option("samples"));
        };
        let seed = self.random_seed.unwrap_or_else(|| fastrand::u32(..1_000_000));
        let table = draws::draw(&self.random, samples as usize, seed);
        warnings.extend(self.random.iter().filter_map(RandomRange::doubt));
        if table.row_count() < samples as usize {
            let points = plural(table.row_count() as u64, "different point");
            warnings.push(format!("the ranges gave only {points}, and each runs once"));
        }
        let ranges = self.random.iter().map(|range| range.text.clone()).collect();
        Ok(Some((RandomSearch { ranges, seed }, table)))
    }
}
