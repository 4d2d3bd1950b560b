//! Decides what a redacted recording keeps of each query. Scripts, logs and journals are the user's own
//! text throughout, so they are left out.

use super::Reply;
use crate::model::aliases::{AliasKind, Aliases};
use crate::model::cluster::User;
use crate::model::filter::Scope;
use crate::query::{Local, Query};
use crate::scheduler::{Output, slurm};

pub fn user(user: &User, aliases: &mut Aliases) -> User {
    User { name: aliases.of(AliasKind::User, &user.name), uid: aliases.uid(user.uid) }
}

pub(super) fn exchange(
    query: &Query,
    reply: &Reply,
    aliases: &mut Aliases,
) -> Option<(Query, Reply)> {
    let asked = question(query, aliases);
    let output = match (query, slurm::tool(query)) {
        (
            Query::Script(_)
            | Query::StoredScript(_)
            | Query::Request(_)
            | Query::Allocation(_)
            | Query::Privileges(_),
            _,
        ) => return None,
        (_, Some(tool)) => {
            slurm::redact::output(tool, query, &reply.layout, &reply.output, aliases)
        }
        (Query::Local(Local::UserName(_)), _) => names(AliasKind::User, &reply.output, aliases)?,
        (Query::Local(Local::Groups), _) => names(AliasKind::Group, &reply.output, aliases)?,
        _ => return None,
    };
    Some((asked, Reply { at: reply.at, took: reply.took, layout: reply.layout.clone(), output }))
}

fn question(query: &Query, aliases: &mut Aliases) -> Query {
    let mut scope = |users: &[String]| {
        let alias = |user: &String| match user.parse() {
            Ok(uid) => aliases.uid(uid).to_string(),
            Err(_) => aliases.of(AliasKind::User, user),
        };
        Scope::Users(users.iter().map(alias).collect())
    };
    match query {
        Query::Jobs(Scope::Users(users)) => Query::Jobs(scope(users)),
        Query::Siblings(Scope::Users(users)) => Query::Siblings(scope(users)),
        Query::History(Scope::Users(users), since) => Query::History(scope(users), *since),
        Query::Associations(user) => Query::Associations(aliases.of(AliasKind::User, user)),
        Query::GroupLimits(user) => Query::GroupLimits(aliases.of(AliasKind::User, user)),
        Query::Local(Local::UserName(uid)) => Query::Local(Local::UserName(aliases.uid(*uid))),
        // Each is listed, so that a new one must be thought about. These hold no names, or are left out.
        Query::Jobs(Scope::Mine | Scope::Everyone | Scope::Jobs(_))
        | Query::Ended(_)
        | Query::History(Scope::Mine | Scope::Everyone | Scope::Jobs(_), _)
        | Query::Siblings(Scope::Mine | Scope::Everyone | Scope::Jobs(_))
        | Query::Backlog
        | Query::PublicJobs
        | Query::Privileges(_)
        | Query::Roster { .. }
        | Query::Detail(_)
        | Query::Tasks(_)
        | Query::Script(_)
        | Query::StoredScript(_)
        | Query::Request(_)
        | Query::Partitions
        | Query::PartitionRules
        | Query::Nodes
        | Query::Outcomes(_)
        | Query::Record(_)
        | Query::Qos
        | Query::Reservations
        | Query::FairShare
        | Query::Settings
        | Query::Steps(_)
        | Query::Gpus(..)
        | Query::Allocation(_)
        | Query::OarJobs(_)
        | Query::Local(_) => query.clone(),
    }
}

fn names(kind: AliasKind, output: &Output, aliases: &mut Aliases) -> Option<Output> {
    let names: Vec<String> = serde_json::from_slice(&output.stdout).ok()?;
    let names: Vec<String> = names.iter().map(|name| aliases.of(kind, name)).collect();
    Some(Output { stdout: serde_json::to_vec(&names).ok()?, ..output.clone() })
}
