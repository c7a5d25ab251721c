//! Delays the answers to one kind of event for a limited time. `doctor --probe` uses this to see whether a host waits.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use serde::{Deserialize, Serialize};

use crate::event::EventName;
use crate::store;

/// The first words of the notice for a delayed event, in the answer and in the log.
pub const NOTICE: &str = "delayed by `rulehook doctor --probe`";

#[derive(Serialize, Deserialize)]
struct Probe {
    event: EventName,
    delay: Duration,
    until: SystemTime,
}

/// Delays every `event` by `delay`, for the next `lifetime`.
pub fn arm(event: EventName, delay: Duration, lifetime: Duration) -> io::Result<()> {
    let path = path().ok_or_else(store::dirs::no_state)?;
    store::write_atomically(
        &path,
        &serde_json::to_vec(&Probe { event, delay, until: SystemTime::now() + lifetime })?,
    )
}

/// Ends the probe early.
pub fn disarm() {
    // A probe that can't be removed still expires.
    let _ = path().map(fs::remove_file);
}

/// Sleeps if a probe is set for `event`, and returns a notice about the delay.
pub(super) fn delay(event: EventName) -> Option<String> {
    let probe: Probe = serde_json::from_slice(&fs::read(path()?).ok()?).ok()?;
    if SystemTime::now() > probe.until {
        disarm();
        return None;
    }
    if probe.event != event {
        return None;
    }
    thread::sleep(probe.delay);
    Some(format!("{NOTICE} for {} ms.", probe.delay.as_millis()))
}

fn path() -> Option<PathBuf> {
    Some(store::dirs::state()?.join("probe.json"))
}
