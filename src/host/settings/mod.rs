//! rulehook's entries in the hosts' settings files, which also hold other people's work.

mod document;
mod edit;
pub(super) mod entries;
mod files;
pub(super) mod layout;
mod plan;
pub(super) mod read;
mod receipt;
pub(super) mod setup;

pub use files::Error;
pub(super) use plan::check_syntax;
pub use plan::{Change, Effect, Level, Plan, printed};
