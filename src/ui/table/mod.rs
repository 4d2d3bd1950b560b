//! What every table on screen shares: its state, columns, cursor and search index.

pub mod columns;
pub mod cursor;
pub mod search_index;
pub mod state;
