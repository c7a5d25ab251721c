//! Puts past tool calls to today's rules, and counts what would change. Nothing is run.
//!
//! Calls stream through in batches, a thread to each core, so memory does not grow with their sources.
//! The batches are counted in the order in which they were read, so the result is always the same.

mod hindsight;
mod judge;
mod sources;
mod tally;

use std::collections::{HashSet, VecDeque};
use std::num::NonZero;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use self::judge::Judge;
pub use self::sources::{from_log, from_transcript, transcripts_in};
pub use self::tally::{Change, Example, Fate, Tally};
use crate::engine::{Evaluation, MatchedRule};
use crate::event::Event;
use crate::rules::{ActionKind, Layer, Once};

/// A batch is full at about this many bytes of its source.
const BATCH_BYTES: usize = 256 << 10;
/// One thread reads, and can't feed more judges than this.
const MAX_JUDGES: usize = 6;
/// Batches that wait for each judge, so that none runs idle.
const BATCHES_PER_JUDGE: usize = 3;

type Judged = Vec<(Past, Evaluation)>;

/// Something that an agent did, and how it fared.
struct Past {
    event: Event,
    /// The directory that its session started in.
    start: String,
    branch: Option<String>,
    fate: Fate,
    /// The rules that decided that, where they are known.
    decided_by: Vec<String>,
    /// Some of its input is lost.
    is_cut: bool,
}

/// Today's rules, and what they have made of the calls so far.
pub struct Replay {
    project: String,
    /// The judges take batches in turn, each with the way back for its result.
    judges: VecDeque<Sender<(Vec<Past>, Sender<Judged>)>>,
    batch: Vec<Past>,
    batch_bytes: usize,
    awaited: VecDeque<Receiver<Judged>>,
    /// The session, rule and file of each firing of a rule with `once`.
    fired: HashSet<[String; 3]>,
    tally: Tally,
}

impl Replay {
    /// A replay against `layers`, which hold in `project`.
    pub fn new(project: &str, layers: &[Layer]) -> Self {
        let start_judge = |_| {
            let (inbox, batches) = mpsc::channel::<(Vec<Past>, Sender<Judged>)>();
            let (project, layers) = (project.to_owned(), layers.to_vec());
            thread::spawn(move || {
                let mut judge = Judge::new(project, layers);
                batches.iter().try_for_each(|(batch, back)| {
                    back.send(batch.into_iter().map(|past| judge.hear(past)).collect())
                })
            });
            inbox
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            project: project.to_owned(),
            judges: (0..cores.min(MAX_JUDGES)).map(start_judge).collect(),
            batch: Vec::new(),
            batch_bytes: 0,
            awaited: VecDeque::new(),
            fired: HashSet::new(),
            tally: Tally::default(),
        }
    }

    /// The counts of all the calls that were given.
    pub fn finish(mut self) -> Tally {
        self.hand_over(0);
        self.tally.sort();
        self.tally
    }

    fn add(&mut self, past: Past, bytes: usize) {
        self.batch.push(past);
        self.batch_bytes += bytes;
        if self.batch_bytes >= BATCH_BYTES {
            self.hand_over(self.judges.len() * BATCHES_PER_JUDGE);
        }
    }

    /// Gives the batch to the next judge, and counts results until at most `backlog` are awaited.
    #[expect(
        clippy::expect_used,
        reason = "a judge stops only by a panic, and counts without its calls would mislead"
    )]
    fn hand_over(&mut self, backlog: usize) {
        let (back, result) = mpsc::channel();
        self.judges[0].send((std::mem::take(&mut self.batch), back)).expect("the judge is at work");
        self.judges.rotate_left(1);
        self.batch_bytes = 0;
        self.awaited.push_back(result);
        while self.awaited.len() > backlog
            && let Some(result) = self.awaited.pop_front()
        {
            for (past, mut outcome) in result.recv().expect("the judge answers") {
                outcome.hits.retain(|hit| self.fires(&past.event.session, hit));
                outcome.rewritten.take_if(|_| {
                    outcome.hits.iter().all(|hit| hit.rule.action.kind() != ActionKind::Rewrite)
                });
                self.tally.add(&past, &outcome);
            }
        }
    }

    /// Whether `once` lets `hit` fire. Turns are not told apart, so a rule that fires once in each always does.
    fn fires(&mut self, session: &str, hit: &MatchedRule) -> bool {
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
