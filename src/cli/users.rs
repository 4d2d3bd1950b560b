//! `slurmtop users`

use anyhow::Result;

use super::context::Context;
use super::snapshot::matching_jobs;
use crate::insight::users;
use crate::model::exit_status::ExitStatus;
use crate::model::filter::Filter;
use crate::model::listing::Listing;
use crate::model::policy::FairShare;
use crate::output::json::{self, answers};
use crate::output::{Abilities, describe, note, print, tables};
use crate::query::Query;
use crate::query::store::{PRIVATE_JOBS, Store};
use crate::text;
use crate::text::printable;

pub async fn run(context: &Context, filter: &Filter) -> Result<ExitStatus> {
    let filter = filter.of_everyone_by_default();
    let mut store = Store::default();
    context
        .source
        .fetch(&mut store, [Query::Jobs(filter.scope()), Query::FairShare, Query::Settings])
        .await;
    let jobs = matching_jobs(context, &store, &filter)?;
    let (by_user, by_account) = (users::by_user(&jobs), users::by_account(&jobs));
    let shares = store.get::<Listing<FairShare>>(&Query::FairShare).map(|shares| &shares.rows[..]);
    let unreadable = store.jobs(&filter.scope()).map_or(0, |jobs| jobs.unreadable());
    text::unreadable(unreadable, "squeue").inspect(|message| note(message));
    if store.hides_jobs() {
        note(&format!("others are missing: {PRIVATE_JOBS}"));
    }
    if context.json {
        json::print(&answers::Users::new(&by_user, &by_account, shares))?;
    } else {
        let render = |columns, holders: &[_], own: Option<&str>| {
            tables::holders(columns, holders, own).render(Abilities::detect())
        };
        let (users, accounts) = (
            render(tables::USERS, &by_user, Some(&context.source.user.name)),
            render(tables::ACCOUNTS, &by_account, None),
        );
        print(&format!("{users}\n{accounts}\n{}\n", printable(&describe::fair_share(&store))))?;
    }
    Ok(ExitStatus::Done)
}
