//! Takes a sweep's file apart, into its settings and its points.

use std::path::Path;

use toml::Spanned;
use toml::de::DeValue;

use super::draws::whole_numbers;
use super::params_table::{self, Value};
use super::space::Space;
use crate::config::toml_file::TomlFile;
use crate::model::error::BadRequest;
use crate::plan::MOST_JOBS;
use crate::plan::settings::LaunchSettings;

/// No sweep that is within the limit on jobs comes near this.
const MOST_VALUES: u64 = 2 * MOST_JOBS;
const OTHER_KEYS: [&str; 7] =
    ["points", "range", "random", "samples", "random_seed", "command", "module"];

/// What a sweep's file holds.
#[derive(Debug, Default)]
pub struct SweepFile {
    /// Without any parameter.
    pub settings: LaunchSettings,
    pub space: Space,
    pub warnings: Vec<String>,
}

impl SweepFile {
    pub fn read(path: &Path) -> Result<Self, BadRequest> {
        let file = &TomlFile::open(path)?;
        file.check_lists(MOST_VALUES)?;
        let top = file.table()?;
        let span = top.span();
        let mut top = top.into_inner();
        let keys = LaunchSettings::file_keys();
        let keys: Vec<&str> = keys.iter().map(String::as_str).chain(OTHER_KEYS).collect();
        file.check_keys(&top, &keys)?;

        let mut warnings = Vec::new();
        let mut space = Space::default();
        if let Some(table) = top.remove("params") {
            space.params = params_table::params(file, table, &mut warnings)?;
        }
        if let Some(name) = top.remove("points") {
            space.points = Some(path.with_file_name(file.value::<String>(name)?));
        }
        space.ranges = ranges(file, top.remove("range"), whole_numbers)?;
        space.random = ranges(file, top.remove("random"), str::parse)?;
        space.samples = top.remove("samples").map(|value| file.value(value)).transpose()?;
        space.random_seed = top.remove("random_seed").map(|value| file.value(value)).transpose()?;
        let settings = file.value(Spanned::new(span, DeValue::Table(top)))?;
        Ok(Self { settings, space, warnings })
    }
}

/// Reads a table of ranges, each as its option would be read.
fn ranges<T>(
    file: &TomlFile,
    table: Option<Value<'_>>,
    parse: impl Fn(&str) -> Result<T, BadRequest>,
) -> Result<Vec<T>, BadRequest> {
    const ADVICE: &str = "write ranges as a table of strings, such as seed = \"0..4\"";
    let Some(table) = table else { return Ok(Vec::new()) };
    let mut ranges = Vec::new();
    for (name, value) in params_table::entries(file, table, ADVICE)? {
        let start = value.span().start;
        let range = value.get_ref().as_str().ok_or_else(|| file.error(start, ADVICE))?;
        let blame = |problem: BadRequest| problem.about(&name).at(file.place(start));
        ranges.push(parse(&format!("{name}={range}")).map_err(blame)?);
    }
    Ok(ranges)
}
