//! Joins the queries of many runs for their jobs' outcomes into one call to accounting.

use std::collections::{BTreeSet, HashMap};

use super::store::{Answered, Update};
use super::{Answer, Query};
use crate::model::job::Job;
use crate::model::listing::Listing;

/// Keeps the list of ids well below the longest argument that Linux takes, which is 128 KiB.
const MOST_IDS: usize = 10_000;

/// Queries for outcomes that are asked as one.
#[derive(Debug, Default)]
pub struct OutcomeBatch {
    ids: BTreeSet<u32>,
    members: Vec<Vec<u32>>,
}

impl OutcomeBatch {
    /// Takes the queries for outcomes out of a list, and gives the others back.
    pub fn gather(queries: Vec<Query>) -> (Vec<Self>, Vec<Query>) {
        let mut batches: Vec<Self> = Vec::new();
        let mut others = Vec::new();
        for query in queries {
            let Query::Outcomes(ids) = query else {
                others.push(query);
                continue;
            };
            let mut batch =
                batches.pop_if(|batch| batch.ids.len() + ids.len() <= MOST_IDS).unwrap_or_default();
            batch.ids.extend(&ids);
            batch.members.push(ids);
            batches.push(batch);
        }
        (batches, others)
    }

    pub fn query(&self) -> Query {
        Query::Outcomes(self.ids.iter().copied().collect())
    }

    /// Divides the reply among the members, if it is the one to this batch.
    pub fn parts(&self, update: &Update) -> Vec<Update> {
        if !matches!(&update.query, Query::Outcomes(ids) if ids.iter().eq(&self.ids)) {
            return Vec::new();
        }
        let mut positions: HashMap<u32, Vec<usize>> = HashMap::new();
        if let Ok(Answer::Jobs(all)) = &update.answered.result {
            for (position, job) in all.rows.iter().enumerate() {
                // A task also answers to a number of its own.
                for id in [job.id.base, job.raw_id] {
                    positions.entry(id).or_default().push(position);
                }
            }
        }
        let part = |ids: &Vec<u32>| {
            let own: BTreeSet<usize> =
                ids.iter().filter_map(|id| positions.get(id)).flatten().copied().collect();
            let result = match &update.answered.result {
                Ok(Answer::Jobs(all)) => {
                    let rows: Vec<Job> = own.iter().map(|&at| all.rows[at].clone()).collect();
                    let Listing { broken_rows, stray_lines, .. } = **all;
                    Ok(Listing { rows, broken_rows, stray_lines }.into())
                }
                other => other.clone(),
            };
            let answered = Answered { result, ..update.answered };
            Update { query: Query::Outcomes(ids.clone()), answered, fresh_for: None }
        };
        self.members.iter().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::Payload;
    use crate::testing::{answered, job};

    #[test]
    fn each_query_gets_its_own_rows_of_one_reply() {
        let queries = vec![Query::Outcomes(vec![8, 7]), Query::Qos, Query::Outcomes(vec![9])];
        let (batches, others) = OutcomeBatch::gather(queries);
        assert_eq!((batches.len(), others), (1, vec![Query::Qos]));
        let rows = ["7_1", "7_2", "9"].map(|id| job(id, "CD")).into();
        let answered = answered(Ok(Listing::<Job> { rows, ..Listing::default() }.into()), 0);
        let parts =
            batches[0].parts(&Update { query: batches[0].query(), answered, fresh_for: None });
        let count = |part: &Update| {
            Listing::<Job>::within(part.answered.result.as_ref().unwrap()).unwrap().rows.len()
        };
        assert_eq!((&parts[0].query, count(&parts[0])), (&Query::Outcomes(vec![8, 7]), 2));
        assert_eq!(count(&parts[1]), 1);
    }

    #[test]
    fn no_call_names_more_ids_than_a_command_line_holds() {
        let queries = (0..25_000).map(|id| Query::Outcomes(vec![id])).collect();
        let sizes: Vec<usize> =
            OutcomeBatch::gather(queries).0.iter().map(|batch| batch.ids.len()).collect();
        assert_eq!(sizes, [10_000, 10_000, 5000]);
    }
}
