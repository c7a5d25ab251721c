//! One process to time, with its input and what its answer must be.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

/// A process that can be run again and again.
pub struct Call {
    command: Command,
    input: Box<dyn Fn(usize) -> String>,
    is_right: Box<dyn Fn(&str) -> bool>,
    logged: Option<(PathBuf, &'static str)>,
    runs: usize,
    next: Option<Box<Self>>,
}

/// What one run gave, and what it cost.
pub struct Run {
    pub answer: String,
    pub wall: Duration,
    pub cpu: Duration,
}

impl Call {
    /// `command`, with no input. It must succeed and print nothing.
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self {
            command,
            input: Box::new(|_| String::new()),
            is_right: Box::new(|answer| matches!(answer.trim(), "" | "{}")),
            logged: None,
            runs: 0,
            next: None,
        }
    }

    pub fn input(self, input: impl ToString) -> Self {
        let input = input.to_string();
        self.input_by_run(move |_| input.clone())
    }

    /// `prepare` takes the run's number and gives its input. It is not timed, and may change files.
    pub fn input_by_run(self, prepare: impl Fn(usize) -> String + 'static) -> Self {
        Self { input: Box::new(prepare), ..self }
    }

    /// The answer must hold `text`.
    pub fn answers(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.checked_by(move |answer| answer.contains(&text))
    }

    /// The answer must be a refusal, in any host's format.
    pub fn denies(self) -> Self {
        self.answers(r#""deny""#)
    }

    pub fn checked_by(self, is_right: impl Fn(&str) -> bool + 'static) -> Self {
        Self { is_right: Box::new(is_right), ..self }
    }

    /// Each run must add a record that holds `text` to the audit log at `path`.
    pub fn logs(self, path: PathBuf, text: &'static str) -> Self {
        Self { logged: Some((path, text)), ..self }
    }

    /// `next` runs afterwards, and the times of both count as one.
    pub fn followed_by(self, next: Self) -> Self {
        Self { next: Some(Box::new(next)), ..self }
    }

    /// Runs the process to its end, as a host does: one pipe in, one pipe out.
    pub fn run(&mut self) -> Run {
        let input = (self.input)(self.runs);
        self.runs += 1;
        let log = self.logged.as_ref().and_then(|(path, _)| {
            let mut log = File::open(path).ok()?;
            log.seek(SeekFrom::End(0)).ok().map(|_| log)
        });
        let mut answer = String::new();

        let started = Instant::now();
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.command));
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.stdout.take().unwrap().read_to_string(&mut answer).unwrap();
        let ended = child.wait4().unwrap();
        let wall = started.elapsed();

        let is_right = ended.status.success() && (self.is_right)(&answer);
        assert!(is_right, "{:?}\ngiven {input:.600}\n{}, answer {answer:.600}", self.command, ended.status);
        if let Some((path, text)) = &self.logged {
            let mut record = String::new();
            log.or_else(|| File::open(path).ok()).expect("no audit log").read_to_string(&mut record).unwrap();
            assert!(record.contains(text), "{input:.600}\nshould log {text}, and logged {record:.2000}");
        }
        let cpu = ended.rusage.utime + ended.rusage.stime;
        match self.next.as_mut().map(|next| next.run()) {
            Some(next) => Run { answer: next.answer, wall: wall + next.wall, cpu: cpu + next.cpu },
            None => Run { answer, wall, cpu },
        }
    }
}
