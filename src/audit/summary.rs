//! The fields of a record that are counted or filtered on, read without copying the rest.

use std::borrow::Cow;

use serde::Deserialize;

use crate::action_result::Status;
use crate::event::Verdict;

/// The fields of a [`Record`](super::Record) that filters and counts need.
#[derive(Debug, Deserialize)]
pub struct Summary<'a> {
    pub time: i64,
    pub micros: u64,
    #[serde(borrow)]
    pub host: Cow<'a, str>,
    #[serde(borrow)]
    pub event: Cow<'a, str>,
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    #[serde(borrow)]
    pub cwd: Cow<'a, str>,
    #[serde(borrow, default)]
    pub project: Cow<'a, str>,
    #[serde(default)]
    pub background: bool,
    #[serde(default)]
    pub may_write: bool,
    pub verdict: Option<Verdict>,
    #[serde(borrow, default)]
    pub hits: Vec<HitSummary<'a>>,
    #[serde(borrow, default)]
    pub observed: Vec<HitSummary<'a>>,
}

/// The fields of a [`LoggedHit`](super::LoggedHit) that filters and counts need.
#[derive(Debug, Deserialize)]
pub struct HitSummary<'a> {
    #[serde(borrow)]
    pub rule: Cow<'a, str>,
    #[serde(borrow)]
    pub action: Cow<'a, str>,
    #[serde(default)]
    pub micros: u64,
    #[serde(default)]
    result: Option<ResultSummary>,
}

#[derive(Debug, Deserialize)]
struct ResultSummary {
    #[serde(default)]
    outcome: Status,
}

impl Summary<'_> {
    /// Whether the record only marks the start of a gate.
    pub fn is_gate_start(&self) -> bool {
        let has_started =
            |hit: &HitSummary<'_>| hit.result.as_ref().is_some_and(|it| it.outcome == Status::Started);
        self.hits.iter().any(|hit| hit.action == "gate" && has_started(hit))
    }
}
