//! Lets the fuzzer reach the readers that are private to this module.

use std::path::Path;

use nix::unistd::{Uid, User};

pub use super::local::parse as local_answer;
use super::published::Published;
use crate::config::PublishedFolder;
use crate::query::{Answer, Query};

/// Reads the user's own file of this name as the published answer to a query, on the cluster `lab`.
pub async fn published_answer(folder: &Path, name: &'static str, query: &Query) -> Option<Answer> {
    let owner = User::from_uid(Uid::effective()).ok()??.name;
    let published = Published::new(PublishedFolder { folder: folder.to_owned(), owner });
    super::parse(query, published.read(name, "lab").await.ok()?).ok()
}
