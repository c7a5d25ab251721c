//! Learns from runs of Jest and Vitest which functions and files each test file uses.
//!
//! The tests of one file share their modules, so each file counts as one test.

mod code;
mod limits;
mod loading;
mod outline;
mod source_map;
mod statements;
mod traces;
mod usage;

pub use limits::{Limits, is_plain_data};
pub use outline::OUTLINER;
pub use usage::read as read_traces;
