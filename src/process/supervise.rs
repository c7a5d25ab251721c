//! Sees a job through: start, output, deadline, and the end of everything that it started.

use std::io::{self, Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::capture::{Capture, LineBuffer};
use super::job::{Ending, Job, LineWatcher, Stream};
use super::platform::Group;

/// How long a job has to clean up, between the polite signal and the kill.
const GRACE: Duration = Duration::from_secs(1);
/// How long to wait for output after the job has exited. What it left running may hold its pipes.
const LINGER: Duration = Duration::from_millis(200);
/// Stands in for a timeout too long for the clock.
const LONGEST: Duration = Duration::from_hours(24 * 365);

enum News {
    /// No bytes means that the stream has ended.
    Output(Stream, Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

pub fn run(job: Job<'_>) -> io::Result<(Ending, [Capture; 2], Duration)> {
    let Job { mut command, input, timeout, output_limit, spares_leftovers, watcher } = job;
    let started = Instant::now();
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    let (mut group, child) =
        Group::spawn(command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut running = Running {
        news: attend(child, input)?,
        captures: [Capture::new(output_limit), Capture::new(output_limit)],
        lines: Default::default(),
        watcher,
        stop_requested: false,
        open_streams: 2,
        exit: None,
    };

    running.follow(started + timeout.min(LONGEST), |job| job.exit.is_some() || job.stop_requested);
    let ending = match running.exit.take().transpose()? {
        Some(status) => status.code().map_or(Ending::Signalled, Ending::Exited),
        None => {
            let ending = if running.stop_requested { Ending::Stopped } else { Ending::TimedOut };
            group.terminate();
            running.follow(Instant::now() + GRACE, |job| job.exit.is_some() && job.open_streams == 0);
            group.kill();
            ending
        }
    };
    running.follow(Instant::now() + LINGER, |job| job.open_streams == 0);
    if spares_leftovers {
        group.release();
    }
    Ok((ending, running.captures, started.elapsed()))
}

struct Running<'a> {
    news: Receiver<News>,
    captures: [Capture; 2],
    lines: [LineBuffer; 2],
    watcher: Option<LineWatcher<'a>>,
    stop_requested: bool,
    open_streams: usize,
    exit: Option<io::Result<ExitStatus>>,
}

impl Running<'_> {
    /// Takes in what the job does until `done` holds or `deadline` passes.
    fn follow(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) {
        while !done(self)
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(news) = self.news.recv_timeout(left)
        {
            match news {
                News::Output(stream, bytes) => self.take_output(stream, &bytes),
                News::Exit(status) => self.exit = Some(status),
            }
        }
    }

    fn take_output(&mut self, stream: Stream, bytes: &[u8]) {
        self.open_streams -= usize::from(bytes.is_empty());
        self.captures[stream as usize].push(bytes);
        if let Some(watcher) = &mut self.watcher {
            self.lines[stream as usize]
                .push(bytes, |line| self.stop_requested |= watcher(stream, line).is_break());
        }
    }
}

/// Gives each thing that can block a thread of its own. None is ever joined, so none can hold us up.
fn attend(mut child: Child, input: Option<Vec<u8>>) -> io::Result<Receiver<News>> {
    // A short queue slows a flooding job down to the pace at which we read.
    let (sender, receiver) = mpsc::sync_channel(4);
    if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
        // A job is free not to read its input.
        thread::Builder::new().spawn(move || stdin.write_all(&input))?;
    }
    if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
        forward(stdout, Stream::Stdout, sender.clone())?;
        forward(stderr, Stream::Stderr, sender.clone())?;
    }
    thread::Builder::new().spawn(move || sender.send(News::Exit(child.wait())))?;
    Ok(receiver)
}

fn forward(mut pipe: impl Read + Send + 'static, stream: Stream, sender: SyncSender<News>) -> io::Result<()> {
    let pump = move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other.unwrap_or(0),
            };
            if sender.send(News::Output(stream, buffer[..count].to_vec())).is_err() || count == 0 {
                return;
            }
        }
    };
    thread::Builder::new().spawn(pump).map(drop)
}
