//! The JSON of an error.

use serde::Serialize;

use crate::model::error::BadRequest;
use crate::query::{Failure, FailureKind, NoAnswer};

/// The line on standard error.
#[derive(Serialize)]
pub struct ErrorLine<'a> {
    error: Error<'a>,
}

#[derive(Serialize)]
struct Error<'a> {
    kind: &'static str,
    message: String,
    option: Option<String>,
    file: Option<std::borrow::Cow<'a, str>>,
    line: Option<usize>,
}

impl<'a> ErrorLine<'a> {
    pub fn new(error: &'a anyhow::Error) -> Self {
        let blame = bad_request_in(error);
        let place = blame.and_then(|blame| blame.place.as_ref());
        let kind = match failure_in(error).map(|failure| failure.kind) {
            _ if blame.is_some() => "bad_request",
            Some(FailureKind::Outage) => "outage",
            Some(FailureKind::Setup) => "setup",
            Some(FailureKind::Withheld) => "withheld",
            Some(FailureKind::TooWide) => "too_wide",
            Some(FailureKind::NotRecorded) => "not_recorded",
            None => "other",
        };
        let error = Error {
            kind,
            message: crate::output::section::aim(&format!("{error:#}")),
            option: blame.and_then(|blame| blame.option.as_ref()).map(|name| format!("--{name}")),
            file: place.map(|place| place.file.to_string_lossy()),
            line: place.map(|place| place.line),
        };
        Self { error }
    }
}

/// What is wrong with the request, if that is what the error comes down to.
pub fn bad_request_in(error: &anyhow::Error) -> Option<&BadRequest> {
    match error.downcast_ref() {
        Some(NoAnswer::BadRequest(problem)) => Some(problem),
        _ => error.downcast_ref(),
    }
}

fn failure_in(error: &anyhow::Error) -> Option<&Failure> {
    match error.downcast_ref() {
        Some(NoAnswer::Unread(failure)) => Some(failure),
        _ => error.downcast_ref(),
    }
}
