//! Reads a table of points, as a spreadsheet, a script or a person saves it.

use std::path::Path;

use crate::host::files;
use crate::model::error::{BadRequest, FilePlace, bad_request};
use crate::plan::MOST_JOBS;
use crate::plan::points::PointTable;
use crate::plan::values::Param;
use crate::text::plural;

const LARGEST: u64 = 16 << 20;
const SEPARATORS: [char; 3] = [',', ';', '\t'];
const IF_TITLE: &str = "if that line is a title, delete it";

/// The points of a file, and what looks amiss in it.
#[derive(Debug)]
pub struct TableFile {
    pub table: PointTable,
    /// Where its headings are.
    pub header: FilePlace,
    pub warnings: Vec<String>,
}

/// A row that is not empty.
struct Line {
    place: FilePlace,
    cells: Vec<String>,
    /// As it is written.
    text: String,
}

impl TableFile {
    pub fn open(path: &Path) -> Result<Self, BadRequest> {
        let bytes = files::read(path, LARGEST)
            .map_err(|error| bad_request!("cannot read {}: {error}", path.display()))?;
        Self::parse(path, &bytes)
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, BadRequest> {
        let place = |line| FilePlace { file: path.to_owned(), line };
        let text = std::str::from_utf8(bytes).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
            BadRequest::from("this is not UTF-8 text; save the file as CSV UTF-8").at(place(line))
        })?;
        // Files that were joined end to end each bring their byte-order mark.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let mut lines = lines(text.trim_start_matches('\u{feff}'), place)?.into_iter();
        let Some(header) = lines.next() else {
            return Err(BadRequest::from("the table is empty").at(place(1)));
        };
        let names = headings(&header)?;
        let mut file = Self {
            table: PointTable::with_names(names.iter().filter(|name| !name.is_empty())),
            header: header.place.clone(),
            warnings: Vec::new(),
        };
        // Whoever lines up the headings with spaces does the same to the values.
        let is_padded = header.cells.iter().any(|cell| cell.trim() != cell);
        for line in lines {
            file.add(&line, &names, is_padded)?;
        }
        file.finish()
    }

    fn add(&mut self, line: &Line, names: &[String], is_padded: bool) -> Result<(), BadRequest> {
        let is_header_again = names.iter().zip(&line.cells).all(|(name, cell)| name == cell.trim());
        if is_header_again && line.cells.len() >= names.len() {
            return Ok(());
        }
        self.check_shape(line, names)?;
        let mut row = Vec::new();
        for (name, cell) in names.iter().zip(&line.cells).filter(|(name, _)| !name.is_empty()) {
            let has_bare_spaces = cell.trim() != cell
                && !line.text.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
            if has_bare_spaces && is_padded {
                row.push(cell.trim());
                continue;
            }
            if has_bare_spaces {
                self.warn_once(line, &format!("{name} is {cell:?}"), "and keeps its spaces");
            } else if has_decimal_comma(cell) && !line.text.contains('"') {
                self.warn_once(line, &format!("{name} is {cell}"), "and keeps its comma");
            }
            row.push(cell);
        }
        self.table.push(row);
        Ok(())
    }

    /// Refuses a row that lacks a value, or has one under no heading.
    fn check_shape(&self, line: &Line, names: &[String]) -> Result<(), BadRequest> {
        let header = self.header.line;
        let is_stray = |(index, cell): &(usize, &String)| {
            !cell.trim().is_empty() && names.get(*index).is_none_or(String::is_empty)
        };
        let mut problem = match line.cells.iter().enumerate().find(is_stray) {
            Some((0, _)) => format!(
                "column 1 has no heading on line {header}; name it, or save from pandas with \
                 index=False"
            ),
            Some((index, cell)) => format!(
                "{cell:?} is in column {}, which has no heading on line {header}; a value with a \
                 separator in it needs quotes",
                index + 1
            ),
            None if line.cells.len() < names.len() => format!(
                "this row has {}, and line {header} has {}",
                plural(line.cells.len() as u64, "value"),
                plural(names.len() as u64, "heading")
            ),
            None => return Ok(()),
        };
        if self.table.row_count() == 0 && self.table.columns.len() == 1 {
            problem += &format!("; if line {header} is a title, delete it");
        }
        Err(BadRequest::from(problem).at(line.place.clone()))
    }

    fn warn_once(&mut self, line: &Line, what: &str, ending: &str) {
        if !self.warnings.iter().any(|warning| warning.ends_with(ending)) {
            self.warnings.push(format!("{}: {what}, {ending}", line.place));
        }
    }

    fn finish(mut self) -> Result<Self, BadRequest> {
        let rows = self.table.row_count();
        if rows == 0 {
            return Err(BadRequest::from("there is no row under these headings").at(self.header));
        }
        let is_number = |value: &String| value.trim().parse::<f64>().is_ok();
        for Param { name, values } in &self.table.columns {
            // An empty cell, or a row of units under the headings.
            let is_odd = |(row, value): &(usize, &String)| {
                !is_number(value) && (*row == 0 || value.is_empty())
            };
            if values.iter().filter(|value| is_number(value)).count() == (rows - 1).max(2)
                && let Some((row, value)) = values.iter().enumerate().find(is_odd)
            {
                let file = self.header.file.display();
                self.warnings.push(format!(
                    "{file}: {name} is {value:?} in row {} under the headings, and a number in \
                     every other",
                    row + 1
                ));
            }
        }
        if let repeats @ 1.. = rows - self.table.distinct().row_count() {
            self.warnings.push(format!(
                "{} has {} with the values of an earlier one",
                self.header.file.display(),
                plural(repeats as u64, "row")
            ));
        }
        Ok(self)
    }

    /// The refusal of a table of which nothing is used, as happens when its header is not the first line.
    pub fn unused(&self) -> BadRequest {
        let names: Vec<String> = self.table.names().map(|name| format!("{{{name}}}")).collect();
        bad_request!("no command uses a heading of this line, {}; {IF_TITLE}", names.join(", "))
            .at(self.header.clone())
    }
}

/// Splits the text at the separator of its first line.
fn lines(text: &str, place: impl Fn(usize) -> FilePlace) -> Result<Vec<Line>, BadRequest> {
    let is_blank = |line: &&str| line.chars().all(|c| c.is_whitespace() || SEPARATORS.contains(&c));
    let first = text.lines().find(|line| !is_blank(line)).unwrap_or_default();
    // A tab may only be padding beside another separator.
    let separator = SEPARATORS.into_iter().find(|&c| first.contains(c)).unwrap_or(',');
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator as u8)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut lines = Vec::new();
    let mut start = 0;
    let mut number = 1;
    while reader.read_record(&mut record).map_err(|error| error.to_string())? {
        let end = reader.position().byte() as usize;
        let written = text[start..end].trim_start_matches('\n');
        let place = place(number + end - start - written.len());
        number += text[start..end].matches('\n').count();
        start = end;
        if record.iter().any(|cell| cell.contains('\n')) && written.matches('"').count() % 2 == 1 {
            return Err(BadRequest::from("a quote opens here, and is never closed").at(place));
        }
        if lines.len() as u64 > MOST_JOBS {
            return Err(bad_request!("the table has more than {MOST_JOBS} rows").at(place));
        }
        // Excel reads a first line such as `sep=;` as naming the separator.
        let names_separator = lines.is_empty() && written.starts_with("sep=");
        if !names_separator && record.iter().any(|cell| !cell.trim().is_empty()) {
            let cells = record.iter().map(str::to_owned).collect();
            lines.push(Line { place, cells, text: written.to_owned() });
        }
    }
    Ok(lines)
}

/// Lists the names of the columns, up to the last that has one.
fn headings(header: &Line) -> Result<Vec<String>, BadRequest> {
    let mut names: Vec<String> = Vec::new();
    for cell in &header.cells {
        let name = cell.trim().trim_matches('"').trim();
        let problem = if name.is_empty() {
            None
        } else if !Param::is_name(name) {
            Some(format!("the heading {name:?} must be letters, digits and _.- alone; {IF_TITLE}"))
        } else if name.parse::<f64>().is_ok_and(f64::is_finite) {
            Some(format!("{name} is a number; the first line must name the columns"))
        } else if names.iter().any(|earlier| earlier == name) {
            Some(format!("two columns have the heading {name:?}"))
        } else {
            None
        };
        if let Some(problem) = problem {
            return Err(BadRequest::from(problem).at(header.place.clone()));
        }
        names.push(name.to_owned());
    }
    while names.pop_if(|name| name.is_empty()).is_some() {}
    Ok(names)
}

fn has_decimal_comma(cell: &str) -> bool {
    cell.contains(',') && cell.replacen(',', ".", 1).parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Result<TableFile, BadRequest> {
        TableFile::parse(Path::new("t.csv"), text.as_ref())
    }

    #[test]
    fn each_way_of_saving_gives_the_points_of_a_clean_file() {
        let clean = read("lr,opt\n0.10,adam\n1e-3,sgd\n").unwrap().table;
        assert_eq!(clean.row(0), ["0.10", "adam"]);
        for text in [
            "\u{feff}lr,opt\r\n0.10,adam\r\n1e-3,sgd",
            "lr,opt\r0.10,adam\r1e-3,sgd\r",
            "lr;opt\n0.10;adam\n1e-3;sgd\n",
            "sep=;\nlr;opt\n0.10;adam\n1e-3;sgd\n",
            "lr\topt\n0.10\tadam\n1e-3\tsgd\n",
            "\n,\nlr,opt\n\n0.10,adam\n,\n  \n1e-3,sgd\n\n",
            " lr , opt\u{a0}\n0.10,adam\n1e-3,sgd\n",
            "lr,   opt\n0.10, adam\n1e-3, sgd \n",
            "\"lr\",\"opt\"\n\"0.10\",\"adam\"\n\"1e-3\",\"sgd\"\n",
            "lr,opt,,\n0.10,adam,,\n1e-3,sgd\n",
            ",lr,opt\n,0.10,adam\n,1e-3,sgd\n",
            "\u{feff}lr,opt\n0.10,adam\n\u{feff}lr,opt\n1e-3,sgd\n",
        ] {
            let file = read(text).unwrap_or_else(|problem| panic!("{text:?}: {problem}"));
            assert_eq!((file.table, file.warnings), (clean.clone(), Vec::new()), "{text:?}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line_and_its_cause() {
        for (text, line, cause) in [
            (&b"My runs\nlr,opt\n1,a\n"[..], 1, "is a title"),
            (b"Runs\n\nlr,opt\n1,a\n", 3, "line 1 is a title"),
            (b"Runs,\nlr,opt\n1,a\n", 2, "line 1 is a title"),
            (b"lr,opt\n1,a\n\n\n2\n", 5, "1 value, and line 1 has 2"),
            (b"lr,opt\n1,\"a\nb\"\n2,a,b\n", 4, "needs quotes"),
            (b"lr,lr\n1,2\n", 1, "two columns"),
            (b",lr\n0,1\n", 2, "index=False"),
            (b"0.1,32\n0.2,64\n", 1, "must name the columns"),
            (b"lr,opt\n1,\"a\n2,b\n", 2, "never closed"),
            (b"lr,opt\n", 1, "no row"),
            (b"", 1, "empty"),
            (b"lr,opt\n1,caf\xe9\n", 2, "UTF-8"),
            (b"\xff\xfel\0r\0", 1, "UTF-8"),
        ] {
            let problem = read(text).unwrap_err();
            assert!(problem.message.contains(cause), "{problem}");
            assert_eq!(problem.place.as_ref().unwrap().line, line, "{problem}");
        }
    }

    #[test]
    fn a_row_of_units_or_a_gap_among_numbers_is_warned_of() {
        for (text, warnings) in
            [("a\nms\n1\n2\n", 1), ("a,b\n1,x\n,y\n2,z\n", 1), ("a\n1\n2\nnone\n", 0)]
        {
            assert_eq!(read(text).unwrap().warnings.len(), warnings, "{text:?}");
        }
    }

    #[test]
    fn values_stay_as_they_were_typed() {
        let file = read("a, b\n\" x \",\"say \"\"1,2\"\"\"\n007,\n").unwrap();
        assert_eq!(file.table.rows().collect::<Vec<_>>(), [[" x ", "say \"1,2\""], ["007", ""]]);
        let file = read("a;b\n0,5; x\n").unwrap();
        assert_eq!((file.table.row(0), file.warnings.len()), (vec!["0,5", " x"], 2));
    }
}
