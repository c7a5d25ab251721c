//! Text with `{placeholders}`. This module finds them; `execute` fills them in.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Template(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placeholder<'a> {
    /// The matched files that exist.
    Files,
    /// The path of one matched file.
    File,
    /// The directory of the matched file.
    Dir,
    /// The matched file's name without its extension.
    Stem,
    /// The state of the repository.
    Snapshot,
    Branch,
    Include(&'a str),
    /// A dotted path in the payload. If the payload has no such field, the placeholder may be left as plain text.
    Field(&'a str),
}

/// The placeholders that have a fixed name.
pub const NAMED: [(&str, Placeholder<'static>); 6] = [
    ("files", Placeholder::Files),
    ("file", Placeholder::File),
    ("dir", Placeholder::Dir),
    ("stem", Placeholder::Stem),
    ("git.snapshot", Placeholder::Snapshot),
    ("git.branch", Placeholder::Branch),
];

impl Template {
    /// Each placeholder with its span, braces included. `${name}` is not a placeholder, and is left to the shell.
    pub fn placeholders(&self) -> impl Iterator<Item = (Range<usize>, Placeholder<'_>)> {
        self.0.match_indices('{').filter_map(|(open, _)| {
            let length = self.0[open + 1..].find(['{', '}', '\n'])?;
            let close = open + 1 + length;
            if !self.0[close..].starts_with('}') || self.0[..open].ends_with('$') {
                return None;
            }
            Some((open..close + 1, Placeholder::parse(&self.0[open + 1..close])?))
        })
    }

    pub fn uses<'a>(&'a self, test: impl Fn(Placeholder<'a>) -> bool) -> bool {
        self.placeholders().any(|(_, placeholder)| test(placeholder))
    }

    /// Replaces each placeholder for which `value` returns a text. The second argument of `value` is the template's
    /// text before the placeholder.
    pub fn fill(&self, mut value: impl FnMut(Placeholder, &str) -> Option<String>) -> String {
        let mut filled = String::new();
        let mut copied = 0;
        for (span, placeholder) in self.placeholders() {
            if let Some(value) = value(placeholder, &self.0[..span.start]) {
                filled.push_str(&self.0[copied..span.start]);
                filled.push_str(&value);
                copied = span.end;
            }
        }
        filled + &self.0[copied..]
    }
}

impl<'a> Placeholder<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        if let Some((_, named)) = NAMED.iter().find(|(known, _)| *known == name) {
            return Some(*named);
        }
        if let Some(path) = name.strip_prefix("include:") {
            return Some(Self::Include(path.trim()));
        }
        let is_key = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
        };
        name.split('.').all(is_key).then_some(Self::Field(name))
    }

    /// Whether the placeholder makes its template repeat once for each file.
    pub fn is_per_file(self) -> bool {
        matches!(self, Self::File | Self::Dir | Self::Stem)
    }

    pub fn is_about_files(self) -> bool {
        self == Self::Files || self.is_per_file()
    }

    /// The placeholder's value for `file`. `None` if the placeholder is not about a single file.
    pub fn of_file(self, file: &str) -> Option<&str> {
        let (directory, name) = file.rsplit_once('/')?;
        match self {
            Self::File => Some(file),
            Self::Dir => Some(if directory.is_empty() { "/" } else { directory }),
            Self::Stem => match name.rsplit_once('.') {
                Some((stem, _)) if !stem.is_empty() => Some(stem),
                _ => Some(name),
            },
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_braces_stay_as_they_are() {
        let template = Template("{dir}/{stem}.{a,b} ${file} {{file}} { file } {".into());
        let filled =
            template.fill(|placeholder, _| placeholder.of_file("/src/app.test.ts").map(str::to_owned));
        assert_eq!(filled, "/src/app.test.{a,b} ${file} {/src/app.test.ts} { file } {");
    }
}
