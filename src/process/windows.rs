//! Shells, job objects and detached processes on Windows.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use win32job::{ExtendedLimitInfo, Job};

use crate::paths;

const CREATE_NO_WINDOW: u32 = 0x800_0000;
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x100_0000;

/// `text` as one argument for the platform's shell.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut backslashes = 0;
    for character in text.chars() {
        // Backslashes are special only before a quote, and `%` can be escaped only outside quotes.
        match character {
            '"' => quoted.extend([&r"\".repeat(backslashes), r#""""#]),
            '%' => quoted.extend([&r"\".repeat(backslashes), r#""^%""#]),
            // A line break would end the command, and can't be escaped.
            '\r' | '\n' => quoted.push(' '),
            _ => quoted.push(character),
        }
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
    }
    quoted + &r"\".repeat(backslashes) + "\""
}

pub fn shell(text: &str) -> Command {
    let mut command = Command::new("cmd.exe");
    command.args(["/d", "/v:off", "/s", "/c"]).raw_arg(format!("\"{text}\""));
    command
}

/// Runs `text` in Git Bash, found as Claude Code finds it. The `bash` on the `PATH` is often WSL's.
pub fn posix_shell(text: &str) -> Command {
    let beside_git = || {
        let git = which::which("git").ok()?;
        git.ancestors().skip(2).map(|root| root.join(r"bin\bash.exe")).find(|bash| bash.is_file())
    };
    let bash = std::env::var_os("CLAUDE_CODE_GIT_BASH_PATH").map(PathBuf::from).or_else(beside_git);
    let mut command = Command::new(bash.unwrap_or_else(|| "sh".into()));
    command.args(["-c", text]);
    command
}

/// Looks `name` up on the `PATH`. By itself, `Command` finds `npm.exe` but not `npm.cmd`.
pub fn program(name: &OsStr) -> Command {
    which::which(name).map_or_else(|_| Command::new(name), Command::new)
}

/// Normalises a working directory. Jest and Vitest find no tests if its drive letter is in lower case.
pub fn directory(path: &Path) -> PathBuf {
    paths::to_native(&paths::from_native(path)).into()
}

pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    disinherit_standard_streams();
    // Give the process a hidden console. Without one, each program that the process starts would open a window.
    let detached = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    // Try to leave the host's job object, and stay inside if the host forbids that.
    let outside_job = command.creation_flags(detached | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside_job.or_else(|_| command.creation_flags(detached).spawn())
}

/// Keeps children from inheriting our standard streams, since the host waits until every copy is closed.
#[expect(unsafe_code, reason = "the standard library can't change a handle's flags")]
fn disinherit_standard_streams() {
    const HANDLE_FLAG_INHERIT: u32 = 1;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SetHandleInformation(handle: RawHandle, mask: u32, flags: u32) -> i32;
    }
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call reads no memory of ours, and only fails on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// A job and everything that it starts. The system kills them all when this is dropped, or when we die.
#[derive(Debug)]
pub struct Group(Option<Job>);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let child = command.spawn()?;
        // This fails if the child has already exited.
        let _ = job.assign_process(child.as_raw_handle() as isize);
        Ok((Self(Some(job)), child))
    }

    /// Kills the job at once, since Windows has no SIGTERM for a process that may lack a console.
    pub fn terminate(&mut self) {
        self.kill();
    }

    /// Ends every process at once.
    pub fn kill(&mut self) {
        self.0 = None;
    }

    /// Leaves the remaining processes running.
    pub fn release(self) {
        if let Some(job) = self.0 {
            let _ = job.set_extended_limit_info(&ExtendedLimitInfo::new());
        }
    }
}
