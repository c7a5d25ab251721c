//! Learns from runs of Jest and Vitest which functions and files each test file uses.
//!
//! The tests of one file share their modules, so they count as one, except for slow tests that are independent.

mod cases;
mod code;
mod limits;
mod loading;
mod outline;
mod periods;
mod source;
mod source_map;
mod state;
mod statements;
mod traces;
mod usage;

pub use limits::{Limits, is_plain_data};
pub use outline::OUTLINER;
pub use usage::read as read_traces;
