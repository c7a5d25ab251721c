//! Globs on a single word or file name: `*`, `?`, `[a-z]`, `{a,b}` and backslash escapes.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::PatternError;
use super::sequence::can_align;
use crate::text::{UNKNOWN, is_known};

const MAX_ALTERNATIVES: usize = 1024;

/// A glob without braces. `*` matches any text, slashes too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wildcard(String);

#[derive(Debug, PartialEq)]
enum Token {
    Char(char),
    /// A set that matches one character. `?` is stored as the negation of the empty set.
    Set {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    Star,
}

impl Wildcard {
    /// Checks `pattern` and gives one wildcard for each alternative of its braces.
    pub fn parse(pattern: &str) -> Result<Vec<Self>, PatternError> {
        let mut rest = pattern.char_indices();
        while let Some((at, character)) = rest.next() {
            if character == '\\' && rest.next().is_none() {
                return Err(PatternError::new("this backslash escapes nothing", at..at + 1));
            }
            if character == '[' {
                let Some((Token::Set { ranges, .. }, length)) = set(&pattern[at..]) else {
                    return Err(PatternError::new(
                        r"this `[` is never closed; write `\[` for the character",
                        at..at + 1,
                    ));
                };
                if ranges.iter().any(RangeInclusive::is_empty) {
                    return Err(PatternError::new("this range runs backwards", at..at + length));
                }
            }
        }
        Ok(alternatives(pattern)?.into_iter().map(Self).collect())
    }

    /// Wraps a glob without checking it, as for a glob from a call. Malformed syntax counts as literal text.
    pub fn lenient(glob: &str) -> Self {
        Self(glob.to_owned())
    }

    /// A glob that matches `text` alone.
    pub fn escape(text: &str) -> String {
        let needs_escape =
            |character| u8::try_from(character).is_ok_and(is_special) || matches!(character, '{' | '}');
        text.chars()
            .flat_map(|character| needs_escape(character).then_some('\\').into_iter().chain([character]))
            .collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The only text that matches, if the glob is plain text.
    pub fn literal(&self) -> Option<&str> {
        (self.prefix().len() == self.0.len()).then_some(&self.0)
    }

    /// The plain text that every match starts with.
    pub fn prefix(&self) -> &str {
        &self.0[..self.0.bytes().position(is_special).unwrap_or(self.0.len())]
    }

    /// The plain text that every match ends with.
    pub fn suffix(&self) -> &str {
        &self.0[self.0.bytes().rposition(is_special).map_or(0, |last| last + 1)..]
    }

    /// A copy of this glob that matches lowercased text.
    pub fn to_lowercase(&self) -> Self {
        Self(self.0.to_lowercase())
    }

    /// Whether `text` matches, whatever its unknown parts turn out to be.
    pub fn matches(&self, text: &str) -> bool {
        let prefix = self.prefix();
        if prefix.len() == self.0.len() {
            return prefix == text;
        }
        let suffix = self.suffix();
        let middle = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
        middle.is_some()
            && (&self.0[prefix.len()..self.0.len() - suffix.len()] == "*"
                || self.covers_tokens(&text_tokens(text)))
    }

    /// Whether `text` matches for some value of its unknown parts.
    pub fn may_match(&self, text: &str) -> bool {
        if is_known(text) { self.matches(text) } else { self.overlaps_tokens(&text_tokens(text)) }
    }

    /// Whether this glob matches every text that `other` matches.
    pub fn covers(&self, other: &Self) -> bool {
        self.covers_tokens(&tokens(&other.0))
    }

    /// Whether some text matches both this glob and `other`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.overlaps_tokens(&tokens(&other.0))
    }

    /// Whether `other` overlaps this glob because of the literal text in `other`. For example, `.e*` targets `.env`,
    /// while `test*` overlaps `*.pem` only by coincidence.
    pub fn is_targeted_by(&self, other: &Self) -> bool {
        let literal_start = other.prefix().split(UNKNOWN).next().unwrap_or_default();
        // A leading dot alone is too weak a sign. For example, `.*.swp` and `.env.*` overlap only by coincidence.
        let is_all_hidden = literal_start == "." && (other.0.ends_with('*') || !self.0.ends_with('*'));
        let same_start = !self.prefix().is_empty() && (literal_start.len() > 1 || is_all_hidden);
        let literal_text = other.0.replace(['*', UNKNOWN], "");
        (same_start || (!literal_text.is_empty() && self.matches(&literal_text))) && self.overlaps(other)
    }

    fn covers_tokens(&self, theirs: &[Token]) -> bool {
        can_align((&tokens(&self.0), Token::is_star), (theirs, |_| false), |ours, theirs| match theirs {
            Token::Char(character) => ours.accepts(*character),
            _ => ours == theirs,
        })
    }

    fn overlaps_tokens(&self, theirs: &[Token]) -> bool {
        can_align((&tokens(&self.0), Token::is_star), (theirs, Token::is_star), |ours, theirs| {
            match (ours, theirs) {
                (Token::Char(character), other) | (other, Token::Char(character)) => {
                    other.accepts(*character)
                }
                _ => true,
            }
        })
    }
}

impl Token {
    fn is_star(&self) -> bool {
        *self == Self::Star
    }

    fn accepts(&self, character: char) -> bool {
        match self {
            Self::Char(own) => *own == character,
            Self::Set { negated, ranges } => {
                ranges.iter().any(|range| range.contains(&character)) != *negated
            }
            Self::Star => true,
        }
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b']' | b'\\')
}

fn text_tokens(text: &str) -> Vec<Token> {
    text.chars()
        .map(|character| if character == UNKNOWN { Token::Star } else { Token::Char(character) })
        .collect()
}

fn tokens(glob: &str) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(glob.len());
    let last_close = glob.rfind(']').unwrap_or_default();
    let mut at = 0;
    while let Some(first) = glob[at..].chars().next() {
        let (token, length) = match first {
            '*' | UNKNOWN => (Token::Star, 1),
            '?' => (Token::Set { negated: true, ranges: Vec::new() }, 1),
            '[' if at < last_close => set(&glob[at..]).unwrap_or((Token::Char('['), 1)),
            '\\' => glob[at + 1..]
                .chars()
                .next()
                .map_or((Token::Char('\\'), 1), |next| (Token::Char(next), 1 + next.len_utf8())),
            _ => (Token::Char(first), first.len_utf8()),
        };
        tokens.push(token);
        at += length;
    }
    tokens
}

/// The `[…]` that `glob` starts with, and its length.
fn set(glob: &str) -> Option<(Token, usize)> {
    let negated = glob[1..].starts_with(['!', '^']);
    let start = 1 + usize::from(negated);
    // A `]` right after the opening bracket is a member of the set, and does not close it.
    let (length, _) = glob[start..].char_indices().skip(1).find(|(_, character)| *character == ']')?;
    let members: Vec<char> = glob[start..start + length].chars().collect();
    let mut ranges = Vec::new();
    let mut rest = members.as_slice();
    while let [low, '-', high, tail @ ..] | [low @ high, tail @ ..] = rest {
        ranges.push(*low..=*high);
        rest = tail;
    }
    Some((Token::Set { negated, ranges }, start + length + 1))
}

/// Expands `{a,b}`. Braces without a comma, as in `stash@{0}`, are plain text.
fn alternatives(pattern: &str) -> Result<Vec<String>, PatternError> {
    let mut done = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(next) = pending.pop() {
        match innermost_group(&next)?.as_deref() {
            Some(delimiters @ [open, .., close]) => pending.extend(
                delimiters
                    .windows(2)
                    .rev()
                    .map(|pair| [&next[..*open], &next[pair[0] + 1..pair[1]], &next[close + 1..]].concat()),
            ),
            _ => done.push(next),
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            let message = format!("these braces give more than {MAX_ALTERNATIVES} alternatives");
            return Err(PatternError::new(message, 0..pattern.len()));
        }
    }
    Ok(done)
}

/// The positions of the `{`, the commas and the `}` of a group that holds no other group.
fn innermost_group(pattern: &str) -> Result<Option<Vec<usize>>, PatternError> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut found = None;
    let mut rest = pattern.char_indices();
    while let Some((at, character)) = rest.next() {
        match (character, open.last_mut()) {
            ('\\', _) => drop(rest.next()),
            ('{', _) => open.push(vec![at]),
            (',', Some(delimiters)) => delimiters.push(at),
            ('}', Some(delimiters)) => {
                delimiters.push(at);
                found = found.or(open.pop().filter(|delimiters| delimiters.len() > 2));
            }
            _ => {}
        }
    }
    match open.first() {
        Some(delimiters) => Err(PatternError::new(
            r"this `{` is never closed; write `\{` for the character",
            delimiters[0]..delimiters[0] + 1,
        )),
        None => Ok(found),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn matches(pattern: &str, text: &str) -> bool {
        Wildcard::parse(pattern).unwrap().iter().any(|wildcard| wildcard.matches(text))
    }

    #[test]
    fn braces_expand_only_around_commas() {
        assert!(matches("{a,b{c,d}}x", "bdx"));
        assert!(matches("stash@{*}", "stash@{0}"));
        assert!(matches(r"\{a,b\}", "{a,b}"));
    }

    #[test]
    fn unknown_text_is_certain_only_under_a_star() {
        let wildcard = Wildcard::lenient("prod-*");
        assert!(wildcard.matches("prod-\0"));
        assert!(!wildcard.matches("\0") && wildcard.may_match("\0"));
        assert!(!wildcard.may_match("dev-\0"));
    }

    #[test]
    fn a_glob_targets_a_pattern_through_its_literal_text() {
        for (pattern, glob, is_targeted) in [
            (".env", ".e*", true),
            (".env", "*.env", true),
            ("id_*", "id_?sa", true),
            ("*.pem", "test*", false),
            ("credentials.json", "*.json", false),
            (".env", "*", false),
            (".env.*", ".*", true),
            (".env.*", ".*.swp", false),
        ] {
            assert_eq!(
                Wildcard::lenient(pattern).is_targeted_by(&Wildcard::lenient(glob)),
                is_targeted,
                "{glob}"
            );
        }
    }

    #[test]
    fn mistakes_point_at_their_place() {
        for (pattern, span) in [("ab[cd", 2..3), ("a{b,c", 1..2), ("a\\", 1..2), ("x[z-a]", 1..6)] {
            assert_eq!(Wildcard::parse(pattern).unwrap_err().span, span, "{pattern}");
        }
        assert!(Wildcard::parse(&"{a,b}".repeat(30)).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn matching_agrees_with_globset(
            pattern in r"([ab.?]|\*[ab]|\[!?a-b\]|\{a,bb\}){0,5}\*?",
            text in "[abc.]{0,6}",
        ) {
            let theirs = globset::Glob::new(&pattern).unwrap().compile_matcher();
            prop_assert_eq!(matches(&pattern, &text), theirs.is_match(&text));
        }

        #[test]
        fn globs_that_share_a_match_overlap(left in "[ab*?]{0,4}", right in "[ab*?]{0,4}", text in "[ab]{0,4}") {
            let (left, right) = (Wildcard::lenient(&left), Wildcard::lenient(&right));
            prop_assert!(!(left.matches(&text) && right.matches(&text)) || left.overlaps(&right));
            prop_assert!(!(left.covers(&right) && right.matches(&text)) || left.matches(&text));
        }
    }

    #[test]
    fn braces_give_one_wildcard_for_each_alternative() {
        let wildcards = Wildcard::parse("*.{rs,toml}").unwrap();
        assert!(wildcards.iter().any(|wildcard| wildcard.matches("Cargo.toml")));
    }
}
