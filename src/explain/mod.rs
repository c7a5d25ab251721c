//! Says why an event got its answer: the facts that `rulehook explain` shows.
//!
//! Every claim comes from the engine. Which item of a list matched, whether an unused pack would have,
//! whether an exception works: each is found by evaluating the event again with the rules changed.

mod derived;
mod exception;
mod excerpt;
mod lookalike;
mod lookup;
mod silence;

use serde::Serialize;

pub use self::derived::{ExplainedCall, ExplainedCommand, ExplainedPath};
pub use self::exception::Addition;
pub use self::excerpt::Excerpt;
pub use self::lookup::{last_block, last_refusal, named};
pub use self::silence::{NearMiss, every_pack};
use crate::audit::{self, Record};
use crate::config::trust::Trust;
use crate::config::{self, LayerPaths};
use crate::decision::EvaluatedEvent;
use crate::engine::{self, Evaluation};
use crate::event::{Event, Verdict};
use crate::rules::{Layer, Origin, Rule, Scope};
use crate::session::Session;
use crate::system::SystemFacts;
use crate::{mask, placeholders};

/// How many hits are explained in full. A wide delete can match a dozen rules.
pub const MAIN_HITS: usize = 2;

/// Everything that `rulehook explain` shows about one event.
#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// The verdict, or `None` for no opinion. In a dry run, gates and scripts have no part in the verdict.
    pub verdict: Option<Verdict>,
    /// What the agent is told.
    pub reason: Option<String>,
    /// The audit record's id; none for a dry run.
    pub id: Option<String>,
    /// When the event happened, in milliseconds since 1970.
    pub time: Option<i64>,
    pub host: String,
    pub event: String,
    pub cwd: String,
    /// The tool calls, with the commands and paths that rulehook found in each.
    pub calls: Vec<ExplainedCall>,
    pub prompt: Option<String>,
    /// The shell text that runs in place of the call's own.
    pub rewritten: Option<String>,
    /// The rules that matched, the strictest first.
    pub hits: Vec<ExplainedHit>,
    /// The rules that nearly matched, the closest first.
    pub near_misses: Vec<NearMiss>,
    /// Anything else that affects the answer, such as rules that are broken, disabled or not trusted.
    pub notes: Vec<String>,
    /// What to add to the rules to let the call through. Empty if nothing narrow would.
    pub exception: Vec<Addition>,
}

/// A rule that matched.
#[derive(Debug, Serialize)]
pub struct ExplainedHit {
    /// The match as the audit log records it.
    #[serde(flatten)]
    pub logged: audit::LoggedHit,
    /// The rule's TOML table, then the tables that override it. Only the first `MAIN_HITS` rules get marks.
    pub excerpts: Vec<Excerpt>,
    /// The file in which `disable` would drop the rule, if it is still in force.
    pub disable_in: Option<String>,
    #[serde(skip)]
    anchor: Option<String>,
}

/// An event, evaluated against today's rules.
struct Analysis<'a> {
    event: &'a Event,
    layers: Vec<Layer>,
    facts: SystemFacts<'static>,
    evaluation: Evaluation,
}

impl Explanation {
    /// Explains how today's rules treat `event`. No rule's command is run, and no session is touched.
    pub fn of_event(event: &Event) -> Self {
        let analysis = Analysis::open(event);
        let hit = |hit: &engine::MatchedRule| {
            let mut logged = audit::LoggedHit::new(hit);
            let of_call =
                hit.matches.iter().filter(|found| !hit.after_rewrite && found.call == Some(logged.call));
            logged.spans = of_call.flat_map(|found| found.spans.clone()).collect();
            ExplainedHit::new(logged, tables(&hit.rule), Some(&analysis.layers[hit.layer]))
        };
        let hits = analysis.evaluation.hits.iter().map(hit).collect();
        let verdict = analysis.evaluation.verdict();
        let observed =
            analysis.evaluation.observed.iter().map(|hit| observed_note(&audit::LoggedHit::new(hit)));
        Self {
            verdict,
            reason: analysis.reason(),
            rewritten: analysis.evaluation.rewritten.clone().filter(|_| verdict != Some(Verdict::Deny)),
            ..analysis.explain(hits, observed.collect())
        }
    }

    /// What happened at `record`, with the rules as they were then. None if this version does not know the event.
    pub fn of_record(record: &Record) -> Option<Self> {
        let event = record.to_event()?;
        let analysis = Analysis::open(&event);
        let mut notes = record.notices.clone();
        notes.extend(record.observed.iter().map(observed_note));
        let hits = record.hits.iter().map(|logged| analysis.logged_hit(logged, &mut notes)).collect();
        if record.unattended {
            notes.push("Prompts were bypassed, so the question became a refusal.".into());
        }
        if record.hits.iter().any(|hit| hit.approved) {
            notes.push("The user approved this with `rulehook allow`.".into());
        } else if record.calls.iter().any(|call| call.cut) {
            notes.push("The log keeps no file contents and only the start of a long input.".into());
        } else if record.hits.iter().all(|hit| hit.result.is_none())
            && !event.name.is_stop()
            && analysis.evaluation.verdict() != record.verdict
        {
            let today =
                analysis.evaluation.verdict().map_or("no opinion".into(), |verdict| format!("`{verdict}`"));
            notes.push(format!("Judged again today, this gets {today}."));
        }
        Some(Self {
            verdict: record.verdict,
            reason: record.reason.clone(),
            id: Some(record.id.clone()),
            time: Some(record.time),
            host: record.host.clone(),
            rewritten: record.rewritten.clone(),
            ..analysis.explain(hits, notes)
        })
    }

    /// Whether the event was refused, or put to the user.
    pub fn is_blocked(&self) -> bool {
        self.verdict >= Some(Verdict::Ask)
    }
}

impl ExplainedHit {
    fn new(logged: audit::LoggedHit, tables: Vec<Origin>, layer: Option<&Layer>) -> Self {
        let holder = |layer: &Layer| {
            let own = layer.files.iter().find(|file| file.as_os_str() == logged.file.as_str());
            own.unwrap_or(&layer.files[0]).to_string_lossy().into_owned()
        };
        Self {
            excerpts: tables.into_iter().map(Excerpt::new).collect(),
            disable_in: layer.filter(|layer| layer.scope != Scope::Managed).map(holder),
            anchor: layer.map(|layer| layer.anchor.to_string()),
            logged,
        }
    }
}

impl<'a> Analysis<'a> {
    fn open(event: &'a Event) -> Self {
        let layers = config::load(&LayerPaths::find(&event.cwd, &event.roots));
        let facts = SystemFacts::new(Trust::at_terminal(Some(event.host)), None).cached();
        let evaluation = engine::evaluate(&layers, event, &facts);
        Self { event, layers, facts, evaluation }
    }

    fn explain(&self, mut hits: Vec<ExplainedHit>, mut notes: Vec<String>) -> Explanation {
        hits.sort_by_key(|hit| {
            std::cmp::Reverse((hit.logged.is_failed_gate(), hit.logged.verdict(), !hit.logged.uncertain))
        });
        for hit in hits.iter_mut().take(MAIN_HITS) {
            self.mark(hit);
        }
        let Self { event, layers, facts, evaluation } = self;
        notes.extend(silence::notes(self));
        notes.extend_from_slice(&evaluation.warnings);
        let call = |(index, call)| ExplainedCall::new(event, index, call, evaluation.effects.get(index));
        let is_hit = |miss: &NearMiss| hits.iter().any(|hit| hit.logged.rule == miss.rule);
        Explanation {
            host: event.host.to_owned(),
            event: event.name.to_string(),
            cwd: event.cwd.to_string(),
            calls: event.calls.iter().enumerate().map(call).collect(),
            prompt: event.prompt.clone(),
            near_misses: silence::near_misses(self).into_iter().filter(|miss| !is_hit(miss)).collect(),
            exception: exception::find(layers, event, facts).unwrap_or_default(),
            hits,
            notes,
            ..Explanation::default()
        }
    }

    /// The reason that the hook would give.
    fn reason(&self) -> Option<String> {
        let evaluated =
            EvaluatedEvent { event: self.event, layers: &self.layers, evaluation: &self.evaluation };
        Some(placeholders::decide(evaluated, &self.facts, &Session::default(), &mut Vec::new())?.reason)
    }

    /// Explains a rule match from the log. The rule's current file and line are shown only if its text has not changed
    /// since.
    fn logged_hit(&self, logged: &audit::LoggedHit, notes: &mut Vec<String>) -> ExplainedHit {
        let same_id = self.layers.iter().flat_map(|layer| {
            layer.entries().filter(|entry| entry.id == logged.rule).map(move |entry| (layer, entry.rule()))
        });
        let today = same_id
            .max_by_key(|(layer, rule)| (rule.origin.file == logged.file, layer.scope == Scope::Managed));
        let is_same = |rule: &Rule| logged.source.is_empty() || mask::mask(&rule.source()) == logged.source;
        let tables = match &today {
            Some((_, rule)) if is_same(rule) => tables(rule),
            _ => {
                let fate = if today.is_some() { "has changed since" } else { "is no longer in force" };
                notes.push(format!("`{}` {fate}. It is shown as it was then.", logged.rule));
                vec![Origin { file: logged.file.clone(), line: logged.line, text: logged.source.clone() }]
            }
        };
        ExplainedHit::new(logged.clone(), tables, today.map(|(layer, _)| layer))
    }

    /// Marks the conditions of `hit` that matched.
    fn mark(&self, hit: &mut ExplainedHit) {
        let anchor = hit
            .anchor
            .as_deref()
            .or(self.layers.last().map(|layer| layer.anchor.as_str()))
            .unwrap_or(&self.event.cwd);
        let matches = |rule: &str| {
            let Ok(layer) = Layer::from_text(rule, anchor) else { return false };
            let evaluation = engine::evaluate(&[layer], self.event, &self.facts);
            !(evaluation.hits.is_empty()
                && evaluation.partial_allows.is_empty()
                && evaluation.untrusted.is_empty())
        };
        for excerpt in &mut hit.excerpts {
            excerpt.mark(&matches);
        }
    }
}

fn observed_note(hit: &audit::LoggedHit) -> String {
    format!("`{}` matches, but it only observes, so its `{}` has no effect.", hit.rule, hit.action)
}

fn tables(rule: &Rule) -> Vec<Origin> {
    rule.tables().cloned().collect()
}
