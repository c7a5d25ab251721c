//! Times and bars, as reports show them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A length of time, in the unit that suits it.
pub fn duration(micros: u64) -> String {
    let (millis, seconds) = (micros as f64 / 1e3, micros / 1_000_000);
    match micros {
        ..10_000 => format!("{millis:.2} ms"),
        10_000..1_000_000 => format!("{millis:.0} ms"),
        1_000_000..60_000_000 => format!("{:.1} s", millis / 1e3),
        60_000_000..3_600_000_000 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// A record's time, on the local clock.
pub fn local_time(millis: i64) -> String {
    let time = Timestamp::from_millisecond(millis).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime("%b %d %H:%M:%S").to_string()
}

/// A bar for `part`, where `whole` fills `width` cells. Any value above zero is visible.
pub fn bar(part: u64, whole: u64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (part.min(whole) as f64 / whole.max(1) as f64 * (width * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_takes_the_unit_that_suits_it() {
        let shown = [420, 12_300, 2_500_000, 61_000_000, 3_720_000_000].map(duration);
        assert_eq!(shown, ["0.42 ms", "12 ms", "2.5 s", "1m 01s", "1h 02m"]);
    }

    #[test]
    fn a_bar_is_in_proportion() {
        assert_eq!([0, 1, 550, 1000].map(|part| bar(part, 1000, 4)), ["", "▏", "██▎", "████"]);
        assert_eq!(bar(0, 0, 4), "");
    }
}
