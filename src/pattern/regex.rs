//! Regexes that are compiled only once a searched text contains one of their required literals.

use std::cell::OnceCell;
use std::ops::Range;

use regex_automata::meta;
use regex_automata::util::syntax;
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Hir, HirKind, Look};
use serde::{Deserialize, Serialize};

use super::PatternError;

const MAX_SHORT_TEXT_BYTES: usize = 1024;

/// A regex whose syntax has been checked. Compiling a regex costs about as much as the rest of a hook call, so it is
/// compiled only once a searched text contains one of its [needles](Self::needles).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Regex {
    source: String,
    needles: Vec<String>,
    /// Further sets of required literals. They are not stored, since they are used only to build the rule index.
    #[serde(skip)]
    other_needles: Vec<Vec<String>>,
    #[serde(skip)]
    general: OnceCell<Option<meta::Regex>>,
    #[serde(skip)]
    short: OnceCell<Option<meta::Regex>>,
}

impl Regex {
    pub fn parse(source: &str) -> Result<Self, PatternError> {
        let hir = regex_syntax::parse(source).map_err(|error| {
            let (message, span) = match &error {
                regex_syntax::Error::Parse(error) => (error.kind().to_string(), error.span()),
                regex_syntax::Error::Translate(error) => (error.kind().to_string(), error.span()),
                _ => return PatternError::new(error.to_string(), 0..source.len()),
            };
            PatternError::new(message, span.start.offset..span.end.offset)
        })?;
        // Check now that the regex is not too large to build. Only counted repetition, or very many classes such as
        // `\w`, can make it so.
        if source.contains('{') || source.len() > 1000 || source.matches('\\').count() > 50 {
            regex::Regex::new(source)
                .map_err(|error| PatternError::new(error.to_string(), 0..source.len()))?;
        }
        Ok(Self {
            source: source.to_owned(),
            needles: needles(&hir).unwrap_or_default(),
            other_needles: other_needles(&hir),
            general: OnceCell::new(),
            short: OnceCell::new(),
        })
    }

    /// Literals for a quick test: every match contains at least one of them, after [case folding](Self::fold). Empty if
    /// there are none.
    pub fn needles(&self) -> &[String] {
        &self.needles
    }

    /// Further sets of literals. Every match contains at least one literal from each set.
    pub fn other_needles(&self) -> &[Vec<String>] {
        &self.other_needles
    }

    /// Whether the regex is anchored at both ends and has no unbounded repetition.
    pub fn is_closed(&self) -> bool {
        regex_syntax::parse(&self.source).is_ok_and(|hir| {
            let shape = hir.properties();
            shape.look_set_prefix().contains(Look::Start)
                && shape.look_set_suffix().contains(Look::End)
                && shape.maximum_len().is_some()
        })
    }

    /// Case-folds `text` in the same way as the needles, so that the two can be compared.
    pub fn fold(text: &str) -> String {
        // Convert to upper case first, so that `ſ` folds to `s`. `(?i)s` matches `ſ`, which is already lower case.
        let fold = |character: char| character.to_uppercase().flat_map(char::to_lowercase);
        if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().flat_map(fold).collect() }
    }

    /// The first match in `text`.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.find_folded(text, &Self::fold(text))
    }

    /// Finds the first match, for a caller that has already [case-folded](Self::fold) `text`.
    pub fn find_folded(&self, text: &str, folded: &str) -> Option<Range<usize>> {
        if !self.needles.is_empty() {
            self.needles.iter().find(|needle| folded.contains(*needle))?;
        }
        let is_short = text.len() <= MAX_SHORT_TEXT_BYTES && text.is_ascii();
        let short =
            is_short.then(|| self.short.get_or_init(|| self.build_for_short_ascii()).as_ref()).flatten();
        let built = short.or_else(|| self.general.get_or_init(|| self.build_for_any_text()).as_ref());
        Some(built?.find(text)?.range())
    }

    /// Builds the regex without Unicode tables and fast engines, which cost more to build than they save on short text.
    fn build_for_short_ascii(&self) -> Option<meta::Regex> {
        let engines = meta::Config::new().auto_prefilter(false).dfa(false).hybrid(false).onepass(false);
        let syntax = syntax::Config::new().unicode(false).utf8(false);
        // The regex must be ASCII too, since some other letters match ASCII letters when case is ignored.
        let is_ascii = self.source.is_ascii()
            && ![r"\x", r"\u", r"\U"].iter().any(|escape| self.source.contains(escape));
        is_ascii.then(|| meta::Builder::new().configure(engines).syntax(syntax).build(&self.source).ok())?
    }

    fn build_for_any_text(&self) -> Option<meta::Regex> {
        // The regex passed a size check when the rules compiled. Lift the limit here, since a failure would disable the
        // rule.
        meta::Builder::new().configure(meta::Config::new().nfa_size_limit(None)).build(&self.source).ok()
    }
}

impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// Splits `hir` at its repetitions and assertions, and returns the required literals of each part.
fn other_needles(hir: &Hir) -> Vec<Vec<String>> {
    let HirKind::Concat(parts) = hir.kind() else { return Vec::new() };
    let runs = parts.split(|part| matches!(part.kind(), HirKind::Repetition(_) | HirKind::Look(_)));
    runs.filter_map(|run| needles(&Hir::concat(run.to_vec()))).collect()
}

/// The most selective set of literals such that every match of `hir` contains one of them.
fn needles(hir: &Hir) -> Option<Vec<String>> {
    let inner = match hir.kind() {
        HirKind::Concat(parts) => parts.iter().map(needles).collect(),
        HirKind::Alternation(branches) => {
            vec![branches.iter().map(needles).collect::<Option<Vec<_>>>().map(|sets| sets.concat())]
        }
        HirKind::Capture(capture) => vec![needles(&capture.sub)],
        HirKind::Repetition(repetition) if repetition.min > 0 => vec![needles(&repetition.sub)],
        _ => Vec::new(),
    };
    let edges = [ExtractKind::Prefix, ExtractKind::Suffix].map(|kind| edge_literals(hir, kind));
    let shortest = |set: &Vec<String>| set.iter().map(String::len).min().unwrap_or_default();
    let candidates = inner.into_iter().chain(edges).flatten().filter(|set| shortest(set) > 0);
    candidates.max_by_key(|set| (shortest(set), std::cmp::Reverse(set.len())))
}

fn edge_literals(hir: &Hir, kind: ExtractKind) -> Option<Vec<String>> {
    let sequence = Extractor::new().kind(kind).limit_class(4).limit_total(64).extract(hir);
    let texts =
        sequence.literals()?.iter().map(|literal| str::from_utf8(literal.as_bytes()).ok().map(Regex::fold));
    let mut texts: Vec<String> = texts.collect::<Option<_>>()?;
    texts.sort();
    texts.dedup();
    Some(texts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn needles_come_from_the_longest_required_text() {
        assert_eq!(Regex::parse(r"\w+\s+--Purge-all\s+\d+").unwrap().needles(), ["--purge-all"]);
        assert!(Regex::parse(r"\d+|x").unwrap().needles().is_empty());
    }

    #[test]
    fn mistakes_point_at_their_place() {
        assert_eq!(Regex::parse("ab(cd").unwrap_err().span, 2..3);
        assert!(Regex::parse(r"(\w{1000}){1000}").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn needles_never_hide_a_match(
            source in r"(\(\?i\))?([aSkÉſ.]{1,2}[?+*]?|\\[wWbs]|\(ak\|S\)\??|\[ak\]|\|){1,4}",
            text in "[aAsSſkK\u{212a}éÉ ]{0,8}|[aAsSkK ]{0,8}",
        ) {
            let expected = regex::Regex::new(&source).unwrap().find(&text).map(|found| found.range());
            prop_assert_eq!(Regex::parse(&source).unwrap().find(&text), expected);
        }
    }
}
