//! Turns what the site's publisher has written into this user's answers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::published::{self, CHANGES, Published, Unchanged};
use super::{Grounded, Live, Reply, Source, aside, parse};
use crate::insight::doctor::DoctorCheck;
use crate::insight::publishing::{PUBLISHED, withheld_by};
use crate::model::cluster::ClusterSettings;
use crate::model::listing::Listing;
use crate::model::policy::{Access, PartitionRules};
use crate::model::units::{MINUTE, between};
use crate::query::reuse::{Purpose, Reuse};
use crate::query::schedule::Want;
use crate::query::store::Answered;
use crate::query::{Answer, Local, Payload, Query};

const MOST_JITTER: Duration = Duration::from_secs(5);

impl Source {
    /// Gives `None` where Slurm has to be asked.
    pub(super) async fn ask_publisher(
        &self,
        live: &Live,
        query: &Query,
        reuse: Reuse,
    ) -> Option<Grounded> {
        let published = live.published.as_ref()?;
        let name = published::source_of(query)?.kind();
        let is_of_jobs = matches!(query, Query::Jobs(_) | Query::Roster { .. });
        let most_age = match reuse.purpose {
            Purpose::Display => Duration::MAX,
            Purpose::Answer if !is_of_jobs => reuse.age,
            Purpose::Answer | Purpose::Watch | Purpose::Decision => return None,
        };
        let grounded = match self.read_published(live, published, query).await {
            Ok(grounded) => grounded,
            Err(error) => return do_without(published, name, &error, reuse).await,
        };
        let answered = &grounded.answered;
        let is_outdated =
            !query.is_of_rules() && Some(answered.began()) <= live.shared.latest_action().await;
        if is_outdated || answered.age >= most_age { None } else { Some(grounded) }
    }

    /// For how long the publisher has seen no change in the user's jobs.
    pub(super) async fn unchanged(&self, live: &Live, reuse: Reuse) -> Option<Unchanged> {
        let published = live.published.as_ref()?;
        let (cluster, stands_alone) =
            tokio::join!(self.own_settings(live), live.stands_alone(&self.clock));
        let cluster = cluster.ok()?;
        // The publisher sees no job on another cluster of a federation.
        if !stands_alone || cluster.private_jobs {
            return None;
        }
        match published.unchanged(self.user.uid, &cluster.name).await {
            Ok(unchanged) => Some(unchanged),
            Err(error) => do_without(published, CHANGES, &error, reuse).await,
        }
    }

    /// Says whether the publisher's files can be used, if the configuration names one.
    pub(super) async fn check_publisher(&self, live: &Live) -> Option<DoctorCheck> {
        let published = live.published.as_ref()?;
        let missing = "its savings, since Slurm is asked instead";
        let site = match self.own_settings(live).await {
            Ok(site) => site,
            Err(error) => {
                return Some(DoctorCheck::lacking("publisher", error.to_string(), missing));
            }
        };
        let mut files = Vec::new();
        let mut withheld = Vec::new();
        for Want(query, _) in &PUBLISHED {
            if let Some(setting) = withheld_by(query, &site) {
                withheld.push(format!("; not {}, under {setting}", query.kind()));
                continue;
            }
            let is_of_jobs = *query == Query::PublicJobs;
            let tried = if is_of_jobs { &Query::Backlog } else { query };
            files.push((query.kind(), self.read_as_it_is(live, published, tried).await.err()));
            if is_of_jobs {
                files.push((CHANGES, published.unchanged(self.user.uid, &site.name).await.err()));
            }
        }
        let problems = published.describe(&files);
        if problems.is_empty() {
            let detail = format!("its readings are in use{}", withheld.concat());
            return Some(DoctorCheck::ok("publisher", detail));
        }
        Some(DoctorCheck::lacking("publisher", problems, missing))
    }

    async fn read_published(
        &self,
        live: &Live,
        published: &Published,
        query: &Query,
    ) -> io::Result<Grounded> {
        let mut grounded = self.read_as_it_is(live, published, query).await?;
        if matches!(query, Query::Partitions | Query::Nodes) && !live.target.hidden_partitions {
            let rules =
                self.read_as_it_is(live, published, &Query::PartitionRules).await?.answered.result;
            let rules = rules.iter().find_map(Listing::<PartitionRules>::within);
            let seen = self.seen(live, rules.map_or(&[], |rules| &rules.rows)).await;
            if let Ok(answer) = &mut grounded.answered.result {
                keep_only(&seen, answer);
            }
            grounded.seen = Some(seen);
        }
        Ok(grounded)
    }

    async fn read_as_it_is(
        &self,
        live: &Live,
        published: &Published,
        query: &Query,
    ) -> io::Result<Grounded> {
        let name = published::source_of(query).ok_or(io::ErrorKind::NotFound)?.kind();
        let reply = published.read(name, &self.own_settings(live).await?.name).await?;
        let Reply { at, took, .. } = reply;
        let asked = query.clone();
        let kept = self.copy_to_serve(&reply);
        let answer = aside(reply.output.stdout.len(), move || parse(&asked, reply)).await;
        let result = Ok(answer.map_err(|failure| {
            log::warn!("cannot read the published {name}: {failure}");
            io::Error::other("it does not hold what its name says")
        })?);
        let age = between(at, self.clock.now());
        let answered = Answered { result, at, steady: self.clock.steady(), took, age };
        Ok(Grounded { answered, reply: kept, seen: None })
    }

    /// The settings by the user's own call, which say whether a publication is of this cluster.
    async fn own_settings(&self, live: &Live) -> io::Result<Arc<ClusterSettings>> {
        if let Some(settings) = self.settings.get() {
            return Ok(Arc::clone(settings));
        }
        let reuse = Reuse::within(10 * MINUTE);
        match self.ask_once_for_all(live, &Query::Settings, reuse).await.answered.result {
            Ok(Answer::Settings(settings)) => {
                Ok(Arc::clone(self.settings.get_or_init(|| settings)))
            }
            _ => Err(io::Error::other("the cluster's own name cannot be read")),
        }
    }

    /// The partitions that Slurm shows to this user without `--all`. One that is newer than the rules
    /// may be hidden, and so is not among them.
    async fn seen(&self, live: &Live, all: &[PartitionRules]) -> Vec<String> {
        if self.user.uid == 0 {
            return all.iter().map(|rules| rules.name.to_string()).collect();
        }
        let mut groups: Arc<Vec<String>> = Arc::default();
        if all.iter().any(|rules| rules.groups != Access::All) {
            let asked = self.ask_cluster(live, &Query::Local(Local::Groups), Vec::new()).await;
            if let Ok(Answer::Names(own)) = asked.answered.result {
                groups = own;
            }
        }
        let is_open = |rules: &PartitionRules| {
            rules.groups == Access::All || groups.iter().any(|group| rules.groups.admits(group))
        };
        let seen = all.iter().filter(|rules| !rules.hidden && is_open(rules));
        seen.map(|rules| rules.name.to_string()).collect()
    }
}

async fn do_without<T>(
    published: &Published,
    name: &str,
    error: &io::Error,
    reuse: Reuse,
) -> Option<T> {
    log::warn!("cannot use the published {name}: {error}");
    sleep(published.jitter(name, reuse.age.min(MOST_JITTER))).await;
    None
}

/// Takes all other partitions out of an answer, and the nodes that are only in those.
pub(super) fn keep_only(seen: &[String], answer: &mut Answer) {
    let is_seen = |name: &str| seen.iter().any(|own| own == name);
    match answer {
        Answer::Partitions(groups) => {
            let rows = &mut Arc::make_mut(groups).rows;
            rows.retain(|group| is_seen(&group.partition.name));
        }
        Answer::Nodes(nodes) => Arc::make_mut(nodes).rows.retain_mut(|node| {
            let had_none = node.partitions.is_empty();
            node.partitions.retain(|name| is_seen(name));
            had_none || !node.partitions.is_empty()
        }),
        _ => {}
    }
}
