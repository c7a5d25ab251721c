//! Starts a job, collects its output, enforces its deadline, and ends everything that it started.

use std::io::{self, PipeReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::capture::{Capture, LineBuffer};
use super::job::{Ending, Finished, Job, LineWatcher, Stream};
use super::platform::Group;

/// How long a job has to clean up, between SIGTERM and the kill.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// How long to wait for output after the job has exited. Its background processes may keep the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// Timeouts are capped at this length, since a longer one could overflow `Instant`.
const MAX_TIMEOUT: Duration = Duration::from_hours(24 * 365);

enum Message {
    /// Bytes that were read from a stream. An empty list means that the stream has ended.
    Output(Stream, Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

pub fn run(job: Job<'_>) -> io::Result<Finished<Capture>> {
    let Job { mut command, input, timeout, output_limit, spares_leftovers, merges_streams, watcher } = job;
    let started = Instant::now();
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    debug_log!("starting {}", describe(&command));
    let ((stdout, to_stdout), (stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
    let to_stderr = merges_streams.then(|| to_stdout.try_clone()).transpose()?.unwrap_or(to_stderr);
    let (mut group, child) = Group::spawn(command.stdin(stdin).stdout(to_stdout).stderr(to_stderr))
        .inspect_err(|error| debug_log!("can't start it: {error}"))?;
    // Close our copies of the pipes' writing ends. Otherwise the readers would never see the end of the output.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut supervisor = Supervisor {
        messages: spawn_io_threads(child, input, [stdout, stderr])?,
        captures: [Capture::new(output_limit), Capture::new(output_limit)],
        lines: Default::default(),
        watcher,
        stop_requested: false,
        open_streams: 2,
        exit: None,
    };

    supervisor.wait_until(started + timeout.min(MAX_TIMEOUT), |job| job.exit.is_some() || job.stop_requested);
    let ending = match supervisor.exit.take().transpose()? {
        Some(status) => status.code().map_or(Ending::Signalled, Ending::Exited),
        None => {
            let ending = if supervisor.stop_requested { Ending::Stopped } else { Ending::TimedOut };
            group.terminate();
            supervisor
                .wait_until(Instant::now() + GRACE_PERIOD, |job| job.exit.is_some() && job.open_streams == 0);
            group.kill();
            ending
        }
    };
    supervisor.wait_until(Instant::now() + DRAIN_TIMEOUT, |job| job.open_streams == 0);
    if spares_leftovers {
        group.release();
    }
    let [stdout, stderr] = supervisor.captures;
    debug_log!("{} {ending} after {:?}", command.get_program().display(), started.elapsed());
    Ok(Finished { ending, stdout, stderr, elapsed: started.elapsed() })
}

/// The command line and its directory. Variables are left out, since they may hold secrets.
fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    format!("`{}` in {}", words.join(" "), command.get_current_dir().unwrap_or(".".as_ref()).display())
}

struct Supervisor<'a> {
    messages: Receiver<Message>,
    captures: [Capture; 2],
    lines: [LineBuffer; 2],
    watcher: Option<LineWatcher<'a>>,
    stop_requested: bool,
    open_streams: usize,
    exit: Option<io::Result<ExitStatus>>,
}

impl Supervisor<'_> {
    /// Handles the job's output and exit until `done` holds or `deadline` passes.
    fn wait_until(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) {
        while !done(self)
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(message) = self.messages.recv_timeout(left)
        {
            match message {
                Message::Output(stream, bytes) => self.record_output(stream, &bytes),
                Message::Exit(status) => self.exit = Some(status),
            }
        }
    }

    fn record_output(&mut self, stream: Stream, bytes: &[u8]) {
        self.open_streams -= usize::from(bytes.is_empty());
        self.captures[stream as usize].push(bytes);
        if let Some(watcher) = &mut self.watcher {
            self.lines[stream as usize]
                .push(bytes, |line| self.stop_requested |= watcher(stream, line).is_break());
        }
    }
}

/// Starts a thread for each blocking operation. None is joined, so a stuck pipe can't hang the caller.
fn spawn_io_threads(
    mut child: Child,
    input: Option<Vec<u8>>,
    [stdout, stderr]: [PipeReader; 2],
) -> io::Result<Receiver<Message>> {
    // A short queue slows a flooding job down to the pace at which we read.
    let (sender, receiver) = mpsc::sync_channel(4);
    if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
        // The write's result is ignored, since a job need not read its input.
        thread::Builder::new().spawn(move || stdin.write_all(&input))?;
    }
    forward(stdout, Stream::Stdout, sender.clone())?;
    forward(stderr, Stream::Stderr, sender.clone())?;
    thread::Builder::new().spawn(move || sender.send(Message::Exit(child.wait())))?;
    Ok(receiver)
}

fn forward(mut pipe: PipeReader, stream: Stream, sender: SyncSender<Message>) -> io::Result<()> {
    let pump = move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other.unwrap_or(0),
            };
            if sender.send(Message::Output(stream, buffer[..count].to_vec())).is_err() || count == 0 {
                return;
            }
        }
    };
    thread::Builder::new().spawn(pump).map(drop)
}
