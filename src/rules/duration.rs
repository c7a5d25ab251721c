//! Lengths of time, as rules and command-line options write them.

use std::time::Duration;

/// Longer times are cut to this, since a deadline could otherwise overflow the clock.
pub const MAX_DURATION: Duration = Duration::from_hours(24 * 365);

/// Parses a time such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
    let duration: Duration = text.parse::<jiff::SignedDuration>()?.try_into()?;
    Ok(duration.min(MAX_DURATION))
}
