//! Shells, process groups and sessions on Unix.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use super::descendants;

const SHELL: &str = "/bin/sh";

/// A script that ends the job if rulehook dies, even by SIGKILL. It reads the job's id and waits for its input to
/// close. Then it ends the job's own process group, if any, and the group that it shares with the job.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r job; read -r _
    end() { kill -s $1 -- -$job; kill -s $1 0; }; end TERM; sleep 1; end KILL";

pub use self::shell as posix_shell;
pub use crate::text::shell_quote as quote;

pub fn shell(text: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-c", text]);
    command
}

pub fn directory(path: &Path) -> &Path {
    path
}

pub fn program(name: &OsStr) -> Command {
    Command::new(name)
}

#[expect(unsafe_code, reason = "the standard library has no stable way to start a session")]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes one async-signal-safe system call, and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }.spawn()
}

/// A job and everything that the job starts. Dropping the group kills them all.
///
/// A watchdog process leads the group. Until we reap the watchdog, the system can't reuse the group's id, so our
/// signals can't reach an unrelated process.
#[derive(Debug)]
pub struct Group {
    watchdog: Child,
    job: Option<Pid>,
    /// The process groups that the job's descendants had made by the time of `terminate`.
    other_groups: Vec<Pid>,
    released: bool,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut watchdog = shell(WATCHDOG);
        watchdog.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog.process_group(0).spawn()?;
        let mut group = Self { watchdog, job: None, other_groups: Vec::new(), released: false };
        let child = command.process_group(group.id().as_raw_pid()).spawn()?;
        group.job = Some(Pid::from_child(&child));
        // Ignore a failed write, since a job that signals its whole group may have ended the watchdog already.
        let _ = group.watchdog.stdin.as_ref().map(|mut input| writeln!(input, "{}", child.id()));
        Ok((group, child))
    }

    /// Asks every process to end.
    pub fn terminate(&mut self) {
        self.other_groups = self.job.map(descendants::groups_below).unwrap_or_default();
        self.signal(Signal::TERM);
    }

    /// Ends every process at once.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
    }

    /// Leaves the remaining processes running.
    pub fn release(mut self) {
        self.released = true;
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    fn signal(&self, signal: Signal) {
        for group in self.other_groups.iter().chain([&self.id()]) {
            // This fails only when nothing is left to signal.
            let _ = kill_process_group(*group, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.released {
            self.kill();
        }
        let _ = self.watchdog.kill().and_then(|()| self.watchdog.wait());
    }
}
