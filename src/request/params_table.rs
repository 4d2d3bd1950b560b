//! Reads the tables of a sweep or pipeline file whose keys are the names of parameters.

use toml::Spanned;
use toml::de::DeValue;

use crate::config::toml_file::TomlFile;
use crate::model::error::BadRequest;
use crate::plan::values::{Param, Scalar};

/// A value of a file, with where it is written.
pub type Value<'a> = Spanned<DeValue<'a>>;

/// Lists a table's entries. TOML makes tables of a name with dots, so those are joined again.
pub fn entries<'a>(
    file: &TomlFile,
    table: Value<'a>,
    advice: &str,
) -> Result<Vec<(String, Value<'a>)>, BadRequest> {
    let mut all = Vec::new();
    for (name, value) in file.as_table(table, advice)?.into_inner() {
        let name = name.into_inner();
        if matches!(value.get_ref(), DeValue::Table(_)) {
            let inner = entries(file, value, advice)?;
            all.extend(inner.into_iter().map(|(rest, value)| (format!("{name}.{rest}"), value)));
        } else {
            all.push((name.into_owned(), value));
        }
    }
    Ok(all)
}

/// Reads a table of lists, such as `lr = [0.1, 0.01]`.
pub fn params(
    file: &TomlFile,
    table: Value<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Param>, BadRequest> {
    const ADVICE: &str = "write the parameters as a table of lists, such as lr = [0.1, 0.01]";
    let mut params = Vec::new();
    for (name, list) in entries(file, table, ADVICE)? {
        let start = list.span().start;
        let DeValue::Array(items) = list.into_inner() else {
            return Err(file.error(start, ADVICE));
        };
        let values = items.into_iter().map(|item| scalar(file, item, warnings));
        params.push(Param { name, values: values.collect::<Result<_, _>>()? });
    }
    Ok(params)
}

/// Gives the text that a job gets for a value, with a warning if a number loses a zero on the way.
pub fn scalar(
    file: &TomlFile,
    value: Value<'_>,
    warnings: &mut Vec<String>,
) -> Result<String, BadRequest> {
    let start = value.span().start;
    let written = value.get_ref().as_float().map(|number| number.as_str().to_owned());
    let Scalar(text) = file.value(value)?;
    if let Some(written) = written
        && written.ends_with('0')
        && !written.contains(['e', 'E'])
        && written.trim_start_matches('+') != text
    {
        warnings.push(format!(
            "{}: {written} reaches the job as {text}; quote it, as \"{written}\", to keep it as it \
             is",
            file.place(start)
        ));
    }
    Ok(text)
}
