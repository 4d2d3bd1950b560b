//! Where would a request start now?

use super::Finding;
use crate::insight::fit::{self, Survey};
use crate::model::limits::{Association, Qos};
use crate::model::request::ResourceRequest;
use crate::query::readings::Readings;
use crate::query::{NoAnswer, Query};
use crate::text;

/// The verdict on each partition, and the rules that could not be read.
pub struct Room {
    pub survey: Survey,
    pub unchecked: Vec<String>,
}

/// Tries a request against each partition.
pub fn free(request: &ResourceRequest, readings: &Readings<'_>) -> Result<Finding<Room>, NoAnswer> {
    let survey = fit::survey(request, readings)?;
    let unchecked = readings.gaps();
    let warnings = Vec::from_iter(text::unchecked(&unchecked));
    Ok(Finding { value: Room { survey, unchecked }, warnings })
}

/// Answers as `free` does, but asks accounting together with the nodes and not after them. Each
/// takes long, and a command has to wait for both.
pub fn free_at_once(
    request: &ResourceRequest,
    readings: &Readings<'_>,
) -> Result<Finding<Room>, NoAnswer> {
    readings.optionally(|| {
        readings.rows::<Association>(Query::Associations(readings.me.name.clone()));
        readings.rows::<Qos>(Query::Qos);
    });
    free(request, readings)
}
