//! Describes a program to run, and how it ended.

use std::ffi::OsStr;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::{REPOSITORY_VARIABLES, platform, supervise};

pub(super) type LineWatcher<'a> = Box<dyn FnMut(Stream, &str) -> ControlFlow<()> + 'a>;

/// A program to run in a process group of its own, with a deadline and its output captured.
#[must_use]
pub struct Job<'a> {
    pub(super) command: Command,
    pub(super) input: Option<Vec<u8>>,
    pub(super) timeout: Duration,
    pub(super) output_limit: usize,
    pub(super) spares_leftovers: bool,
    pub(super) merges_streams: bool,
    pub(super) watcher: Option<LineWatcher<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished<Output = String> {
    pub ending: Ending,
    /// The job's standard output. Past the size limit, the middle is replaced by a line that says so.
    pub stdout: Output,
    /// The job's standard error, with the same size limit.
    pub stderr: Output,
    pub elapsed: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Ending {
    #[strum(to_string = "exited with {0}")]
    Exited(i32),
    /// The job was ended by a signal that rulehook did not send.
    #[strum(to_string = "was ended by a signal")]
    Signalled,
    #[strum(to_string = "timed out")]
    TimedOut,
    /// The job was ended because the function that watches its output asked for that.
    #[strum(to_string = "was stopped")]
    Stopped,
}

impl<'a> Job<'a> {
    /// Runs `text` in the platform's shell.
    pub fn shell(text: &str) -> Self {
        Self::of(platform::shell(text))
    }

    /// Runs `text` in a POSIX shell, on Windows too.
    pub fn posix_shell(text: &str) -> Self {
        Self::of(platform::posix_shell(text))
    }

    /// Runs `program`, with no shell in between.
    pub fn program(program: impl AsRef<OsStr>) -> Self {
        Self::of(platform::program(program.as_ref()))
    }

    fn of(mut command: Command) -> Self {
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        // This variable describes the hook entry that started rulehook. An agent that the job starts must not inherit
        // it.
        command.env_remove("RULEHOOK_FALLBACK");
        Self {
            command,
            input: None,
            timeout: Duration::from_mins(1),
            output_limit: 1 << 20,
            spares_leftovers: false,
            merges_streams: false,
            watcher: None,
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn cwd(mut self, directory: impl AsRef<Path>) -> Self {
        self.command.current_dir(platform::directory(directory.as_ref()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sends `input` to the job's standard input, which is otherwise empty.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Sets how long the job may take. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn deadline(self, deadline: Instant) -> Self {
        self.timeout(deadline.saturating_duration_since(Instant::now()))
    }

    /// Sets how many bytes of each output are kept. The default is 1 MiB.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Sends the job's standard error to its standard output, so that the lines keep their order.
    pub fn merge_streams(mut self) -> Self {
        self.merges_streams = true;
        self
    }

    /// Leaves the job's background processes running, if the job exits by itself.
    pub fn spare_leftovers(mut self) -> Self {
        self.spares_leftovers = true;
        self
    }

    /// Shows each line of output to `watcher` as it comes, without its line break. `Break` ends the job.
    pub fn on_line(mut self, watcher: impl FnMut(Stream, &str) -> ControlFlow<()> + 'a) -> Self {
        self.watcher = Some(Box::new(watcher));
        self
    }

    /// Runs the job to its end. An error means that the job could not be started.
    pub fn run(self) -> io::Result<Finished> {
        let Finished { ending, stdout, stderr, elapsed } = supervise::run(self)?;
        Ok(Finished { ending, stdout: stdout.into_text(), stderr: stderr.into_text(), elapsed })
    }

    /// Runs the job, and returns all of its standard output. Any ending but exit code 0 is an error.
    pub fn read(self) -> io::Result<Vec<u8>> {
        let Finished { ending, stdout, stderr, .. } = supervise::run(self.output_limit(usize::MAX))?;
        if ending != Ending::Exited(0) {
            return Err(io::Error::other(format!("{ending}: {}", stderr.into_text().trim())));
        }
        Ok(stdout.into_bytes())
    }
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// Standard output, followed by standard error.
    pub fn output(&self) -> String {
        let outputs = [self.stdout.trim_end(), self.stderr.trim_end()];
        outputs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
