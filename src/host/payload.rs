//! Parses the bytes on standard input into a payload's fields, and salvages what it can of a broken payload.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The largest payload that is judged, in bytes. Reading one byte more shows that a payload is too large.
pub const PAYLOAD_LIMIT: usize = 32 << 20;

/// A JSON object.
pub type Fields = Map<String, Value>;

/// The fields of a payload, and what was wrong with it if they are not all there.
pub fn parse(bytes: &[u8]) -> (Fields, Option<String>) {
    let too_large = bytes.len() > PAYLOAD_LIMIT;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(PAYLOAD_LIMIT)]);
    let text = text.trim_start_matches('\u{feff}');
    if too_large {
        return (salvage(text), Some(format!("it is larger than the limit of {} MiB", PAYLOAD_LIMIT >> 20)));
    }
    if let Ok(fields) = serde_json::from_str(text) {
        return (fields, None);
    }
    let text = without_lone_surrogates(text);
    match serde_json::from_str(&text) {
        Ok(fields) => (fields, None),
        Err(_) if text.trim().is_empty() => (Fields::new(), Some("it is empty".to_owned())),
        Err(error) => (salvage(&text), Some(format!("it can't be read as a JSON object ({error})"))),
    }
}

/// Replaces each lone surrogate with U+FFFD. JavaScript hosts can send one, and replace it likewise when they use it.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        let (plain, escape) = rest.split_at(start);
        let (kept, length) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (&escape[..12], 12),
            (Some(0xd800..=0xdfff), _) => ("\u{fffd}", 6),
            _ if escape.starts_with(r"\\") => (r"\\", 2),
            _ => (r"\", 1),
        };
        repaired.extend([plain, kept]);
        rest = &escape[length..];
    }
    repaired + rest
}

/// Reads the top-level fields of broken JSON, up to the damage. That is usually enough to identify the host. A field
/// that can't be read is null.
fn salvage(json: &str) -> Fields {
    struct Collector<'a>(&'a mut Fields);

    impl<'de> Visitor<'de> for Collector<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                let slot = self.0.entry(key).or_insert(Value::Null);
                // A raw value is skipped without recursion, however deep it is.
                *slot = serde_json::from_str(map.next_value::<&RawValue>()?.get()).unwrap_or_default();
            }
            Ok(())
        }
    }

    let mut fields = Fields::new();
    // Ignore the error, since the caller has already seen it.
    let _ = serde_json::Deserializer::from_str(json).deserialize_map(Collector(&mut fields));
    fields
}

/// Shorthands for reading and reshaping JSON objects.
pub trait FieldsExt {
    /// The text under `key`, unless it is empty.
    fn text(&self, key: &str) -> Option<&str>;
    /// Sets `key`.
    fn set(&mut self, key: &str, value: impl Into<Value>);
    /// Sets `key` if there is a value. Hosts reject a null.
    fn set_some(&mut self, key: &str, value: Option<impl Into<Value>>);
    /// For each pair of names, copies the field with the first name, if present, to the second name.
    fn alias(&mut self, names: &[(&str, &str)]);
}

impl FieldsExt for Fields {
    fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.insert(key.to_owned(), value.into());
    }

    fn set_some(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    fn alias(&mut self, names: &[(&str, &str)]) {
        for (from, to) in names {
            self.set_some(to, self.get(*from).cloned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_encodings_are_read_without_a_fault() {
        for (bytes, expected) in [
            (&b"\xef\xbb\xbf{\"a\": \"x\"}\r\n"[..], "x"),
            (b"{\"a\": \"x\xffy\"}", "x\u{fffd}y"),
            (br#"{"a": "\ud83d x \ude00"}"#, "\u{fffd} x \u{fffd}"),
            (br#"{"a": "\ud83d\ud83d\ude00"}"#, "\u{fffd}\u{1f600}"),
            (br#"{"a": "\\ud83d\ud83d\n"}"#, "\\ud83d\u{fffd}\n"),
        ] {
            let (fields, fault) = parse(bytes);
            assert_eq!((fields.text("a"), fault), (Some(expected), None));
        }
    }

    #[test]
    fn the_fields_around_a_deeply_nested_one_are_kept() {
        let deep = format!(r#"{{"a": "x", "b": {}{}, "c": "y"}}"#, "[".repeat(20_000), "]".repeat(20_000));
        let (fields, fault) = parse(deep.as_bytes());
        assert_eq!(Value::Object(fields), serde_json::json!({"a": "x", "b": null, "c": "y"}));
        assert!(fault.unwrap().contains("recursion limit"));
    }
}
