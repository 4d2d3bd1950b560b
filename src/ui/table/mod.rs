//! What every table on screen shares: its state, columns, cursor, order and search index.

pub mod columns;
pub mod cursor;
pub mod search_index;
pub mod sort;
pub mod state;
