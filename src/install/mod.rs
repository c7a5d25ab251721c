//! Puts rulehook's entries into the hosts' settings files, and takes them out again.
//!
//! Those files also hold other people's work, so an edit moves no other byte, and a receipt lets `uninstall`
//! restore a file exactly.

mod edit;
mod files;
mod foreign;
mod init;
mod plan;
mod receipt;
pub mod starter;
pub mod suites;
mod target;

pub use foreign::{ForeignEntry, hookify_files};
pub use init::{InitReport, TestSetup, init};
pub use plan::{FileChange, FileEffect, printed};
pub use target::{IGNORE_FILE, InstallTarget};
