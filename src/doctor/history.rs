//! What the audit log says of the hosts: when their events last fired, and whether they wait for the hook.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::audit::{Log, Record};
use crate::hook::probe;
use crate::host::Host;
use crate::host_config::CheckResult;
use crate::paths;

/// How many of a project's records are looked at.
const MAX_RECORDS: usize = 5_000;

/// The latest records from one project, newest first.
pub struct History {
    records: Vec<Record>,
    /// The current time, in milliseconds since 1970.
    now: i64,
}

impl History {
    /// Reads the project's records. An unreadable log counts as empty, since `doctor` checks the state separately.
    pub fn of(project: &Path) -> Self {
        let project = paths::from_native(project);
        let lines = Log::open().and_then(|log| log.newest_first()).ok();
        let all = lines.into_iter().flat_map(|lines| lines.records().map_while(Result::ok));
        let own = all.filter(|record| {
            !record.background && !record.is_gate_start() && paths::below(&record.cwd, &project).is_some()
        });
        let mut records: Vec<Record> = own.take(MAX_RECORDS).collect();
        // Sort by time. A record is dated when its hook starts but written when it ends, so the file is not in order.
        records.sort_by_key(|record| std::cmp::Reverse(record.time));
        Self { records, now: Record::new().time }
    }

    pub fn last_fired(&self, host: &Host) -> CheckResult {
        let mut latest: Vec<&Record> = Vec::new();
        for record in self.records.iter().filter(|record| record.host == host.name) {
            if latest.iter().all(|known| known.event != record.event) {
                latest.push(record);
            }
        }
        if latest.is_empty() {
            let fix = format!("Start {} here, give it a small task, and look again.", host.title);
            return CheckResult::warning("it has not called the hook in this project yet", fix);
        }
        let lines =
            latest.iter().map(|record| format!("\n{:20}{}", record.event, ago(self.now - record.time)));
        CheckResult::ok(format!("last fired:{}", lines.collect::<String>()))
    }

    /// For each host and event that was probed, whether the host's next step came only after the delay.
    pub fn probe_results(&self, delay: Duration) -> Vec<CheckResult> {
        let mut shortest: BTreeMap<(&str, &str), i64> = BTreeMap::new();
        let is_delayed =
            |record: &&Record| record.notices.iter().any(|notice| notice.contains(probe::NOTICE));
        for delayed in self.records.iter().filter(is_delayed) {
            if let Some(next) = self.records.iter().rfind(|record| follows(record, delayed)) {
                let gap = shortest.entry((&delayed.host, &delayed.event)).or_insert(i64::MAX);
                *gap = (next.time - delayed.time).min(*gap);
            }
        }
        let findings = shortest.into_iter().map(|((host, event), gap)| {
            let evidence = format!("its next event came {gap} ms after the start of a {} ms delay", delay.as_millis());
            match i128::from(gap) >= delay.as_millis().cast_signed() {
                true => CheckResult::ok(format!("{host} waited for {event}: {evidence}")),
                false => CheckResult::warning(
                    format!("{host} did not wait for {event}: {evidence}"),
                    "Rules on this event can record, but not steer. If its entry is `async`, run `rulehook sync`.",
                ),
            }
        });
        findings.collect()
    }
}

/// Whether `record` is a later step by the same agent than `earlier`, and not part of a parallel call.
fn follows(record: &Record, earlier: &Record) -> bool {
    let same_call = record.calls.iter().any(|call| earlier.calls.iter().any(|other| call.id == other.id));
    (&record.session, &record.agent) == (&earlier.session, &earlier.agent)
        && record.time >= earlier.time
        && record.event != earlier.event
        && (same_call
            || record.calls.is_empty()
            || earlier.calls.is_empty()
            || earlier.event.starts_with("Post"))
}

fn ago(milliseconds: i64) -> String {
    let seconds = milliseconds.max(0) / 1000;
    let units = [(86_400, "d"), (3_600, "h"), (60, "min")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "s"));
    format!("{} {unit} ago", seconds / length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::LoggedCall;
    use crate::host_config::Severity;

    fn record(time: i64, event: &str, call: &str) -> Record {
        Record {
            time,
            event: event.into(),
            calls: vec![LoggedCall { id: Some(call.into()), ..LoggedCall::default() }],
            notices: Vec::from_iter((event == "PreToolUse").then(|| probe::NOTICE.to_owned())),
            ..Record::default()
        }
    }

    #[test]
    fn only_the_same_calls_next_event_tells_whether_the_host_waited() {
        for (ended, expected) in [(3_100, Severity::Ok), (1_200, Severity::Warning)] {
            let records = vec![
                record(ended, "PostToolUse", "b"),
                record(1_100, "PostToolUse", "a"),
                record(1_000, "PreToolUse", "b"),
            ];
            let findings = History { records, now: 0 }.probe_results(Duration::from_secs(2));
            assert_eq!(findings.iter().map(|finding| finding.severity).collect::<Vec<_>>(), [expected]);
        }
    }
}
