//! The dashboard. Events and replies change the `App`, which is then drawn.
//! Only `event_loop`, `seat` and `terminal` do I/O.

mod acting;
mod answers;
mod app;
mod board;
mod catch_up;
mod cautions;
mod draw;
mod editing;
mod event_loop;
mod form;
mod free_view;
mod groundwork;
mod jobs;
mod keys;
mod limits_view;
mod log_view;
mod marks;
mod mouse;
mod panes;
mod partition_list;
mod replies;
mod runs_view;
mod seat;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod views;
mod wants;
mod zoom;

pub use self::app::App;
pub use self::event_loop::{Arrival, run};
