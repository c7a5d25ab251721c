//! Seeded random text from a small grammar, in which `«name»` stands for one of that name's forms.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Each name with its forms. A name's first form must not recurse, so that generating text can always end.
pub type Grammar = &'static [(&'static str, &'static [&'static str])];

pub struct Generator(TestRng);

impl Generator {
    pub fn new() -> Self {
        Self(TestRng::deterministic_rng(RngAlgorithm::ChaCha))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn fill(&mut self, form: &str, grammar: Grammar, depth: usize) -> String {
        let Some((before, rest)) = form.split_once('«') else { return form.to_owned() };
        let (name, after) = rest.split_once('»').unwrap();
        let (_, forms) = grammar.iter().find(|(known, _)| *known == name).unwrap();
        let chosen = forms[if depth == 0 { 0 } else { self.below(forms.len()) }];
        format!(
            "{before}{}{}",
            self.fill(chosen, grammar, depth.saturating_sub(1)),
            self.fill(after, grammar, depth)
        )
    }
}

/// How many cases a test makes: `usual`, or `RULEHOOK_CASES` for a longer run.
pub fn cases(usual: usize) -> usize {
    std::env::var("RULEHOOK_CASES").map_or(usual, |count| count.parse().unwrap())
}
