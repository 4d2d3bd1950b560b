//! Reads jobs from accounting.

use std::time::Duration;

use super::frame::{Layout, Row};
use super::{gres, values};
use crate::model::job::Job;
use crate::model::listing::Listing;
use crate::model::state::JobState;

/// Every release has these. Unlike `squeue`, `sacct` fails on a field that it does not know.
pub const COLUMNS: &[&str] = &[
    "JobID",
    "JobIDRaw",
    "State",
    "ExitCode",
    "Submit",
    "Start",
    "End",
    "ElapsedRaw",
    "Timelimit",
    "AllocTRES",
    "ReqTRES",
    "NodeList",
    "Partition",
    "Account",
    "QOS",
    "UID",
    "User",
    "JobName",
];

columns! {
    id "JobID", raw_id "JobIDRaw", state "State", exit "ExitCode", submit "Submit", start "Start", end "End",
    elapsed "ElapsedRaw", limit "Timelimit", allocated "AllocTRES", requested "ReqTRES", node_list "NodeList",
    partition "Partition", account "Account", qos "QOS", uid "UID", user "User", name "JobName",
}

pub fn jobs(layout: &Layout, stdout: &[u8]) -> Listing<Job> {
    let columns = Columns::of(layout);
    layout.rows(stdout, |row| columns.job(row))
}

impl Columns {
    fn job(&self, row: &Row<'_>) -> Option<Job> {
        let state = JobState::read(row.get(self.state));
        let node_list = values::optional(row.bytes(self.node_list));
        let ran = node_list.is_some();
        let tres = Some(row.get(self.allocated)).filter(|tres| !tres.is_empty());
        let mut resources = gres::totals(tres.unwrap_or(row.get(self.requested)));
        resources.gpus = resources.gpus.or(Some(0));
        Some(Job {
            raw_id: values::count(row.get(self.raw_id))?,
            name: values::text(row.bytes(self.name)),
            uid: row.get(self.uid).parse().ok(),
            user: values::text(row.bytes(self.user)),
            account: values::optional(row.bytes(self.account)),
            qos: values::optional(row.bytes(self.qos)),
            partition: values::text(row.bytes(self.partition)),
            resources,
            node_list,
            submitted: values::instant(row.get(self.submit)),
            started: values::instant(row.get(self.start)).filter(|_| ran),
            ended: values::instant(row.get(self.end)),
            elapsed: values::count(row.get(self.elapsed))
                .map(|seconds| Duration::from_secs(seconds.into())),
            time_limit: values::limit(row.get(self.limit)),
            exit: values::exit(row.get(self.exit)).filter(|_| ran && state.phase().is_finished()),
            state,
            ..Job::unknown(row.get(self.id).parse().ok()?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::Limit;

    #[test]
    fn a_job_cancelled_before_it_started_has_no_start_nodes_or_exit_code() {
        let layout = Layout::new(&[], COLUMNS, "TOKEN");
        let fields = [
            ("JobID", "15_[1-20]"),
            ("JobIDRaw", "15"),
            ("State", "CANCELLED by 1001"),
            ("ExitCode", "0:0"),
            ("Start", "None"),
            ("End", "1800000000"),
            ("Timelimit", "Partition_Limit"),
            ("NodeList", "None assigned"),
            ("ReqTRES", "cpu=1,gres/gpu=2"),
            ("JobName", "a|b\nc"),
        ];
        let listing = jobs(&layout, &layout.print(&fields).repeat(2));
        let job = &listing.rows[1];
        assert_eq!(
            (&job.state, job.id.job_count(), job.name.as_str()),
            (&JobState::Cancelled, 20, "a|b\nc")
        );
        assert_eq!((job.started, &job.node_list, job.exit), (None, &None, None));
        assert_eq!((job.time_limit, job.resources.gpus), (Limit::Unknown, Some(2)));
    }
}
