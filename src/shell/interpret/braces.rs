//! Brace expansion: `{a,b}` and `{1..3}`.

use std::borrow::Cow;

use crate::shell::limits::{Budget, Limited, STEP_COST};
use crate::shell::syntax::Part;

/// A longer sequence of numbers is reduced to its first and last number, to save work.
const MAX_SEQUENCE: u64 = 32;

/// A part of a word, or a chunk of its unquoted text.
#[derive(Clone)]
pub enum Piece<'a> {
    Bare(Cow<'a, str>),
    Other(&'a Part),
}

impl<'a> Piece<'a> {
    pub fn of(part: &'a Part) -> Self {
        match part {
            Part::Bare(text) => Self::Bare(Cow::Borrowed(text)),
            _ => Self::Other(part),
        }
    }

    fn is(&self, text: &str) -> bool {
        matches!(self, Self::Bare(bare) if bare == text)
    }
}

/// Expands the braces in one word, and returns the resulting words.
pub fn expand<'a>(parts: &'a [Part], budget: &Budget) -> Limited<Vec<Vec<Piece<'a>>>> {
    if !parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return Ok(vec![parts.iter().map(Piece::of).collect()]);
    }
    let mut pieces = Vec::new();
    for part in parts {
        let Part::Bare(text) = part else {
            pieces.push(Piece::Other(part));
            continue;
        };
        for chunk in text.split_inclusive(['{', ',', '}']) {
            let (before, delimiter) = chunk.split_at(chunk.trim_end_matches(['{', ',', '}']).len());
            pieces.extend(
                [before, delimiter]
                    .into_iter()
                    .filter(|text| !text.is_empty())
                    .map(|text| Piece::Bare(text.into())),
            );
        }
    }
    Ok(words(&pieces, budget)?.into_iter().map(rejoined).collect())
}

/// Expands the braces in a search tool's glob, such as `*.{c,h}`.
pub fn expand_text(text: &str, budget: &Budget) -> Limited<Vec<String>> {
    let parts = [Part::Bare(text.to_owned())];
    let words = expand(&parts, budget)?.into_iter().flatten();
    Ok(words
        .filter_map(|piece| if let Piece::Bare(text) = piece { Some(text.into_owned()) } else { None })
        .collect())
}

fn words<'a>(mut pieces: &[Piece<'a>], budget: &Budget) -> Limited<Vec<Vec<Piece<'a>>>> {
    let _depth = budget.descend()?;
    let mut words = vec![Vec::new()];
    while let Some(first) = pieces.first() {
        let group = if first.is("{") { group(pieces, budget)? } else { None };
        let (length, endings) = group.unwrap_or_else(|| (1, vec![vec![first.clone()]]));
        pieces = &pieces[length..];
        if let [ending] = endings.as_slice() {
            budget.spend(words.len().saturating_mul(STEP_COST))?;
            for word in &mut words {
                word.extend_from_slice(ending);
            }
            continue;
        }
        let mut longer = Vec::new();
        for (word, ending) in words.iter().flat_map(|word| endings.iter().map(move |ending| (word, ending))) {
            budget.spend(STEP_COST * (1 + word.len() + ending.len()))?;
            longer.push([word.as_slice(), ending].concat());
        }
        words = longer;
    }
    Ok(words)
}

/// If `pieces` start with a brace group, returns its length and its alternatives.
fn group<'a>(pieces: &[Piece<'a>], budget: &Budget) -> Limited<Option<(usize, Vec<Vec<Piece<'a>>>)>> {
    let mut depth = 0;
    let mut separators = vec![0];
    for (index, piece) in pieces.iter().enumerate() {
        budget.spend(1)?;
        depth = depth + usize::from(piece.is("{")) - usize::from(piece.is("}"));
        if depth == 0 || (depth == 1 && piece.is(",")) {
            separators.push(index);
        }
        if depth > 0 {
            continue;
        }
        let alternatives = match &pieces[1..index] {
            _ if separators.len() > 2 => {
                let each = separators.windows(2).map(|cut| words(&pieces[cut[0] + 1..cut[1]], budget));
                Some(each.collect::<Limited<Vec<_>>>()?.concat())
            }
            [Piece::Bare(range)] => sequence(range)
                .map(|items| items.into_iter().map(|item| vec![Piece::Bare(item.into())]).collect()),
            _ => None,
        };
        return Ok(alternatives.map(|alternatives| (index + 1, alternatives)));
    }
    Ok(None)
}

fn sequence(range: &str) -> Option<Vec<String>> {
    let (from, rest) = range.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<i32>().ok()?.unsigned_abs().max(1);
    let run = |from: i64, to: i64| {
        let steps = from.abs_diff(to) / u64::from(step);
        (0..=steps).map(move |count| from + (to - from).signum() * (count * u64::from(step)).cast_signed())
    };
    if let ([first], [last]) = (from.as_bytes(), to.as_bytes())
        && first.is_ascii_alphabetic()
        && last.is_ascii_alphabetic()
    {
        let codes = run(i64::from(*first), i64::from(*last)).filter_map(|code| u8::try_from(code).ok());
        return Some(codes.map(|code| char::from(code).to_string()).collect());
    }
    let (first, last) = (from.parse::<i32>().ok()?.into(), to.parse::<i32>().ok()?.into());
    let is_padded =
        |end: &&str| end.trim_start_matches('-').len() > 1 && end.trim_start_matches('-').starts_with('0');
    let width = if [from, to].iter().any(is_padded) { from.len().max(to.len()) } else { 0 };
    let is_long = i64::abs_diff(first, last) / u64::from(step) >= MAX_SEQUENCE;
    let numbers: Vec<i64> = if is_long { vec![first, last] } else { run(first, last).collect() };
    Some(numbers.into_iter().map(|number| format!("{number:0width$}", width = width.min(64))).collect())
}

/// Joins adjacent text again, so that tilde expansion sees all of `~user/`.
fn rejoined(pieces: Vec<Piece>) -> Vec<Piece> {
    let mut joined: Vec<Piece> = Vec::new();
    for piece in pieces {
        match (joined.last_mut(), piece) {
            (Some(Piece::Bare(last)), Piece::Bare(text)) => last.to_mut().push_str(&text),
            (_, piece) => joined.push(piece),
        }
    }
    joined
}
