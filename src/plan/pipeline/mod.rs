//! A pipeline: nodes that are each a launch of their own, and the order among them.

mod inputs;
mod link;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::link::{Draft, Mention, NodeInputs, Selection, link};
use super::settings::LaunchSettings;
use super::{Work, node_files};
use crate::model::error::{BadRequest, FilePlace};

/// A named list of nodes, in which each comes after its parents. Node `i` becomes spec `i` of the plan.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pipeline {
    pub name: String,
    pub nodes: Vec<PipelineNode>,
}

/// One step of a pipeline: a launch that waits for its parents to complete.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PipelineNode {
    pub name: String,
    pub work: Work,
    pub settings: LaunchSettings,
    pub parents: Vec<usize>,
    /// Where it is written.
    pub place: Option<FilePlace>,
    /// The set whose rows are its points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<String>,
    /// The parents of which each of its rows waits only for the same row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub row_parents: Vec<usize>,
    /// As they are written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// The points to run, such as `30-31`, where some were chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<String>,
}

impl PipelineNode {
    /// A node that has no edges yet.
    pub fn new(name: String, work: Work, settings: LaunchSettings) -> Self {
        Self {
            name,
            work,
            settings,
            parents: Vec::new(),
            place: None,
            for_each: None,
            row_parents: Vec::new(),
            outputs: Vec::new(),
            points: None,
        }
    }

    /// Lists its points, or only `None` if it has no parameter.
    pub fn all_points(&self) -> Vec<Option<u32>> {
        if self.settings.params.is_empty() {
            return vec![None];
        }
        (0..self.settings.points() as u32).map(Some).collect()
    }

    pub fn values(&self, point: Option<u32>) -> Vec<(&str, &str)> {
        point.map(|point| self.settings.values_at(point)).unwrap_or_default()
    }

    pub fn output_paths(&self, point: Option<u32>, folder: &Path) -> Vec<PathBuf> {
        let values = self.values(point);
        self.outputs.iter().map(|output| node_files::path(output, &values, folder)).collect()
    }

    /// Makes a problem this node's, at the line of its name unless a nearer one is known.
    pub fn blame(&self, problem: impl Into<BadRequest>) -> BadRequest {
        problem.into().about(&format!("node {:?}", self.name)).at(self.place.clone())
    }
}

#[cfg(test)]
pub mod tests;
