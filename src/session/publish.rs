//! Reads the cluster once for all the users of a login node.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Session;
use super::follow::{Flow, Follower, NO_DEADLINE};
use crate::insight::publishing::{PUBLISHED, check_account, withheld_by};
use crate::model::cluster::ClusterSettings;
use crate::model::error::bad_request;
use crate::query::readings::Readings;
use crate::query::schedule::{Pace, Want, usual_pause};
use crate::query::store::Update;
use crate::query::{Answer, NoAnswer, Query};
use crate::source::Outlet;

impl Session {
    /// Keeps the readings in a folder up to date. It returns only if the account may not publish.
    pub async fn publish(&self, folder: &Path) -> Result<()> {
        if self.rehearses() {
            bail!(bad_request!("a replay is no cluster to publish"));
        }
        let site = self.ask(site_of_ordinary_account).await?;
        let outlet = Outlet::open(folder, &site.name, &self.source)
            .map_err(|error| bad_request!("cannot publish in {}: {error:#}", folder.display()))?;
        self.warn(&format!("publishing the cluster {} in {}", site.name, folder.display()));
        let mut publisher =
            Publisher { session: self, site, outlet, told: HashMap::new(), doubted: None };
        publisher.withdraw_what_is_private()?;
        self.follow(&mut publisher, NO_DEADLINE).await?;
        Ok(())
    }
}

fn site_of_ordinary_account(readings: &Readings<'_>) -> Result<Arc<ClusterSettings>, NoAnswer> {
    let site = readings.shared::<ClusterSettings>(Query::Settings)?;
    check_account(readings.me, &site, &[])?;
    if site.has_accounting {
        let roles = readings.require::<Vec<String>>(Query::Privileges(readings.me.name.clone()));
        let roles = roles.map_err(|failure| failure.about("cannot tell what this account sees"))?;
        check_account(readings.me, &site, roles)?;
    }
    Ok(site)
}

struct Publisher<'a> {
    session: &'a Session,
    site: Arc<ClusterSettings>,
    outlet: Outlet,
    /// Why each query that is not being published is not.
    told: HashMap<Query, String>,
    /// A reading with no job of another user, as all are once the site makes jobs private. It is held
    /// until the settings have been read again.
    doubted: Option<Update>,
}

impl Publisher<'_> {
    fn withdraw_what_is_private(&mut self) -> Result<()> {
        for Want(query, _) in &PUBLISHED {
            if let Some(setting) = withheld_by(query, &self.site) {
                self.outlet.withdraw(query)?;
                self.tell(query, Some(format!("the site has {setting}")));
            }
        }
        Ok(())
    }

    fn shows_only_own_jobs(&self, update: &Update) -> bool {
        let Ok(Answer::Jobs(jobs)) = &update.answered.result else { return false };
        jobs.rows.iter().all(|job| job.uid == Some(self.session.user().uid))
    }

    fn publish_if_public(&mut self, update: &Update) {
        if let Some(want) = PUBLISHED.iter().find(|want| want.0 == update.query)
            && withheld_by(&want.0, &self.site).is_none()
        {
            let trouble = self.publish(want, update).err().map(|error| format!("{error:#}"));
            self.tell(&want.0, trouble);
        }
    }

    fn publish(&mut self, want: &Want, update: &Update) -> Result<()> {
        let answer = update.answered.result.as_ref().map_err(Clone::clone)?;
        if answer.rows().is_some_and(|(_, unreadable)| unreadable > 0) {
            bail!("some of its rows cannot be read");
        }
        let period = usual_pause(self.session.timing(), want, update.answered.took);
        let written = self.outlet.write(&self.session.source, &want.0, period.unwrap_or_default());
        written.context("it cannot be written")
    }

    /// Says when a query stops being published, and when it is again.
    fn tell(&mut self, query: &Query, trouble: Option<String>) {
        let name = query.kind();
        match trouble {
            Some(why) if self.told.get(query) != Some(&why) => {
                self.session.warn(&format!("not publishing {name}: {why}"));
                self.told.insert(query.clone(), why);
            }
            None if self.told.remove(query).is_some() => {
                self.session.warn(&format!("publishing {name} again"));
            }
            _ => {}
        }
    }
}

impl Follower for Publisher<'_> {
    fn wants(&self) -> Vec<Want> {
        let mut wants = PUBLISHED.to_vec();
        wants.retain(|want| withheld_by(&want.0, &self.site).is_none());
        let pace = if self.doubted.is_some() { Pace::Asked } else { Pace::Minutely };
        wants.push(Want(Query::Settings, pace));
        if self.site.has_accounting {
            wants.push(Want(Query::Privileges(self.session.user().name.clone()), Pace::Minutely));
        }
        wants
    }

    /// No failure ends it: readers ask Slurm themselves once a file is old.
    fn vital(&self) -> Option<Query> {
        None
    }

    fn receive(&mut self, update: Update, _: Duration) -> Result<Flow> {
        match &update.answered.result {
            Ok(Answer::Settings(site)) => {
                self.site = Arc::clone(site);
                self.withdraw_what_is_private()?;
                let is_earlier = |jobs: &mut Update| jobs.answered.at <= update.answered.began();
                if let Some(jobs) = self.doubted.take_if(is_earlier) {
                    self.publish_if_public(&jobs);
                }
            }
            Ok(Answer::Names(roles)) => check_account(self.session.user(), &self.site, roles)?,
            _ => {}
        }
        if update.query == Query::PublicJobs {
            self.doubted = None;
        }
        if self.shows_only_own_jobs(&update) {
            self.doubted = Some(update);
        } else {
            self.publish_if_public(&update);
        }
        Ok(Flow::GoOn)
    }
}
