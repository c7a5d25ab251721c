//! Evaluates recorded tool calls with today's rules, and counts what would change. Nothing is run.
//!
//! Worker threads take the calls in batches, so memory use does not grow with the size of the input. The batches are
//! counted in the order in which they were read, so the result is always the same.

mod facts;
mod sources;
mod tally;
mod worker;

use std::collections::{HashMap, HashSet, VecDeque};
use std::num::NonZero;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

pub use self::sources::{from_log, from_transcript, transcripts_in};
pub use self::tally::{CallOutcome, Tally, VerdictChange};
use self::worker::Worker;
use crate::engine::{Evaluation, MatchedRule};
use crate::event::Event;
use crate::rules::{ActionKind, Layer, Once};

/// A batch is full when its calls took about this many bytes in the transcript or the log.
const BATCH_BYTES: usize = 256 << 10;
/// A single thread reads the calls, and it can't keep more workers than this busy.
const MAX_WORKERS: usize = 6;
/// How many batches are queued for each worker, so that no worker runs idle.
const BATCHES_PER_WORKER: usize = 3;

type Results = Vec<(RecordedCall, Evaluation)>;

/// A call from a transcript or the audit log, and what became of it.
struct RecordedCall {
    event: Event,
    /// The directory that the call's session started in.
    start: String,
    branch: Option<String>,
    outcome: CallOutcome,
    /// The ids of the rules that decided `outcome`, if they are known.
    decided_by: Vec<String>,
    /// The log kept only part of the call's input.
    is_truncated: bool,
}

/// A replay in progress: the worker threads, and the counts so far.
pub struct Replay {
    project: String,
    /// The queue of each worker. Workers get batches in turn, and each batch comes with a channel for its results.
    workers: VecDeque<Sender<(Vec<RecordedCall>, Sender<Results>)>>,
    batch: Vec<RecordedCall>,
    batch_bytes: usize,
    pending: VecDeque<Receiver<Results>>,
    /// The session, rule and file of each firing of a rule with `once`.
    fired: HashSet<[String; 3]>,
    /// How often each rule with `every` has matched, by session and rule.
    match_counts: HashMap<[String; 2], u32>,
    tally: Tally,
}

impl Replay {
    /// Starts a replay against `layers`, which are the rules of `project`.
    pub fn new(project: &str, layers: &[Layer]) -> Self {
        let start_worker = |_| {
            let (inbox, batches) = mpsc::channel::<(Vec<RecordedCall>, Sender<Results>)>();
            let (project, layers) = (project.to_owned(), layers.to_vec());
            thread::spawn(move || {
                let mut worker = Worker::new(project, layers);
                batches.iter().try_for_each(|(batch, reply)| {
                    reply.send(batch.into_iter().map(|recorded| worker.evaluate(recorded)).collect())
                })
            });
            inbox
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            project: project.to_owned(),
            workers: (0..cores.min(MAX_WORKERS)).map(start_worker).collect(),
            batch: Vec::new(),
            batch_bytes: 0,
            pending: VecDeque::new(),
            fired: HashSet::new(),
            match_counts: HashMap::new(),
            tally: Tally::default(),
        }
    }

    /// Waits for the remaining calls, and returns the final counts.
    pub fn finish(mut self) -> Tally {
        self.dispatch(0);
        self.tally.sort();
        self.tally
    }

    fn add(&mut self, recorded: RecordedCall, bytes: usize) {
        self.batch.push(recorded);
        self.batch_bytes += bytes;
        if self.batch_bytes >= BATCH_BYTES {
            self.dispatch(self.workers.len() * BATCHES_PER_WORKER);
        }
    }

    /// Gives the batch to the next worker, and counts results until at most `backlog` are pending.
    #[expect(
        clippy::expect_used,
        reason = "a worker stops only by a panic, and counts without its calls would mislead"
    )]
    fn dispatch(&mut self, backlog: usize) {
        let (reply, result) = mpsc::channel();
        self.workers[0].send((std::mem::take(&mut self.batch), reply)).expect("the worker is running");
        self.workers.rotate_left(1);
        self.batch_bytes = 0;
        self.pending.push_back(result);
        while self.pending.len() > backlog
            && let Some(result) = self.pending.pop_front()
        {
            for (recorded, mut evaluation) in result.recv().expect("the worker answers") {
                evaluation.hits.retain(|hit| self.fires(&recorded.event.session, hit));
                evaluation.rewritten.take_if(|_| {
                    evaluation.hits.iter().all(|hit| hit.rule.action.kind() != ActionKind::Rewrite)
                });
                self.tally.add(&recorded, &evaluation);
            }
        }
    }

    /// Whether `every` and `once` let `hit` fire. A replay does not know where turns begin, so a rule with `once =
    /// "turn"` always fires.
    fn fires(&mut self, session: &str, hit: &MatchedRule) -> bool {
        if let Some(every) = hit.rule.every {
            let count = self.match_counts.entry([session, &hit.rule.id].map(str::to_owned)).or_default();
            *count += 1;
            if !count.is_multiple_of(every.get()) {
                return false;
            }
        }
        let files = match hit.rule.once {
            Some(Once::Session) => vec![""],
            Some(Once::File) => hit.files(),
            Some(Once::Turn) | None => return true,
        };
        let known = self.fired.len();
        self.fired.extend(files.into_iter().map(|file| [session, &hit.rule.id, file].map(str::to_owned)));
        self.fired.len() > known
    }
}
