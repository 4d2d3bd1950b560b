//! What a publisher may show to every user, and who may be one.

use crate::model::cluster::{ClusterSettings, User};
use crate::model::error::{BadRequest, bad_request};
use crate::query::Query;
use crate::query::schedule::{Pace, Want};

/// Everything that is ever published.
pub static PUBLISHED: [Want; 4] = [
    Want(Query::PublicJobs, Pace::Publishing),
    Want(Query::Partitions, Pace::Always),
    Want(Query::PartitionRules, Pace::Minutely),
    Want(Query::Nodes, Pace::Minutely),
];

/// Names the setting by which the site keeps a query's answer from some users, if there is one.
pub fn withheld_by(query: &Query, site: &ClusterSettings) -> Option<&'static str> {
    let is_of_jobs = *query == Query::PublicJobs;
    if site.private_labels {
        Some("MCSParameters=privatedata")
    } else if is_of_jobs && site.private_jobs {
        Some("PrivateData=jobs")
    } else if !is_of_jobs && site.private_partitions {
        Some("PrivateData=partitions")
    } else if !is_of_jobs && site.private_nodes {
        Some("PrivateData=nodes")
    } else {
        None
    }
}

/// Refuses an account that sees more than others do. `roles` are those that it has in accounting.
pub fn check_account(
    me: &User,
    site: &ClusterSettings,
    roles: &[String],
) -> Result<(), BadRequest> {
    let role = match roles.first() {
        _ if me.uid == 0 => "the superuser",
        _ if me.name == site.slurm_user => "Slurm's own user",
        Some(role) => role,
        None => return Ok(()),
    };
    Err(bad_request!(
        "{} is {role}, and sees more than other users do; publish as an ordinary account",
        me.name
    ))
}
