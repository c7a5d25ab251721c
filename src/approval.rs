//! Refusals that a person can answer, and the approvals that `rulehook allow` gives.
//!
//! The audit log masks and shortens a call, so the log can't show whether a later call is the same one. Each session
//! therefore keeps a digest of what it refused.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::event::{Event, Operation};
use crate::session;
use crate::store::{self, Locked, dirs};
use crate::text::hex;

/// An approval that nobody used should not let a call through on another day.
const ONCE_TIMEOUT: Duration = Duration::from_hours(12);
const SESSION_TIMEOUT: Duration = Duration::from_hours(30 * 24);

/// One refused call, prompt or stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// The id of the refusal's record in the audit log.
    pub record: String,
    pub session: String,
    /// The [`digest`] of the event.
    pub digest: String,
    /// The rules that refused the event.
    pub rules: BTreeSet<String>,
    /// A key for each piece of work that the call would have destroyed.
    pub at_stake: BTreeSet<String>,
    /// The call was denied before its losses were worked out. They are filled in when its approval is first used.
    #[serde(default)]
    pub has_skipped_losses: bool,
    /// rulehook itself refused the call, because it could not check the call or could not make a checkpoint.
    pub is_unchecked: bool,
    /// A rule of the managed layer refused the event, so the user can't approve it.
    pub is_managed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    Once,
    Session,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Approval {
    refusal: Refusal,
    extent: Extent,
    expires: SystemTime,
}

/// A hash of what `event` asks for. The model's description of a command is not included.
pub fn digest(event: &Event) -> String {
    let subject = match event.calls.first() {
        _ if event.name.is_stop() => json!([event.name.to_string(), event.session]),
        Some(call) => match &call.operations[..] {
            [Operation::Shell { text, cwd, .. }] => json!([event.cwd, cwd, text.trim()]),
            _ => json!([event.cwd, call.name, event.input(0)]),
        },
        None => json!([event.cwd, event.prompt]),
    };
    hex(&Sha256::digest(subject.to_string()))
}

impl Refusal {
    pub fn save(&self) -> io::Result<()> {
        store::append_line(&session::refusals_file(&self.session).ok_or_else(dirs::no_state)?, self)
    }

    /// The refusal that has the audit record `record`, unless its session has expired.
    pub fn find(session: &str, record: &str) -> io::Result<Option<Self>> {
        let lines = match fs::read_to_string(session::refusals_file(session).ok_or_else(dirs::no_state)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lines => lines?,
        };
        let mut refusals = lines.lines().rev().filter_map(|line| serde_json::from_str::<Self>(line).ok());
        Ok(refusals.find(|refusal| refusal.record == record))
    }

    /// Approves this refusal. A second approval replaces the first.
    pub fn approve(self, extent: Extent) -> io::Result<()> {
        let now = SystemTime::now();
        let mut approvals = Locked::<Vec<Approval>>::open(&approvals_file()?)?;
        approvals.retain(|old| old.expires > now && old.refusal.record != self.record);
        let expires = now + if extent == Extent::Once { ONCE_TIMEOUT } else { SESSION_TIMEOUT };
        approvals.push(Approval { refusal: self, extent, expires });
        approvals.save()
    }
}

impl Approval {
    /// A one-time approval applies in any session, since restarting a headless run starts a new session.
    fn applies_to(&self, event: &Event) -> bool {
        self.expires > SystemTime::now()
            && (self.extent == Extent::Once || self.refusal.session == event.session)
            && self.refusal.digest == digest(event)
    }
}

/// Whether the user has approved an earlier refusal with the same digest as `event`. This takes no lock.
pub fn is_waiting(event: &Event) -> bool {
    let approvals: Vec<Approval> = approvals_file().map(|file| store::peek(&file)).unwrap_or_default();
    approvals.iter().any(|approval| approval.applies_to(event))
}

/// Finds an approved refusal that matches `event` and that `is_enough` accepts. A one-time approval is used up. If a
/// refusal's losses were skipped, `settle` fills them in first.
pub fn claim(
    event: &Event,
    settle: impl Fn(&mut Refusal),
    is_enough: impl Fn(&Refusal) -> bool,
) -> io::Result<Option<Refusal>> {
    // The lock ensures that two parallel calls can't both use the same one-time approval.
    let mut approvals = Locked::<Vec<Approval>>::open(&approvals_file()?)?;
    let mut claimed = None;
    approvals.retain_mut(|approval| {
        if claimed.is_some() || !approval.applies_to(event) {
            return true;
        }
        if std::mem::take(&mut approval.refusal.has_skipped_losses) {
            settle(&mut approval.refusal);
        }
        claimed = is_enough(&approval.refusal).then(|| approval.refusal.clone());
        claimed.is_none() || approval.extent == Extent::Session
    });
    approvals.save()?;
    Ok(claimed)
}

fn approvals_file() -> io::Result<PathBuf> {
    Ok(dirs::state().ok_or_else(dirs::no_state)?.join("approvals.json"))
}
