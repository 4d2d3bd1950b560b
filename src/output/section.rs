//! Which cluster the output of the present task is about, where that is not simply this machine's.

use std::sync::{Mutex, PoisonError};

use crate::model::place::Place;

/// How one cluster's output is told from that of others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// There are no others.
    Alone,
    /// Its messages begin with its name.
    Named,
    /// Its standard output is also under a heading, and its JSON has its name.
    Headed,
}

tokio::task_local! {
    static SECTION: (Place, Manner);
}

/// The cluster whose heading was printed last.
static LAST_HEADING: Mutex<Option<Place>> = Mutex::new(None);

/// Does `work`, with all that it prints marked as being about `place`.
pub async fn about<T>(place: &Place, manner: Manner, work: impl Future<Output = T>) -> T {
    SECTION.scope((place.clone(), manner), work).await
}

/// Makes the commands that a message advises go to the present cluster.
pub fn aim(message: &str) -> String {
    SECTION
        .try_with(|(place, _)| place.aim(message).into_owned())
        .unwrap_or_else(|_| message.to_owned())
}

/// Makes a command that stands alone, with no backquote before it, go to the present cluster.
pub fn aim_command(command: &str) -> String {
    aim(&format!("`{command}")).split_off(1)
}

/// The cluster's name, if there are others.
pub(super) fn name() -> Option<String> {
    let named = |(place, manner): &(Place, Manner)| {
        if *manner == Manner::Alone { None } else { Some(place.to_string()) }
    };
    SECTION.try_with(named).ok().flatten()
}

/// The heading that is due before more is printed, if any is.
pub(super) fn heading() -> Option<String> {
    let (place, Manner::Headed) = SECTION.try_with(Clone::clone).ok()? else { return None };
    let last = LAST_HEADING.lock().unwrap_or_else(PoisonError::into_inner).replace(place.clone());
    match last {
        None => Some(format!("==> {place}\n")),
        Some(last) if last != place => Some(format!("\n==> {place}\n")),
        Some(_) => None,
    }
}
