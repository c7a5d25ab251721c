//! Reads one Rust file's tokens for its modules, its tests and the files that it names.

use proc_macro2::{TokenStream, TokenTree};
use serde::{Deserialize, Serialize};

use crate::affected::model::mentions::Mentions;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RustFacts {
    /// The names in its `mod name;` items.
    pub modules: Vec<String>,
    /// The string literals that could be paths, as in `include_str!`, `#[path]` or a build script.
    pub paths: Vec<String>,
    pub has_tests: bool,
    pub mentions: Mentions,
}

impl RustFacts {
    fn scan(&mut self, tokens: TokenStream) {
        let mut follows_mod = false;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(name) if follows_mod => {
                    self.modules.push(name.to_string().replace("r#", ""))
                }
                TokenTree::Literal(literal) => self.literal(&literal.to_string()),
                _ => {}
            }
            follows_mod = matches!(token, TokenTree::Ident(word) if word == "mod");
        }
    }

    fn literal(&mut self, written: &str) {
        let Some((_, text)) =
            written.trim_end_matches('#').strip_suffix('"').and_then(|it| it.split_once('"'))
        else {
            return;
        };
        let text = text.rsplit(['=', '}']).next().unwrap_or(text);
        if text.len() < 200 && text.contains(['.', '/']) && !text.starts_with(' ') {
            self.mentions.add(text);
            self.paths.push(text.to_owned());
        }
    }
}

pub fn read(_file: &str, text: &str) -> Option<RustFacts> {
    let has_tests = ["#[test", "test]", "test(", "cfg(test)"].iter().any(|mark| text.contains(mark));
    let mut facts = RustFacts { has_tests, ..RustFacts::default() };
    facts.scan(text.parse().unwrap_or_default());
    // proc-macro2 keeps a copy of every text that it has parsed. Free those copies, or memory would grow with each
    // file.
    proc_macro2::extra::invalidate_current_thread_spans();
    Some(facts)
}
