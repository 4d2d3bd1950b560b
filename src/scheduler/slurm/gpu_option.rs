//! The ways to ask for GPUs. They mean the same to Slurm, but a site's filter may refuse one.

use serde::Deserialize;

use super::gres;

/// The option by which a job asks for its GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GpuOption {
    #[default]
    Gres,
    Gpus,
    GpusPerNode,
}

impl GpuOption {
    /// Asks for so many GPUs on each of so many nodes. `--gpus` can only give their total.
    pub fn asking(self, kind: Option<&str>, per_node: u32, nodes: u32) -> String {
        let kind = kind.map(|kind| format!("{kind}:")).unwrap_or_default();
        match self {
            Self::Gres => format!("--gres=gpu:{kind}{per_node}"),
            Self::Gpus => format!("--gpus={kind}{}", per_node.saturating_mul(nodes)),
            Self::GpusPerNode => format!("--gpus-per-node={kind}{per_node}"),
        }
    }

    /// Asks for what a value of `--gres` does, if that is one count of GPUs and nothing else.
    pub fn in_place_of_gres(self, value: &str, nodes: u32) -> Option<String> {
        if self == Self::Gres || value.contains(',') {
            return None;
        }
        let gpus = gres::each_requested(value).next()?;
        Some(self.asking(gpus.kind, gpus.count, nodes))
    }
}
