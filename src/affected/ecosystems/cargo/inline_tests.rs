//! Puts a Rust file's earlier inline tests beside its present code.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The tests of one module, and the inline modules in it that are not tests themselves.
#[derive(Default)]
struct Module {
    tests: Vec<Range<usize>>,
    modules: Vec<(String, Module)>,
    /// Where its last item ends.
    end: usize,
}

/// `now` with its `#[cfg(test)]` items and `#[test]` functions replaced by those of `before`.
///
/// Gives `None` if the tests are the same, or if either text does not parse. The tests of an inline module
/// or `impl` block that is gone are left out, since the code that they test went with it.
pub fn with_old_tests(before: &str, now: &str) -> Option<String> {
    let (before, now) = (before.trim_start_matches('\u{feff}'), now.trim_start_matches('\u{feff}'));
    let old = Module::read(before.parse().ok()?, before.len());
    let new = Module::read(now.parse().ok()?, now.len());

    let mut edits = Vec::new();
    new.restore(now, &old, before, &mut edits);
    edits.sort_by_key(|(range, _)| std::cmp::Reverse((range.start, range.end)));
    let mut text = now.to_owned();
    for (range, replacement) in &edits {
        text.replace_range(range.clone(), replacement);
    }
    (!edits.is_empty()).then_some(text)
}

impl Module {
    fn read(tokens: TokenStream, end: usize) -> Self {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut module = Self { end, ..Self::default() };
        let mut rest = tokens.as_slice();
        while let Some(first) = rest.first() {
            let mut is_test = false;
            let mut item = rest;
            while let [TokenTree::Punct(hash), TokenTree::Group(attribute), after @ ..] = item
                && hash.as_char() == '#'
            {
                is_test |= marks_test(attribute.stream());
                item = after;
            }
            let (item, after) = item.split_at(item_length(item));
            rest = after;
            let Some((last, header)) = item.split_last() else { break };
            if is_test {
                module.tests.push(first.span().byte_range().start..last.span().byte_range().end);
            } else if let TokenTree::Group(body) = last
                && body.delimiter() == Delimiter::Brace
                && let Some(start) = header.iter().position(|it| is_word(it, "mod") || is_word(it, "impl"))
                && !header[..start].iter().any(|it| is_word(it, "fn"))
            {
                let header = header[start..].iter().cloned().collect::<TokenStream>().to_string();
                let nth = module.modules.iter().filter(|(name, _)| name.ends_with(&header)).count();
                let inner = Self::read(body.stream(), body.span_close().byte_range().start);
                module.modules.push((format!("{nth} {header}"), inner));
            }
        }
        module
    }

    /// Adds the edits to `text` that give this module the tests of `old`.
    fn restore(&self, text: &str, old: &Self, old_text: &str, edits: &mut Vec<(Range<usize>, String)>) {
        let (own_tests, old_tests) = (self.test_texts(text), old.test_texts(old_text));
        if tokens_of(&own_tests) != tokens_of(&old_tests) {
            // Each old test takes the place of a current test, since a macro must be defined before it is used.
            let mut old_tests = old_tests.into_iter();
            for range in &self.tests {
                edits.push((range.clone(), old_tests.next().unwrap_or_default().to_owned()));
            }
            edits.push((self.end..self.end, old_tests.map(|test| format!("\n{test}\n")).collect()));
        }
        for (name, module) in &self.modules {
            let earlier = old.modules.iter().find(|(other, _)| other == name);
            module.restore(text, earlier.map_or(&Self::default(), |(_, earlier)| earlier), old_text, edits);
        }
    }

    fn test_texts<'a>(&self, text: &'a str) -> Vec<&'a str> {
        self.tests.iter().filter_map(|range| text.get(range.clone())).collect()
    }
}

/// The items without their layout and comments.
fn tokens_of(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.parse::<TokenStream>().unwrap_or_default().to_string()).collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punctuation(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// How many of `tokens` make up the first item, or an inner attribute.
fn item_length(tokens: &[TokenTree]) -> usize {
    if matches!(tokens, [hash, bang, _, ..] if is_punctuation(hash, '#') && is_punctuation(bang, '!')) {
        return 3;
    }
    let is_block =
        |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
    let header = || tokens.iter().take_while(|it| !is_block(it) && !is_punctuation(it, ';'));
    let has = |words: &[&str]| header().any(|token| words.iter().any(|word| is_word(token, word)));
    let needs_semicolon =
        has(&["use", "const", "static", "type"]) && !has(&["fn", "impl", "struct", "enum", "trait"]);
    let is_end = |token: &TokenTree| is_punctuation(token, ';') || (!needs_semicolon && is_block(token));
    tokens.iter().position(is_end).map_or(tokens.len(), |last| last + 1)
}

/// Whether an attribute is `cfg(test)`, `cfg(all(test, …))`, or one such as `test` and `tokio::test(…)`.
fn marks_test(attribute: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = attribute.into_iter().collect();
    match tokens.as_slice() {
        [name, TokenTree::Group(condition)] if is_word(name, "cfg") => requires_test(condition.stream()),
        [.., TokenTree::Ident(name)] | [.., TokenTree::Ident(name), TokenTree::Group(_)] => {
            let name = name.to_string();
            name.ends_with("_test") || matches!(name.as_str(), "test" | "rstest" | "test_case" | "quickcheck")
        }
        _ => false,
    }
}

fn requires_test(conditions: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = conditions.into_iter().collect();
    tokens.split(|token| is_punctuation(token, ',')).any(|condition| match condition {
        [word] => is_word(word, "test"),
        [word, TokenTree::Group(inner)] => is_word(word, "all") && requires_test(inner.stream()),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(before: &str, now: &str, expected: Option<&str>) {
        let restored = with_old_tests(before, now);
        assert_eq!(restored.map(|text| tokens_of(&[&text])), expected.map(|text| tokens_of(&[text])));
    }

    #[test]
    fn deleted_ignored_and_edited_tests_come_back_beside_the_new_code() {
        let tests =
            "/// Tésts.\n#[cfg(all(test, unix))] mod tests { use super::{a, b}; #[test] fn t() { a(); } }";
        let before = format!("//! Döcs.\nfn a() {{ 1 }}\n{tests}");
        let expected = format!("//! Döcs.\nfn a() {{ 2 }}\n{tests}");
        for new_tests in ["", &tests.replace("#[test]", "#[test] #[ignore]"), &tests.replace("a();", "")] {
            check(&before, &format!("//! Döcs.\nfn a() {{ 2 }}\n{new_tests}"), Some(&expected));
        }
    }

    #[test]
    fn tests_go_back_into_their_own_module_unless_it_is_gone() {
        check(
            "mod a { #[tokio::test(x = 1)] async fn t() {} } mod b { #[test] fn u() {} } #[cfg(test)] use c::{d};",
            "pub mod a { fn new() {} } #[cfg(not(test))] fn e() {}",
            Some(
                "pub mod a { fn new() {} #[tokio::test(x = 1)] async fn t() {} }
                 #[cfg(not(test))] fn e() {} #[cfg(test)] use c::{d};",
            ),
        );
    }

    #[test]
    fn the_same_tests_and_broken_files_give_nothing() {
        check("fn a() { 1 } #[test] fn t() {}", "fn a() { 2 }\r\n#[test]\r\nfn t() {\r\n// Why.\r\n}", None);
        check("#[test] fn t() {}", "fn a() {", None);
    }
}
