//! Finds the record to explain. The search runs from the end of the log, and parses only likely lines.

use std::collections::HashMap;
use std::io;

use crate::action_result::ActionResult;
use crate::audit::{GATE_MARKER, Log, LoggedHit, OpenStarts, Record};
use crate::event::{EventName, Verdict};

const VERDICT_MARKER: &str = r#""verdict":""#;

/// The last event that was refused, put to the user, or let through with a gate unmet. Events in `project` are
/// preferred to those elsewhere.
///
/// A refused stop is chosen only as a last resort if the same agent has since stopped with every check passing.
pub fn last_block(log: &Log, project: &str) -> io::Result<Option<Record>> {
    let starts = OpenStarts::read(log)?;
    let is_unmet =
        |hit: &LoggedHit| hit.action == "gate" && hit.result.as_ref().is_some_and(ActionResult::is_unmet);
    let is_block = |record: &Record| {
        record.verdict >= Some(Verdict::Ask)
            || (record.hits.iter().any(is_unmet) && !starts.is_superseded(record))
    };
    let last_of = |is_wanted: &dyn Fn(&Record) -> bool| -> io::Result<Option<Record>> {
        let found =
            [last(log, GATE_MARKER, project, is_wanted)?, last(log, VERDICT_MARKER, project, is_wanted)?];
        Ok(found.into_iter().flatten().max_by_key(|record| (record.is_in(project), record.time)))
    };
    let latest = last_of(&is_block)?;
    let Some(stop) = latest.as_ref().filter(|record| is_stop(record)) else { return Ok(latest) };
    let clean = stopped_cleanly(log)?;
    let is_resolved = |record: &Record| is_stop(record) && clean.get(&agent_key(record)) == Some(&true);
    let other = last_of(&|record| is_block(record) && !is_resolved(record))?;
    Ok(other.filter(|other| other.is_in(project) || !stop.is_in(project)).or(latest))
}

/// The last event in `project` that was refused or put to the user.
pub fn last_refusal(log: &Log, project: &str) -> io::Result<Option<Record>> {
    let found = last(log, VERDICT_MARKER, project, |record| record.verdict >= Some(Verdict::Ask))?;
    Ok(found.filter(|record| project.is_empty() || record.is_in(project)))
}

/// An agent that can stop: its session, and its type if it is a subagent.
type AgentKey = (String, Option<String>);

fn agent_key(record: &Record) -> AgentKey {
    (record.session.clone(), record.agent.clone())
}

fn is_stop(record: &Record) -> bool {
    !record.background && record.event.parse().is_ok_and(EventName::is_stop)
}

/// For each agent, whether its last stop passed every check.
fn stopped_cleanly(log: &Log) -> io::Result<HashMap<AgentKey, bool>> {
    let mut clean = HashMap::new();
    for record in log.newest_first()?.containing(r#"Stop""#).records() {
        let record = record?;
        if is_stop(&record) {
            let is_clean = record.verdict.is_none() && !record.hits.iter().any(LoggedHit::is_failed_gate);
            clean.entry(agent_key(&record)).or_insert(is_clean);
        }
    }
    Ok(clean)
}

/// The record whose id starts with `id`, or the last match of the rule of that name.
pub fn named(log: &Log, project: &str, id: &str) -> io::Result<Option<Record>> {
    // Treat a short argument such as `add` as a rule's id first, although it is also valid as the start of a record's
    // id.
    let may_be_rule = id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let matched = if may_be_rule { last_match(log, project, id)? } else { None };
    matched.map_or_else(|| log.find(id), |record| Ok(Some(record)))
}

/// The last event that `rule` matched. Events in `project` are preferred to those elsewhere.
fn last_match(log: &Log, project: &str, rule: &str) -> io::Result<Option<Record>> {
    let marker = format!(r#""rule":{}"#, serde_json::Value::from(rule));
    last(log, &marker, project, |record| {
        record.hits.iter().chain(&record.observed).any(|hit| hit.rule == rule)
    })
}

fn last(
    log: &Log,
    marker: &str,
    project: &str,
    is_wanted: impl Fn(&Record) -> bool,
) -> io::Result<Option<Record>> {
    let first = |directory: &str, test: &dyn Fn(&Record) -> bool| {
        let lines = log.newest_first()?.containing(marker).mentioning(directory);
        lines
            .records()
            .find(|record| record.as_ref().map_or(true, |record| is_wanted(record) && test(record)))
            .transpose()
    };
    match first(project, &|record| record.is_in(project))? {
        None => first("", &|_| true),
        here => Ok(here),
    }
}
