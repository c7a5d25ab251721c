//! Runs other programs so that they can't hang the hook, flood it, or outlive it.

mod capture;
pub mod consent;
#[cfg(unix)]
mod descendants;
mod job;
mod supervise;
#[cfg(test)]
#[cfg(unix)]
mod tests;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::{Command, Stdio};

pub use job::{Ending, Finished, Job};
pub use platform::quote;

/// The variables by which git tells its own hooks which repository to use. If a job inherited
/// them, any `git` that it runs would act on that repository and not on its own directory.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Starts rulehook itself with `args` and `input`, and leaves it running.
///
/// The process gets its own session and none of our pipes, so the host neither waits for it nor ends it.
pub fn detach(args: impl IntoIterator<Item = impl AsRef<OsStr>>, input: &[u8]) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    debug_log!("detaching {command:?}");
    let mut child = platform::spawn_detached(&mut command)?;
    child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input))
}
