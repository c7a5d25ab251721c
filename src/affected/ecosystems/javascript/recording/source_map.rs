//! Maps offsets in a compiled module back to the source file, by the module's inline source map.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

const MARKER: &str = "sourceMappingURL=data:application/json";

/// Offsets in compiled text count UTF-16 units, as V8's do.
#[derive(Debug)]
pub enum SourceMap {
    /// The source was compiled as it is, inside a wrapper. This holds the offset of each of its bytes.
    Verbatim(Vec<u32>),
    /// The mappings are sorted by `compiled`, and the comment that held them starts at `code_end`.
    Mappings { mappings: Vec<Mapping>, code_end: u32 },
}

#[derive(Debug, Clone, Copy)]
pub struct Mapping {
    compiled: u32,
    /// In bytes.
    source: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Json {
    sources: Vec<Option<String>>,
    #[serde(default)]
    sources_content: Vec<Option<String>>,
    mappings: String,
}

impl SourceMap {
    /// Gives `None` unless the map is known to lead to `source`.
    pub fn new(compiled: &str, source: &str) -> Option<Self> {
        let source_start = source.len() - source.trim_start_matches('\u{feff}').len();
        let source = &source[source_start..];
        if let Some(start) = compiled.find(source) {
            let mut offset = utf16_length(&compiled[..start]);
            let mut offsets = vec![offset; source_start];
            for character in source.chars() {
                offsets.extend(std::iter::repeat_n(offset, character.len_utf8()));
                offset += character.len_utf16() as u32;
            }
            return Some(Self::Verbatim(offsets));
        }

        let (code, comment) = compiled.rsplit_once(MARKER)?;
        let encoded = comment.split_once("base64,")?.1.lines().next()?.trim();
        let json: Json = serde_json::from_slice(&STANDARD.decode(encoded).ok()?).ok()?;
        let content = json.sources_content.first()?.as_deref()?;
        if json.sources.len() != 1 || content.trim_start_matches('\u{feff}') != source {
            return None;
        }
        let mut mappings = decode(&json.mappings, code, source)?;
        for mapping in &mut mappings {
            mapping.source += source_start as u32;
        }
        (!mappings.is_empty()).then_some(Self::Mappings { mappings, code_end: utf16_length(code) })
    }

    /// Whether a function that ends at `end` is a runner's wrapper around the whole module.
    pub fn is_wrapper(&self, end: u32) -> bool {
        matches!(self, Self::Mappings { code_end, .. } if end > *code_end)
    }

    /// The places in the source that the code in `range` came from.
    pub fn sources_of(&self, range: Range<u32>) -> Vec<u32> {
        match self {
            Self::Verbatim(offsets) => {
                let [start, end] = [range.start, range.end].map(|at| offsets.partition_point(|it| *it < at));
                (start as u32..end as u32).collect()
            }
            Self::Mappings { mappings: all, .. } => {
                let rest = &all[all.partition_point(|it| it.compiled < range.start)..];
                rest.iter().take_while(|it| it.compiled < range.end).map(|it| it.source).collect()
            }
        }
    }
}

fn utf16_length(text: &str) -> u32 {
    text.encode_utf16().count() as u32
}

/// How many units at the start of `line` are the wrapper that Jest or Vitest put around the mapped code.
fn wrapper_length(line: &str) -> u32 {
    let end = [("({\"Object.<anonymous>\":function(", "){"), ("'use strict';async (", ")=>{{")]
        .iter()
        .filter(|(start, _)| line.starts_with(start))
        .find_map(|(_, end)| Some(line.find(end)? + end.len()));
    utf16_length(&line[..end.unwrap_or(0)])
}

fn decode(encoded: &str, compiled: &str, source: &str) -> Option<Vec<Mapping>> {
    // Tools disagree on whether these end a line.
    if source.contains(['\u{2028}', '\u{2029}']) || source.replace("\r\n", "").contains('\r') {
        return None;
    }
    let mut source_lines = Vec::new();
    let mut source_offset = 0;
    for line in source.split('\n') {
        source_lines.push((source_offset, line));
        source_offset += line.len() + 1;
    }

    let mut mappings = Vec::new();
    let (mut line_start, mut source_line, mut source_column) = (0, 0, 0);
    for (segments, line) in encoded.split(';').zip(compiled.split('\n')) {
        let mut column = i64::from(if line_start == 0 { wrapper_length(line) } else { 0 });
        for segment in segments.split(',').filter(|it| !it.is_empty()) {
            let fields = decode_vlq(segment)?;
            column += fields.first()?;
            let [_, _, line_step, column_step, ..] = fields[..] else { continue };
            source_line += line_step;
            source_column += column_step;
            // Istanbul maps its own helper to a line that a short file does not have.
            let Some((start, text)) = source_lines.get(usize::try_from(source_line).ok()?) else { continue };
            mappings.push(Mapping {
                compiled: line_start + u32::try_from(column).ok()?,
                source: (start + byte_offset(text, usize::try_from(source_column).ok()?)) as u32,
            });
        }
        line_start += utf16_length(line) + 1;
    }
    mappings.sort_by_key(|mapping| mapping.compiled);
    Some(mappings)
}

/// The byte of `line` at which its UTF-16 unit `column` starts.
fn byte_offset(line: &str, column: usize) -> usize {
    if line.is_ascii() {
        return column.min(line.len());
    }
    let mut units = 0;
    for (offset, character) in line.char_indices() {
        if units >= column {
            return offset;
        }
        units += character.len_utf16();
    }
    line.len()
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
        let map = SourceMap::new(&text, source).unwrap();
        assert_eq!(map.sources_of(0..26), [0_u32; 0]);
        assert_eq!(map.sources_of(32..33), [source.find('f').unwrap() as u32]);
        assert_eq!(map.sources_of(36..39), [source.find('g').unwrap() as u32]);
    }

    #[test]
    fn a_map_of_other_text_is_refused() {
        assert!(SourceMap::new(&compiled("f()", "\nf<T>()", "AACA"), "f<T>()").is_none());
        assert!(SourceMap::new("f()", "f<T>()").is_none());
    }
}
