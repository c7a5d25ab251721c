//! Each host's settings files: where they are, which of rulehook's entries they hold, and which they should.
//!
//! This module only reads, so a hook may use it. `install` changes the files.

mod check_result;
mod command;
pub mod detect;
pub mod document;
pub mod entries;
pub mod file;
mod host_settings;
mod hosts;
mod layout;
mod level;
mod overlap;
pub mod plugin;
pub mod read;
mod status;

pub use check_result::{CheckResult, Severity};
pub use command::COMMAND;
pub use entries::Requirements;
pub use hosts::layout;
pub use layout::Layout;
pub use level::InstallLevel;
pub use overlap::{Overlap, overlap};
pub use status::*;
