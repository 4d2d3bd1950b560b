//! Reads the cluster's settings from `scontrol show config`.

use crate::model::cluster::Settings;

pub fn settings(stdout: &[u8]) -> Option<Settings> {
    let text = String::from_utf8_lossy(stdout);
    let setting = |wanted: &str| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim() == wanted).map(|(_, value)| value.trim())
    };
    Some(Settings {
        name: setting("ClusterName")?.to_owned(),
        private_jobs: setting("PrivateData")
            .is_some_and(|kinds| kinds.split(',').any(|kind| kind == "jobs")),
    })
}
