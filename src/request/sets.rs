//! Reads the `[sets]` of a pipeline's file: tables, lists of rows, and the files that fit a pattern.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use toml::Spanned;
use toml::de::DeValue;

use super::params_table::{self, Value};
use super::table_file::TableFile;
use crate::config::toml_file::TomlFile;
use crate::model::error::{BadRequest, bad_request};
use crate::plan::node_files::{self, PathPiece, RowSet};
use crate::plan::points::PointTable;

const FORMS: &str =
    "write a set as \"FILE.csv\", as { glob = \"raw/{sample}.fq\" }, or as a list of rows";

/// Reads each set. Files are taken from `folder`.
pub fn read(
    file: &TomlFile,
    sets: Value<'_>,
    folder: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<RowSet>, BadRequest> {
    let mut all = Vec::new();
    for (name, value) in file.as_table(sets, "write [sets] as a table")?.into_inner() {
        let name = name.into_inner().into_owned();
        let place = file.place(value.span().start);
        let table = table(file, &name, value, folder, warnings)
            .map_err(|problem| problem.about(&format!("set {name:?}")).at(place))?;
        all.push(RowSet { name, table });
    }
    Ok(all)
}

fn table(
    file: &TomlFile,
    name: &str,
    value: Value<'_>,
    folder: &Path,
    warnings: &mut Vec<String>,
) -> Result<PointTable, BadRequest> {
    match value.into_inner() {
        DeValue::String(path) => {
            let read = TableFile::open(&folder.join(path.as_ref()))?;
            warnings.extend(read.warnings);
            Ok(read.table)
        }
        DeValue::Table(mut keys) => {
            file.check_keys(&keys, &["glob"])?;
            matching(&file.value::<String>(keys.remove("glob").ok_or(FORMS)?)?, folder)
        }
        DeValue::Array(rows) => listed(file, name, rows.into_iter().collect(), warnings),
        _ => Err(FORMS.into()),
    }
}

/// Reads rows that are tables with the same keys, or plain values, which take the set's name.
fn listed(
    file: &TomlFile,
    name: &str,
    rows: Vec<Spanned<DeValue<'_>>>,
    warnings: &mut Vec<String>,
) -> Result<PointTable, BadRequest> {
    let mut table: Option<PointTable> = None;
    for row in rows {
        let start = row.span().start;
        let mut entries = match row.get_ref() {
            DeValue::Table(_) => params_table::entries(file, row, FORMS)?,
            _ => vec![(name.to_owned(), row)],
        };
        let table =
            table.get_or_insert_with(|| PointTable::with_names(entries.iter().map(|(key, _)| key)));
        if entries.len() != table.columns.len() || !entries.iter().all(|(key, _)| table.has(key)) {
            let keys = table.names().collect::<Vec<_>>().join(", ");
            return Err(
                file.error(start, &format!("each row must have the keys of the first: {keys}"))
            );
        }
        entries.sort_by_key(|(key, _)| table.names().position(|own| own == key));
        let values =
            entries.into_iter().map(|(_, value)| params_table::scalar(file, value, warnings));
        table.push(values.collect::<Result<Vec<String>, _>>()?);
    }
    table.filter(|table| table.row_count() > 0).ok_or_else(|| "it has no row".into())
}

/// A path that fits the first parts of a pattern, with the values that it gives the names.
type Partial = (PathBuf, BTreeMap<String, String>);

/// Makes a row of each file that fits a pattern, in order of their values.
fn matching(pattern: &str, folder: &Path) -> Result<PointTable, BadRequest> {
    let mut names = node_files::names(pattern);
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(*name));
    if names.is_empty() {
        return Err("its glob needs a name in braces, such as {sample}".into());
    }
    let root = if pattern.starts_with('/') { Path::new("/") } else { folder };
    let mut found: Vec<Partial> = vec![(root.to_owned(), BTreeMap::new())];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        found = within(found, part)?;
    }
    let rows: BTreeSet<Vec<&String>> = found
        .iter()
        .filter(|(path, _)| path.exists())
        .map(|(_, values)| names.iter().map(|name| &values[*name]).collect())
        .collect();
    if rows.is_empty() {
        return Err(bad_request!("no file fits {pattern:?} in {}", folder.display()));
    }
    let mut table = PointTable::with_names(names.iter().copied());
    for row in rows {
        table.push(row);
    }
    Ok(table)
}

/// Goes one level down from each path, to the entries that fit one part of a pattern.
fn within(paths: Vec<Partial>, part: &str) -> Result<Vec<Partial>, BadRequest> {
    let names = node_files::names(part);
    if names.is_empty() && !part.contains('*') {
        return Ok(paths.into_iter().map(|(path, values)| (path.join(part), values)).collect());
    }
    let expression = |piece| match piece {
        PathPiece::Text(text) => regex::escape(text).replace(r"\*", ".*"),
        PathPiece::Name(_) => "(.+)".to_owned(),
    };
    let expression: String = node_files::pieces(part).into_iter().map(expression).collect();
    let shape = Regex::new(&format!("(?s)^{expression}$")).map_err(|error| error.to_string())?;
    let mut found = Vec::new();
    for (path, values) in paths.into_iter().filter(|(path, _)| path.is_dir()) {
        let unreadable = |error| bad_request!("cannot list {}: {error}", path.display());
        for entry in fs::read_dir(&path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?.file_name();
            let text = entry.to_string_lossy();
            // As in a shell. Copies from a Mac bring a hidden `._` twin of each file.
            if text.starts_with('.') && !part.starts_with('.') {
                continue;
            }
            let Some(captures) = shape.captures(&text) else { continue };
            if entry.to_str().is_none() {
                return Err(bad_request!("the name of {:?} is not UTF-8", path.join(&entry)));
            }
            let mut values = values.clone();
            let agrees =
                names.iter().zip(captures.iter().skip(1).flatten()).all(|(name, value)| {
                    values.entry((*name).to_owned()).or_insert_with(|| value.as_str().to_owned())
                        == value.as_str()
                });
            if agrees {
                found.push((path.join(&entry), values));
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_gives_a_row_for_each_distinct_fit() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["b/b_R1.fq", "b/b_R2.fq", "a x/a x_R1.fq", "c/d_R1.fq", "e/._e_R1.fq", "f"] {
            let path = folder.path().join("raw").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let table = matching("raw/{sample}/{sample}_R*.fq", folder.path()).unwrap();
        assert_eq!(table.rows().collect::<Vec<_>>(), [["a x"], ["b"]]);
        assert!(
            matching("raw/{sample}.bam", folder.path()).unwrap_err().message.contains("no file")
        );
    }
}
