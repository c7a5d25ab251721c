//! Finds the record to explain, from the end of the log, parsing only lines that could be it.

use std::collections::HashMap;
use std::io;

use crate::audit::{GATE_MARKER, Log, LoggedHit, LoggedResult, OpenStarts, Record};
use crate::event::{EventName, Verdict};

const VERDICT_CLUE: &str = r#""verdict":""#;

/// The last event that was refused, put to the user, or let go with a gate unmet: in `project` if there is one,
/// else anywhere.
///
/// A stop that the agent has since made good counts only if there is nothing else.
pub fn last_block(log: &Log, project: &str) -> io::Result<Option<Record>> {
    let starts = OpenStarts::read(log)?;
    let is_unmet =
        |hit: &LoggedHit| hit.action == "gate" && hit.result.as_ref().is_some_and(LoggedResult::is_unmet);
    let is_block = |record: &Record| {
        record.verdict >= Some(Verdict::Ask)
            || (record.hits.iter().any(is_unmet) && !starts.is_superseded(record))
    };
    let last_of = |is_wanted: &dyn Fn(&Record) -> bool| -> io::Result<Option<Record>> {
        let found =
            [last(log, GATE_MARKER, project, is_wanted)?, last(log, VERDICT_CLUE, project, is_wanted)?];
        Ok(found.into_iter().flatten().max_by_key(|record| (record.is_in(project), record.time)))
    };
    let latest = last_of(&is_block)?;
    let Some(stop) = latest.as_ref().filter(|record| is_stop(record)) else { return Ok(latest) };
    let clean = stopped_cleanly(log)?;
    let is_made_good = |record: &Record| is_stop(record) && clean.get(&stopper(record)) == Some(&true);
    let other = last_of(&|record| is_block(record) && !is_made_good(record))?;
    Ok(other.filter(|other| other.is_in(project) || !stop.is_in(project)).or(latest))
}

/// An agent that can stop: its session, and its type if it is a subagent.
type Stopper = (String, Option<String>);

fn stopper(record: &Record) -> Stopper {
    (record.session.clone(), record.agent.clone())
}

fn is_stop(record: &Record) -> bool {
    !record.background && record.event.parse().is_ok_and(EventName::is_stop)
}

/// For each agent, whether nothing was amiss at its last stop.
fn stopped_cleanly(log: &Log) -> io::Result<HashMap<Stopper, bool>> {
    let mut clean = HashMap::new();
    for record in log.newest_first()?.containing(r#"Stop""#).records() {
        let record = record?;
        if is_stop(&record) {
            let is_clean = record.verdict.is_none() && !record.hits.iter().any(LoggedHit::is_failed_gate);
            clean.entry(stopper(&record)).or_insert(is_clean);
        }
    }
    Ok(clean)
}

/// The record whose id starts with `id`, or the last firing of the rule of that name.
pub fn named(log: &Log, project: &str, id: &str) -> io::Result<Option<Record>> {
    // A short name such as `add` is the start of many ids, and more likely meant as a rule's.
    let may_be_rule = id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let firing = if may_be_rule { last_firing(log, project, id)? } else { None };
    firing.map_or_else(|| log.find(id), |record| Ok(Some(record)))
}

/// The last event that `rule` matched: in `project` if there is one, else anywhere.
fn last_firing(log: &Log, project: &str, rule: &str) -> io::Result<Option<Record>> {
    let clue = format!(r#""rule":{}"#, serde_json::Value::from(rule));
    last(log, &clue, project, |record| record.hits.iter().any(|hit| hit.rule == rule))
}

fn last(
    log: &Log,
    clue: &str,
    project: &str,
    is_wanted: impl Fn(&Record) -> bool,
) -> io::Result<Option<Record>> {
    let first = |directory: &str, test: &dyn Fn(&Record) -> bool| {
        let lines = log.newest_first()?.containing(clue).mentioning(directory);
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
