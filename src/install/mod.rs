//! Puts rulehook's entries into the hosts' settings files, checks them, and takes them out again.
//!
//! Those files also hold other people's work, so an edit moves no other byte, and a receipt lets `uninstall`
//! restore a file exactly.

mod check_result;
mod command;
mod detect;
mod document;
mod edit;
mod entries;
mod files;
mod foreign;
mod host_settings;
mod hosts;
mod init;
mod layout;
mod overlap;
mod plan;
mod plugin;
pub mod read;
mod receipt;
pub mod starter;
mod status;
pub mod suites;
mod target;

pub use check_result::{CheckResult, Severity};
pub use command::COMMAND;
pub use entries::Requirements;
pub use foreign::{ForeignEntry, hookify_files};
pub use hosts::layout;
pub use init::{InitReport, TestSetup, init};
pub use overlap::{Overlap, overlap};
pub use plan::{FileChange, FileEffect, InstallLevel, printed};
pub use plugin::plugin_hooks;
pub use status::{
    binary_on_path, examine, in_use, installed_for_user, mcp_servers, path_advice, plugin_serves,
    stale_entries,
};
pub use target::{IGNORE_FILE, InstallTarget};
