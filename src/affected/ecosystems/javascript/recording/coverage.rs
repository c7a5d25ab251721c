//! Turns the probes that fired in a compiled module into the parts of its source that ran.

use std::collections::{BTreeMap, BTreeSet};

use oxc_span::Span;

use super::probes::{Form, Probes};
use super::source_map::{self, Mapping};
use super::statements::Function;

/// For each function or block that ran, by its index, the periods in which it did.
pub type FunctionsRun = BTreeMap<usize, BTreeSet<usize>>;

/// For each function or block of a source, the probes that show whether it ran. With none, that can't be told.
#[derive(Default)]
pub struct Witnesses(Vec<BTreeSet<usize>>);

impl Witnesses {
    pub fn find(compiled: &str, form: Form, source: &str, functions: &[Function]) -> Option<Self> {
        let mappings = source_map::read(compiled, source)?;
        let probe_at = Nesting::new(Probes::find(compiled, form)?.regions.into_iter());
        let function_at = Nesting::new(functions.iter().map(|function| function.span));
        let mut own: Vec<Vec<Mapping>> = vec![Vec::new(); functions.len()];
        for mapping in mappings {
            if let Some(function) = function_at.innermost(mapping.source) {
                own[function].push(mapping);
            }
        }
        // Maps give the punctuation after a function to its last word, and a plugin that moves code may give no map.
        // So only a mapping with the same word at both ends is believed, and with it the mapping of the first token.
        let witnesses = |own: &Vec<Mapping>| {
            let mut believed = own.iter().filter(|it| has_same_word(it, compiled, source)).peekable();
            let first = believed.peek().and(own.iter().min_by_key(|it| (it.source, it.compiled)));
            let probes: Option<_> = believed.chain(first).map(|it| probe_at.innermost(it.compiled)).collect();
            probes.unwrap_or_default()
        };
        Some(Self(own.iter().map(witnesses).collect()))
    }

    /// `fired` has the periods in which each probe fired. Each of `functions` comes after the one around it.
    pub fn functions_run(&self, fired: &BTreeMap<usize, Vec<usize>>, functions: &[Function]) -> FunctionsRun {
        let always: BTreeSet<usize> = fired.values().flatten().copied().chain([0]).collect();
        let mut run: Vec<BTreeSet<usize>> = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            let mut outer = std::iter::successors(function.parent, |it| functions[*it].parent);
            run.push(if let Some(probes) = self.0.get(index).filter(|probes| !probes.is_empty()) {
                probes.iter().filter_map(|it| fired.get(it)).flatten().copied().collect()
            } else if let Some(parent) = function.parent.filter(|_| function.is_block) {
                run[parent].clone()
            } else if outer.any(|it| !functions[it].is_block && run[it].is_empty()) {
                BTreeSet::new()
            } else {
                // A function may be called long after the code around it has run.
                always.clone()
            });
        }
        // A closure's tests depend on the code that made it.
        for (index, function) in functions.iter().enumerate().rev() {
            if let Some(parent) = function.parent {
                let periods = run[index].clone();
                run[parent].extend(periods);
            }
        }
        run.into_iter().enumerate().filter(|(_, periods)| !periods.is_empty()).collect()
    }
}

/// Compilers put `return` before an arrow's value, and turn an imported name into a member, as in `(0, _module.name)`.
fn has_same_word(mapping: &Mapping, compiled: &str, source: &str) -> bool {
    let is_in_word = |it: char| it.is_alphanumeric() || "_$".contains(it);
    let [compiled, source] = [(compiled, mapping.compiled), (source, mapping.source)]
        .map(|(text, offset)| text.get(offset as usize..).unwrap_or_default())
        .map(|rest| rest.trim_start_matches([' ', '\t']).trim_start_matches(['\'', '"', '`']));
    let word = source.split(|it| !is_in_word(it)).next().unwrap_or_default();
    let compiled = compiled.strip_prefix("return ").filter(|_| word != "return").unwrap_or(compiled);
    let compiled = compiled.strip_prefix("(0,").map_or(compiled, str::trim_start);
    let members = compiled.split(|it| !is_in_word(it) && it != '.').next().unwrap_or_default();
    !word.is_empty() && members.split('.').take(2).any(|member| member == word)
}

/// Spans that are nested or apart, indexed by the offsets at which the innermost one changes.
pub struct Nesting(Vec<(u32, Option<usize>)>);

impl Nesting {
    /// Of two equal spans, the later is the inner one.
    pub fn new(spans: impl Iterator<Item = Span>) -> Self {
        let mut spans: Vec<(usize, Span)> = spans.enumerate().collect();
        spans.sort_by_key(|(_, span)| (span.start, std::cmp::Reverse(span.end)));
        let (mut changes, mut open) = (Vec::new(), Vec::<(usize, Span)>::new());
        for next in spans.into_iter().map(Some).chain([None]) {
            let start = next.map_or(u32::MAX, |(_, span)| span.start);
            while let Some((_, closed)) = open.pop_if(|(_, span)| span.end <= start) {
                changes.push((closed.end, open.last().map(|(index, _)| *index)));
            }
            changes.extend(next.map(|(index, _)| (start, Some(index))));
            open.extend(next);
        }
        Self(changes)
    }

    pub fn innermost(&self, offset: u32) -> Option<usize> {
        self.0[self.0.partition_point(|(start, _)| *start <= offset).checked_sub(1)?].1
    }
}

#[cfg(test)]
mod tests {
    use oxc_span::SourceType;

    use super::super::statements;
    use super::*;
    use crate::affected::ecosystems::javascript::parse;

    const SOURCE: &str = "function f(a) { if (a) { return one } const g = () => two; return g }";

    /// The start of each part of [`SOURCE`] that ran, if the probes in `fired` did.
    fn ran(witnesses: impl Fn(&[Function]) -> Witnesses, fired: &[usize]) -> Vec<&'static str> {
        let module = parse::program(SourceType::mjs(), SOURCE, statements::split);
        let functions = module.unwrap().functions;
        let run =
            witnesses(&functions).functions_run(&fired.iter().map(|it| (*it, vec![1])).collect(), &functions);
        run.keys().map(|index| &functions[*index].span.source_text(SOURCE)[..3]).collect()
    }

    #[test]
    fn a_part_has_run_if_its_probe_fired_or_it_has_none() {
        let found =
            |functions: &[Function]| Witnesses::find(SOURCE, Form::Module, SOURCE, functions).unwrap();
        assert_eq!(ran(found, &[0]), [""; 0]);
        assert_eq!(ran(found, &[0, 1, 3]), ["(a)", "ret"]);
        assert_eq!(ran(found, &[0, 1, 2]), ["(a)", "con"]);
        assert_eq!(ran(|_| Witnesses::default(), &[0]), ["(a)", "ret", "con", "() "]);
    }
}
