//! Shells, process groups and sessions on Unix.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

const SHELL: &str = "/bin/sh";

/// Waits for its input to close, which happens when we die, even by SIGKILL. Then it ends its group.
const WATCHDOG: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// `text` as one argument for the platform's shell.
///
/// ```
/// # #[cfg(unix)]
/// assert_eq!(rulehook::process::quote("it's $HOME"), r"'it'\''s $HOME'");
/// ```
pub fn quote(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"%+,-./:@_".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn shell(text: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-c", text]);
    command
}

pub fn program(name: &OsStr) -> Command {
    Command::new(name)
}

#[expect(unsafe_code, reason = "the standard library has no stable way to start a session")]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes one async-signal-safe system call, and does not allocate.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }.spawn()
}

/// A job and everything that it starts. Dropping it kills them all.
///
/// A watchdog leads the group. As our unreaped child it also keeps the group's id from being given
/// to another process, so a signal can't reach a stranger.
#[derive(Debug)]
pub struct Group {
    watchdog: Child,
    released: bool,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let mut watchdog = shell(WATCHDOG);
        watchdog.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let group = Self { watchdog: watchdog.process_group(0).spawn()?, released: false };
        let child = command.process_group(group.id().as_raw_pid()).spawn()?;
        Ok((group, child))
    }

    /// Asks every process to end.
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    /// Ends every process at once.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
    }

    /// Lets the processes that are left live on.
    pub fn release(mut self) {
        self.released = true;
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    fn signal(&self, signal: Signal) {
        // This fails only when nothing is left to signal.
        let _ = kill_process_group(self.id(), signal);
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
