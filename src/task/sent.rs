//! The forms in which jobs and tables go between hosts. They are apart from the types themselves,
//! which can then change while two versions still understand each other.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::detail::Detail;
use crate::model::id::JobId;
use crate::model::identity::tag_of;
use crate::model::job::Job;
use crate::model::state::JobState;
use crate::model::units::Timestamp;

/// What it takes to tell a job from any other that has had its id, and to name it in a report.
#[derive(Serialize, Deserialize)]
struct SentJob {
    id: JobId,
    raw_id: u32,
    name: String,
    uid: Option<u32>,
    state: String,
    submitted: Option<Timestamp>,
    components: Option<u32>,
    tag: Option<String>,
}

impl From<&Job> for SentJob {
    fn from(job: &Job) -> Self {
        Self {
            id: job.id.clone(),
            raw_id: job.raw_id,
            name: job.name.to_string(),
            uid: job.uid,
            state: job.state.word().to_owned(),
            submitted: job.submitted,
            components: job.components,
            tag: tag_of(job).map(str::to_owned),
        }
    }
}

impl From<SentJob> for Job {
    fn from(SentJob { id, raw_id, name, uid, state, submitted, components, tag }: SentJob) -> Self {
        let detail =
            tag.map(|tag| Box::new(Detail { comment: Some(tag.into()), ..Detail::default() }));
        let state = JobState::read(&state);
        Self {
            raw_id,
            name: name.into(),
            uid,
            state,
            submitted,
            components,
            detail,
            ..Self::unknown(id)
        }
    }
}

pub mod job {
    use super::*;

    pub fn serialize<S: Serializer>(job: &Job, to: S) -> Result<S::Ok, S::Error> {
        SentJob::from(job).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Job>, D::Error> {
        Ok(Box::new(SentJob::deserialize(from)?.into()))
    }
}

pub mod jobs {
    use super::*;

    pub fn serialize<S: Serializer>(jobs: &[Job], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(jobs.iter().map(SentJob::from))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Job>, D::Error> {
        Ok(Vec::<SentJob>::deserialize(from)?.into_iter().map(Job::from).collect())
    }
}

pub mod table {
    use super::*;
    use crate::config::Role;
    use crate::output::table::{Align, Cell, Column, Table};
    use crate::text::fit;

    const MOST_COLUMNS: usize = 32;

    #[derive(Serialize, Deserialize)]
    struct SentTable {
        /// Each column's title, alignment and rank.
        columns: Vec<(String, Align, u8)>,
        rows: Vec<Vec<(String, Option<Role>)>>,
    }

    pub fn serialize<S: Serializer>(table: &Table, to: S) -> Result<S::Ok, S::Error> {
        let column = |Column(title, align, rank): &Column| ((*title).to_owned(), *align, *rank);
        let row = |row: &Vec<Cell>| row.iter().map(|cell| (cell.text.clone(), cell.role)).collect();
        let columns = table.columns.iter().map(column).collect();
        SentTable { columns, rows: table.rows.iter().map(row).collect() }.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Table, D::Error> {
        let SentTable { columns, rows } = SentTable::deserialize(from)?;
        if !(1..=MOST_COLUMNS).contains(&columns.len())
            || rows.iter().any(|row| row.len() < columns.len())
        {
            return Err(D::Error::custom("a table's rows do not fit its columns"));
        }
        let cell = |(text, role): (String, Option<Role>)| Cell::from(text).role(role);
        let row = |row: Vec<_>| row.into_iter().take(columns.len()).map(cell).collect();
        let rows = rows.into_iter().map(row).collect();
        // Every other table's headings are constants. These few bytes, for each dialog, are never
        // freed.
        let column = |(title, align, rank): (String, Align, u8)| {
            Column(fit(&title, 32, '~').into_owned().leak(), align, rank)
        };
        Ok(Table { columns: Vec::from_iter(columns.into_iter().map(column)).leak(), rows })
    }
}
