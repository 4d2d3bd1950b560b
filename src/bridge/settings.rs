//! Reads a launch's settings from the package's arguments.

use serde_json::{Map, Value, json};

use crate::model::error::BadRequest;
use crate::plan::settings::{LaunchSettings, ONE_KIND_OF_MEMORY};

/// Reads each key alone, so that an error can name the argument that it came from.
pub fn from_keys(keys: Map<String, Value>) -> Result<LaunchSettings, BadRequest> {
    let mut settings = LaunchSettings::default();
    for (key, value) in keys.into_iter().filter(|(_, value)| !value.is_null()) {
        let one =
            setting(&key, value).map_err(|problem| problem.of_option(&key.replace('_', "-")))?;
        // The keys are one layer, in which none may give way to another.
        if one.asks_for_memory() && settings.asks_for_memory() {
            return Err(ONE_KIND_OF_MEMORY.into());
        }
        settings = settings.overridden_by(one);
    }
    Ok(settings)
}

fn setting(key: &str, value: Value) -> Result<LaunchSettings, BadRequest> {
    // No file has this key, so it is not read with the others.
    if key == "force" {
        return Ok(LaunchSettings { force: value == true, ..LaunchSettings::default() });
    }
    let one: LaunchSettings =
        serde_json::from_value(json!({key: value})).map_err(|error| error.to_string())?;
    one.check()?;
    Ok(one)
}

/// Adds a piece of a batch script: its leading options as directives, and the rest as set-up.
pub fn add_script_lines(settings: &mut LaunchSettings, addon: &str) {
    let is_option = |line: &str| line.starts_with("#SBATCH") || line.starts_with('-');
    let is_in_header = |line: &str| line.is_empty() || line.starts_with('#') || is_option(line);
    let mut lines = addon.lines().peekable();
    while let Some(line) = lines.next_if(|line| is_in_header(line.trim())) {
        if is_option(line.trim()) {
            settings.directives.push(line.trim().to_owned());
        }
    }
    settings.setup.push(lines.collect::<Vec<_>>().join("\n"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_before_the_first_command_are_directives() {
        let mut settings = LaunchSettings::default();
        add_script_lines(&mut settings, "\n#SBATCH --nice=1\n# note\n --hold\nrun \\\n--flag");
        assert_eq!(settings.directives, ["#SBATCH --nice=1", "--hold"]);
        assert_eq!(settings.setup, ["run \\\n--flag"]);
    }
}
