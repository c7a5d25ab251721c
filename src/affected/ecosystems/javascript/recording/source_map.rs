//! Maps offsets in a compiled module back to the source file, by the module's inline source map.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

const MARKER: &str = "sourceMappingURL=data:application/json";

/// Two byte offsets at which the same code starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mapping {
    pub compiled: u32,
    pub source: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Json {
    sources: Vec<Option<String>>,
    #[serde(default)]
    sources_content: Vec<Option<String>>,
    mappings: String,
}

/// Gives `None` unless the map is known to lead to `source`.
pub fn read(compiled: &str, source: &str) -> Option<Vec<Mapping>> {
    let text = source.trim_start_matches('\u{feff}');
    let mut mappings = match compiled.find(text) {
        // The source was compiled as it is, inside a wrapper.
        Some(start) => {
            let tokens = text.match_indices(|it: char| !it.is_alphanumeric()).map(|(at, it)| at + it.len());
            tokens.map(|at| Mapping { compiled: (start + at) as u32, source: at as u32 }).collect()
        }
        None => inline(compiled, text)?,
    };
    for mapping in &mut mappings {
        mapping.source += (source.len() - text.len()) as u32;
    }
    Some(mappings)
}

fn inline(compiled: &str, source: &str) -> Option<Vec<Mapping>> {
    let (code, comment) = compiled.rsplit_once(MARKER)?;
    let encoded = comment.split_once("base64,")?.1.lines().next()?.trim();
    let json: Json = serde_json::from_slice(&STANDARD.decode(encoded).ok()?).ok()?;
    let content = json.sources_content.first()?.as_deref()?;
    if json.sources.len() != 1 || content.trim_start_matches('\u{feff}') != source {
        return None;
    }
    decode(&json.mappings, code, source)
}

/// How many bytes at the start of `line` are the wrapper that Jest or Vitest put around the mapped code.
fn wrapper_length(line: &str) -> usize {
    let end = [("({\"Object.<anonymous>\":function(", "){"), ("'use strict';async (", ")=>{{")]
        .iter()
        .filter(|(start, _)| line.starts_with(start))
        .find_map(|(_, end)| Some(line.find(end)? + end.len()));
    end.unwrap_or(0)
}

fn decode(encoded: &str, compiled: &str, source: &str) -> Option<Vec<Mapping>> {
    // Tools disagree on whether these end a line.
    if source.contains(['\u{2028}', '\u{2029}']) || source.replace("\r\n", "").contains('\r') {
        return None;
    }
    let source_lines: Vec<Line> = lines(source, 0).collect();
    let mut mappings = Vec::new();
    let (mut source_line, mut source_column) = (0, 0);
    let wrapper = wrapper_length(compiled.lines().next()?);
    for (segments, line) in encoded.split(';').zip(lines(&compiled[wrapper..], wrapper)) {
        let mut column = 0;
        for segment in segments.split(',').filter(|it| !it.is_empty()) {
            let fields = decode_vlq(segment)?;
            column += fields.first()?;
            let [_, _, line_step, column_step, ..] = fields[..] else { continue };
            source_line += line_step;
            source_column += column_step;
            // Istanbul maps its own helper to a line that a short file does not have.
            let Some(original) = source_lines.get(usize::try_from(source_line).ok()?) else { continue };
            mappings
                .push(Mapping { compiled: line.offset(column)?, source: original.offset(source_column)? });
        }
    }
    Some(mappings)
}

struct Line {
    start: usize,
    length: usize,
    /// The byte at which each UTF-16 unit starts, unless the line is ASCII.
    units: Vec<usize>,
}

impl Line {
    /// The byte offset of `column`, which counts UTF-16 units.
    fn offset(&self, column: i64) -> Option<u32> {
        let column = usize::try_from(column).ok()?;
        let byte =
            if self.units.is_empty() { column } else { *self.units.get(column).unwrap_or(&self.length) };
        u32::try_from(self.start + byte.min(self.length)).ok()
    }
}

/// The lines of `text`, which lies at the offset `start`.
fn lines(text: &str, mut start: usize) -> impl Iterator<Item = Line> {
    text.split('\n').map(move |text| {
        let characters = (!text.is_ascii()).then(|| text.char_indices()).into_iter().flatten();
        let units = characters.flat_map(|(at, it)| std::iter::repeat_n(at, it.len_utf16())).collect();
        let line = Line { start, length: text.len(), units };
        start += text.len() + 1;
        line
    })
}

fn decode_vlq(segment: &str) -> Option<Vec<i64>> {
    let digits = base64::alphabet::STANDARD;
    let mut fields = Vec::with_capacity(5);
    let (mut value, mut shift) = (0_i64, 0);
    for byte in segment.bytes() {
        let digit = memchr::memchr(byte, digits.as_str().as_bytes())? as i64;
        value |= (digit & 31).checked_shl(shift)?;
        shift += 5;
        if digit & 32 == 0 {
            fields.push(if value & 1 == 0 { value >> 1 } else { -(value >> 1) });
            (value, shift) = (0, 0);
        }
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compiled(code: &str, content: &str, mappings: &str) -> String {
        let map = serde_json::json!({"sources": ["a.ts"], "sourcesContent": [content], "mappings": mappings});
        format!("{code}\n//# {MARKER};base64,{}\n}}}}", STANDARD.encode(map.to_string()))
    }

    #[test]
    fn offsets_pass_the_wrapper_and_count_utf16() {
        let source = "'😀'; f<T>()\r\ng()";
        let text = compiled("'use strict';async (a)=>{{'😀'; f()\ng()", source, "AAAA,MAAM;AACN");
        let at = |word| Mapping {
            compiled: text.find(word).unwrap() as u32,
            source: source.find(word).unwrap() as u32,
        };
        assert_eq!(read(&text, source).unwrap(), ["'😀", "f", "g"].map(at));
    }

    #[test]
    fn a_map_of_other_text_is_refused() {
        assert!(read(&compiled("f()", "\nf<T>()", "AACA"), "f<T>()").is_none());
        assert!(read("f()", "f<T>()").is_none());
    }
}
