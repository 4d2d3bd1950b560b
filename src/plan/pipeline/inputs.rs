//! Finds which node of a pipeline makes each file that another reads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Draft, Mention};
use crate::model::error::BadRequest;
use crate::plan::node_files::{self, RowSet};

/// Bounds the memory of a plan in which many points each read many files.
const MOST_INPUTS: usize = 2_000_000;

/// A draft by its index, and one of its points, or `None` for all of them.
pub type DraftPoint = (usize, Option<u32>);

/// A file that a node reads.
pub struct NodeInput<'a> {
    pub reader: DraftPoint,
    pub path: PathBuf,
    pub mention: &'a Mention,
    /// What makes it, or makes a folder that holds it.
    pub maker: Option<DraftPoint>,
}

/// What makes each output.
struct Makers(HashMap<PathBuf, DraftPoint>);

impl Makers {
    /// Refuses an output that two nodes make, or two rows.
    fn of(drafts: &[Draft], folder: &Path) -> Result<Self, BadRequest> {
        let mut makers: HashMap<PathBuf, DraftPoint> = HashMap::new();
        for (index, draft) in drafts.iter().enumerate() {
            let node = &draft.node;
            let has_rows = node.for_each.is_some() && node.settings.points() > 1;
            for output in &draft.outputs {
                for point in node_files::points_of(&output.text, &node.settings) {
                    let path = node_files::path(&output.text, &node.values(point), folder);
                    let shown = path.strip_prefix(folder).unwrap_or(&path).to_owned();
                    let (maker, made_at) = makers.entry(path).or_insert((index, point));
                    let problem = if *maker != index {
                        let other = &drafts[*maker].node.name;
                        format!("its output {:?} is also made by {other:?}", output.text)
                    } else if has_rows && (point.is_none() || *made_at != point) {
                        format!(
                            "several of its rows would write {shown:?}; name what tells them apart"
                        )
                    } else {
                        // Several points of a grid may write one file.
                        if *made_at != point {
                            *made_at = None;
                        }
                        continue;
                    };
                    return Err(draft.blame(output, problem));
                }
            }
        }
        Ok(Self(makers))
    }

    fn find(&self, path: &Path) -> Option<DraftPoint> {
        path.ancestors().find_map(|path| self.0.get(path)).copied()
    }
}

/// Lists every file that the drafts read, in one spelling.
pub fn of<'a>(
    drafts: &'a [Draft],
    sets: &[RowSet],
    folder: &Path,
) -> Result<Vec<NodeInput<'a>>, BadRequest> {
    let makers = Makers::of(drafts, folder)?;
    let mut inputs = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        for mention in &draft.inputs {
            for point in node_files::points_of(&mention.text, &draft.node.settings) {
                let paths =
                    over_rows(&mention.text, &draft.node.values(point), sets, &makers, folder)
                        .map_err(|problem| draft.blame(mention, problem))?;
                for path in paths {
                    let maker = makers.find(&path);
                    inputs.push(NodeInput { reader: (index, point), path, mention, maker });
                }
                if inputs.len() > MOST_INPUTS {
                    let problem = format!("the pipeline reads more than {MOST_INPUTS} files");
                    return Err(draft.blame(mention, problem));
                }
            }
        }
    }
    Ok(inputs)
}

/// Fills a pattern with a node's `own` values. If it has other names, which are the columns of a set,
/// it stands for a file in each row of that set.
fn over_rows(
    pattern: &str,
    own: &[(&str, &str)],
    sets: &[RowSet],
    makers: &Makers,
    folder: &Path,
) -> Result<Vec<PathBuf>, BadRequest> {
    let mut others = node_files::names(pattern);
    others.retain(|name| own.iter().all(|(known, _)| known != name));
    let fits = |set: &&RowSet| !others.is_empty() && others.iter().all(|name| set.table.has(name));
    let paths_in = |set: &RowSet| -> Vec<PathBuf> {
        let path = |row: Vec<&str>| {
            let values: Vec<(&str, &str)> =
                own.iter().copied().chain(set.table.names().zip(row)).collect();
            node_files::path(pattern, &values, folder)
        };
        set.table.rows().map(path).collect()
    };
    let mut readings: Vec<Vec<PathBuf>> = sets.iter().filter(fits).map(paths_in).collect();
    if readings.len() <= 1 {
        return Ok(readings.pop().unwrap_or_else(|| vec![node_files::path(pattern, own, folder)]));
    }
    readings.retain(|paths| paths.iter().all(|path| makers.find(path).is_some()));
    if readings.is_empty() {
        return Err(
            format!("several sets could fill its input {pattern:?}; rename a column").into()
        );
    }
    Ok(readings.concat())
}
