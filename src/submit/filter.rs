//! Tells the user what the site's submit filter said, and what it made of a job.

use super::{Sent, Submission};
use crate::launch::changes;
use crate::model::id::Part;
use crate::model::identity::is_same;
use crate::model::job::Job;
use crate::plan::dask::Manager;
use crate::query::Query;

impl Submission {
    /// Passes on the notices that are new, and reads the job that has just gone in back if it is the
    /// first of its shape. Where there is no filter and nothing was printed, Slurm is not asked.
    pub(super) async fn report_on_last(&mut self, notices: Vec<String>) {
        let may_be_changed = self.prepared.has_submit_filter || !notices.is_empty();
        for remark in self.prepared.add_notices(notices) {
            self.session.warn(&remark);
        }
        let Some(sent) = self.sent.last() else { return };
        if !may_be_changed
            || self.manager() != Manager::Slurm
            || !self.shapes_read_back.insert(self.prepared.plan.shape_of(sent.batch.spec))
        {
            return;
        }
        if let Some(warning) = self.changes_to(sent).await {
            self.session.warn(&warning);
            self.prepared.warnings.push(warning);
        }
    }

    async fn changes_to(&self, sent: &Sent) -> Option<String> {
        let directives = self.prepared.plan.directives(sent.batch.spec);
        let is_it =
            |row: &&Job| is_same(&sent.job, row) && !matches!(row.id.part, Part::Component(1..));
        self.session
            .ask(|readings| match readings.rows::<Job>(Query::Detail(sent.id)) {
                Some(rows) => changes::describe(&directives, rows.iter().find(is_it)?),
                None => Some(format!(
                    "job {} cannot be read back, so whether the site changed it is not known",
                    sent.id
                )),
            })
            .await
    }
}
