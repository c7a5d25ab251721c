//! Learns from runs of Jest and Vitest which blocks of code and which files each test uses.
//!
//! The tests of one file share their modules, so they count as one, except for those that are independent.

mod blocks;
mod cases;
mod code;
mod coverage;
mod limits;
mod loading;
mod outline;
mod periods;
mod probes;
mod source;
mod source_map;
mod state;
mod statements;
mod traces;
mod usage;

pub use limits::{Limits, is_plain_data};
pub use outline::OUTLINER;
pub use probes::answer as find_probes;
pub use usage::read as read_traces;
