//! What the schedulers print.

use std::hint::black_box;
use std::sync::{Arc, LazyLock};

use super::recorded::{CLUSTER, readings_in};
use crate::insight::{fit, load, users, why};
use crate::model::aliases::Aliases;
use crate::model::filter::Scope;
use crate::model::id::JobId;
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::units::{Timestamp, Zone};
use crate::monitor::ledger::Ledger;
use crate::output::table::Table;
use crate::output::{Abilities, json, tables};
use crate::query::store::{Answered, Update};
use crate::query::{Answer, Query};
use crate::request::resources;
use crate::scheduler::slurm::{self, Target, Version, allocation, control, sbatch};
use crate::scheduler::{CommandExit, Output, oar};
use crate::text::is_unsafe;

pub const NONCE: &str = "T";

/// The first byte of an input chooses one.
pub static QUERIES: LazyLock<[Query; 15]> = LazyLock::new(|| {
    [
        Query::Jobs(Scope::Mine),
        Query::Jobs(Scope::Everyone),
        Query::Backlog,
        Query::Partitions,
        Query::PartitionRules,
        Query::Nodes,
        Query::Outcomes(vec![1]),
        Query::Qos,
        Query::Associations("alice".into()),
        Query::GroupLimits("alice".into()),
        Query::FairShare,
        Query::Settings,
        Query::Steps(vec![1]),
        Query::Gpus(1, 1),
        Query::Reservations,
    ]
});

/// Draws a table, which must hold nothing that could control a terminal.
pub fn render(table: &Table) {
    let text = table.render(Abilities { colour: false, unicode: true, width: Some(80) });
    assert!(!text.contains(|c| c != '\n' && is_unsafe(c)), "{text:?}");
}

/// What the commands behind `QUERIES` answer.
pub fn to_queries(input: &[u8]) {
    let Some((&choice, rows)) = input.split_first() else { return };
    let query = &QUERIES[usize::from(choice) % QUERIES.len()];
    let command = slurm::command(query, &Target::default(), Some(Version(22, 5)), NONCE).unwrap();
    let heading =
        if command.layout.headed { command.layout.line(str::to_owned) } else { String::new() };
    let output = Output {
        ending: CommandExit::Exited(0),
        stdout: [heading.as_bytes(), rows].concat(),
        stderr: String::new(),
    };
    slurm::redact::output(command.tool, query, &command.layout, &output, &mut Aliases::default());
    slurm::public::stdout(command.tool, query, &command.layout, &output.stdout);
    slurm::public::fingerprints(&command.layout, &output.stdout);
    let Ok(answer) = slurm::parse(command.tool, query, &command.layout, output) else { return };
    show(&answer);
    let mut store = CLUSTER.store.clone();
    let answered = Answered {
        result: Ok(answer),
        at: Timestamp::UNIX_EPOCH,
        steady: Default::default(),
        took: Default::default(),
        age: Default::default(),
    };
    store.apply(Update { query: query.clone(), answered, fresh_for: None });
    let readings = readings_in(&store);
    let jobs = store.get::<Listing<Job>>(query).or(store.jobs(&Scope::Mine));
    if let Some(jobs) = jobs {
        for job in &jobs.rows {
            why::explain(job, &readings).sentence(job);
        }
    }
    for line in ["--gpus 4 --time 2h", "--nodes 2 --cpus 8 --mem 16G"] {
        if let Ok(survey) = fit::survey(&resources::parse_line(line).unwrap(), &readings) {
            render(&tables::fits(&survey));
        }
    }
}

pub fn show(answer: &Answer) {
    match answer {
        Answer::Jobs(listing) => {
            let jobs: Vec<&Job> = listing.rows.iter().collect();
            render(&tables::jobs(&jobs));
            render(&tables::history(
                &jobs,
                &Default::default(),
                Zone::Local,
                Timestamp::UNIX_EPOCH,
            ));
            render(&tables::holders(tables::USERS, &users::by_user(&jobs), None));
            serde_json::to_vec(&json::Jobs(jobs.clone())).unwrap();
            load::jobs_by_node(jobs);
            let mut ledger = Ledger::default();
            for queue in [Arc::clone(listing), Arc::default()] {
                ledger.observe(queue, Default::default(), |_| true);
            }
            ledger.settle(&ledger.sought(), Ok(&listing.rows), Default::default());
        }
        Answer::Partitions(groups) => {
            render(&tables::partitions(&load::by_partition(&groups.rows), None));
            load::totals(&groups.rows);
        }
        Answer::Nodes(nodes) => {
            render(&tables::nodes(&nodes.rows.iter().collect::<Vec<_>>(), None))
        }
        Answer::Steps(steps) => render(&tables::steps(
            &Job::unknown(JobId::whole(1)),
            &steps.rows.iter().collect::<Vec<_>>(),
            None,
        )),
        Answer::Gpus(gpus) => render(&tables::gpus(&gpus.rows)),
        _ => {}
    }
}

/// What `sbatch`, `scancel`, `scontrol` and OAR's commands answer.
pub fn to_submissions(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for status in [0, 1] {
        let output = Output {
            ending: CommandExit::Exited(status),
            stdout: input.into(),
            stderr: text.to_string(),
        };
        sbatch::reply(&output);
        sbatch::trial(&output);
        control::refusals(&output, &["12_[1-4]".parse().unwrap(), JobId::whole(13)]);
        oar::reply(&output);
        black_box(&oar::jobs(&output, Timestamp::UNIX_EPOCH));
    }
    allocation::shares(&text);
}
