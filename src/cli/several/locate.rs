//! Finds the one cluster that has the jobs or runs that a command names. Each cluster counts its own ids.

use anyhow::{Context as _, Result, bail};
use futures_util::future::join_all;

use crate::cli::args::{Cli, Command};
use crate::cli::context::Context;
use crate::cli::door::Door;
use crate::cli::places::name_one;
use crate::model::error::bad_request;
use crate::model::id::JobId;
use crate::model::place::Place;
use crate::output::note;
use crate::query::store::Store;
use crate::query::{Failure, FailureKind, NoAnswer};
use crate::session::Session;
use crate::session::questions::Subject;

/// Gives the context of the cluster that has what `words` name, and ends the links to the others.
pub async fn holder(doors: Vec<Door<'_>>, cli: &Cli, words: &[&str]) -> Result<Context> {
    let mut words: Vec<String> = words.iter().flat_map(|word| single_words(word)).collect();
    if let Some(Command::Shell(args)) = &cli.command {
        words.extend(args.job.as_ref().map(JobId::to_string));
    }
    let places: Vec<Place> = doors.iter().map(|door| door.place.clone()).collect();
    let search = async |door: &Door<'_>| -> Result<Option<Context>> {
        let context = door.enter().await?;
        for word in &words {
            if has(&context.session, word).await? {
                return Ok(Some(context));
            }
        }
        Ok(None)
    };
    let named = words.join(", ");
    let mut holders = Vec::new();
    for (place, found) in places.iter().zip(join_all(doors.iter().map(search)).await) {
        holders.extend(found.with_context(|| {
            format!("cannot tell whether {place} has {named}, so {}", name_one(&places))
        })?);
    }
    let holding: Vec<Place> = holders.iter().map(|context| context.place.clone()).collect();
    if holders.len() > 1 {
        let problem = bad_request!("more than one cluster has {named}; {}", name_one(&holding));
        bail!(problem.of_option("host"));
    }
    let Some(holder) = holders.pop() else {
        bail!(bad_request!(
            "no cluster has {named} in its queue or among your jobs and runs; to look further, {}",
            name_one(&places)
        ));
    };
    note(&format!("{named} is on {}", holder.place));
    Ok(holder)
}

/// Splits a list of ids, such as `12,13_[1,2]`. An array's own number stands for its tasks.
fn single_words(word: &str) -> Vec<String> {
    if word.parse::<JobId>().is_ok()
        || !word.starts_with(|c: char| c.is_ascii_digit())
        || !word.contains(',')
    {
        return vec![word.trim().to_owned()];
    }
    let outside_brackets = word
        .split('[')
        .map(|piece| piece.rsplit(']').next().unwrap_or_default())
        .collect::<String>();
    outside_brackets.split(',').map(|id| id.trim().trim_end_matches('_').to_owned()).collect()
}

/// Whether a cluster has this job or run. An old cluster has had nearly every id, so another user's
/// job counts only while it is unfinished.
async fn has(session: &Session, word: &str) -> Result<bool, Failure> {
    let rows = match session.meaning(word).await.map(|meaning| meaning.subject) {
        Ok(Subject::Run(_)) => return Ok(true),
        Ok(Subject::Job(id)) => session.find(&id, &mut Store::default()).await,
        Err(error) => Err(error),
    };
    match rows {
        Ok(rows) => {
            Ok(rows.iter().any(|job| job.uid == Some(session.user().uid) || !job.is_finished()))
        }
        Err(NoAnswer::BadRequest(_)) => Ok(false),
        // Its queue lacks the job, and it keeps no accounts.
        Err(NoAnswer::Unread(failure)) if failure.kind == FailureKind::Withheld => Ok(false),
        Err(NoAnswer::Unread(failure)) => Err(failure),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_id_of_a_list_is_looked_for() {
        assert_eq!(single_words("12,13_[1,2],14_3"), ["12", "13", "14_3"]);
        assert_eq!(single_words("13_[1,2]"), ["13_[1,2]"]);
        assert_eq!(single_words("a,b"), ["a,b"]);
    }
}
