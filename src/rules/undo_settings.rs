//! The `[undo]` table.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duration::MAX_DURATION;
use super::{Layer, Scope};

const SIZE_UNITS: &[(&str, u64)] = &[
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("tb", 1_000_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("tib", 1 << 40),
    ("b", 1),
];

/// The checkpoints that `rulehook undo` restores.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UndoTable {
    /// Whether checkpoints are made. Default true.
    enabled: Option<bool>,
    /// How long they are kept. Default "14d".
    #[schemars(with = "Option<String>")]
    keep: Option<Age>,
    /// How much disk space checkpoints may take on the whole machine. Default "2GB".
    #[schemars(with = "Option<String>")]
    max_size: Option<Size>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Age(Duration);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Size(u64);

/// The settings in force.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UndoSettings {
    pub enabled: bool,
    pub keep: Duration,
    pub max_size: u64,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { enabled: true, keep: Duration::from_hours(14 * 24), max_size: 2_000_000_000 }
    }
}

impl UndoSettings {
    /// Merges the layers' `[undo]` tables, with inner keys replacing outer ones. Untrusted projects are ignored. If a
    /// managed layer has the table, all others are ignored.
    pub fn of(layers: &[Layer], is_trusted: impl Fn(&Layer) -> bool) -> Self {
        let mut table = UndoTable::default();
        let mut is_managed = false;
        for layer in layers.iter().filter(|layer| layer.settings().undo != UndoTable::default()) {
            is_managed |= layer.scope == Scope::Managed;
            let counts = match layer.scope {
                Scope::Managed => true,
                Scope::User => !is_managed,
                Scope::Project => !is_managed && is_trusted(layer),
            };
            if counts {
                table.extend(&layer.settings().undo);
            }
        }
        let default = Self::default();
        Self {
            enabled: !layers.is_empty() && table.enabled.unwrap_or(default.enabled),
            keep: table.keep.map_or(default.keep, |age| age.0),
            max_size: table.max_size.map_or(default.max_size, |size| size.0),
        }
    }
}

impl UndoTable {
    pub fn extend(&mut self, later: &Self) {
        self.enabled = later.enabled.or(self.enabled);
        self.keep = later.keep.or(self.keep);
        self.max_size = later.max_size.or(self.max_size);
    }
}

impl TryFrom<String> for Age {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let signed = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
        let age = signed.and_then(Duration::try_from).ok().filter(|age| age.as_secs() > 0);
        age.map(|age| Self(age.min(MAX_DURATION))).ok_or(r#"expected a time such as "14d" or "12h""#)
    }
}

impl From<Age> for String {
    fn from(age: Age) -> Self {
        format!("{}s", age.0.as_secs())
    }
}

impl TryFrom<String> for Size {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_ascii_lowercase();
        let bytes = SIZE_UNITS.iter().find_map(|(unit, bytes)| {
            Some((text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * *bytes as f64) as u64)
        });
        bytes.filter(|bytes| *bytes > 0).map(Self).ok_or(r#"expected a size such as "2GB" or "500MB""#)
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        format!("{}B", size.0)
    }
}
