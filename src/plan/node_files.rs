//! The files that a pipeline's node names, with its parameters filled in.

use std::path::{Component, Path, PathBuf};

use super::points::PointTable;
use super::settings::LaunchSettings;
use super::values::Param;

/// Rows that nodes can run once each for.
#[derive(Debug, Clone)]
pub struct RowSet {
    pub name: String,
    pub table: PointTable,
}

/// A stretch of a path: plain text, or a name that stood in braces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathPiece<'a> {
    Text(&'a str),
    Name(&'a str),
}

pub fn pieces(mut pattern: &str) -> Vec<PathPiece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = pattern.split_once('{') {
        match after.split_once('}').filter(|(name, _)| Param::is_name(name)) {
            Some((name, rest)) => {
                pieces.extend([PathPiece::Text(before), PathPiece::Name(name)]);
                pattern = rest;
            }
            None => {
                pieces.extend([PathPiece::Text(before), PathPiece::Text("{")]);
                pattern = after;
            }
        }
    }
    pieces.push(PathPiece::Text(pattern));
    pieces
}

/// Lists the names that stand in braces.
pub fn names(pattern: &str) -> Vec<&str> {
    let name = |piece| if let PathPiece::Name(name) = piece { Some(name) } else { None };
    pieces(pattern).into_iter().filter_map(name).collect()
}

/// Fills a pattern, and takes it from `folder`. A name that has no value stays as it is written.
pub fn path(pattern: &str, values: &[(&str, &str)], folder: &Path) -> PathBuf {
    let mut filled = String::new();
    for piece in pieces(pattern) {
        match piece {
            PathPiece::Text(text) => filled += text,
            PathPiece::Name(name) => match values.iter().find(|(own, _)| *own == name) {
                Some((_, value)) => filled += value,
                None => filled += &format!("{{{name}}}"),
            },
        }
    }
    tidied(&folder.join(filled))
}

/// Lists the points at which a pattern is filled, or only `None` if it is the same at all of them.
pub fn points_of(pattern: &str, settings: &LaunchSettings) -> Vec<Option<u32>> {
    let names = names(pattern);
    if settings.params.iter().any(|param| names.contains(&param.name.as_str())) {
        (0..settings.points() as u32).map(Some).collect()
    } else {
        vec![None]
    }
}

/// Resolves `.` and `..` without looking at the disk, where the file need not be yet.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_filled_again_and_other_braces_stay() {
        let filled = path("{{a}/../x/{b}{c}{ }", &[("a", "1"), ("b", "{a}")], Path::new("/top"));
        assert_eq!(filled, Path::new("/top/x/{a}{c}{ }"));
    }
}
