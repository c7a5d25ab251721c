//! The operators of `${name…}` that edit a value: trimming, replacing, changing case and slicing.

use crate::shell::limits::{Budget, Limited};
use crate::shell::sentinels::{self, BRACKET, QUESTION, STAR};
use crate::text::{UNKNOWN, is_known};

/// The result of editing a longer value is unknown, since matching a pattern takes more than linear time.
const MAX_EDITED_BYTES: usize = 256;

/// Applies `operator` to `value`. The result is unknown if an input is, or the operator is unsupported.
pub fn apply(
    value: &str,
    operator: &str,
    operand: &str,
    replacement: &str,
    budget: &Budget,
) -> Limited<String> {
    if value.len().max(operand.len()) > MAX_EDITED_BYTES || !is_known(value) || !is_known(operand) {
        return Ok(UNKNOWN.into());
    }
    let (text, pattern): (Vec<char>, Vec<char>) = (value.chars().collect(), operand.chars().collect());
    let end = text.len();
    let searches = if operator.starts_with('/') { end } else { 1 };
    budget.spend((end + 1) * (pattern.len() + replacement.len() + searches))?;
    let fits = |from: usize, to: usize| matches(&pattern, &text[from..to]);
    let mut prefixes = (0..=end).filter(|to| fits(0, *to));
    let mut suffixes = (0..=end).filter(|from| fits(*from, end));
    let replace_prefix = |to| replacement.to_owned() + &String::from_iter(&text[to..]);
    let replace_suffix = |from| String::from_iter(&text[..from]) + replacement;
    let (initial, rest) = value.split_at(value.ceil_char_boundary(1));
    Ok(match operator {
        "#" => prefixes.next().map_or(value.to_owned(), replace_prefix),
        "##" | "/#" => prefixes.next_back().map_or(value.to_owned(), replace_prefix),
        "%" => suffixes.next_back().map_or(value.to_owned(), replace_suffix),
        "%%" | "/%" => suffixes.next().map_or(value.to_owned(), replace_suffix),
        "/" | "//" => {
            let (mut edited, mut from) = (String::new(), 0);
            while from < end {
                if let Some(to) = (from + 1..=end).rfind(|to| fits(from, *to)) {
                    edited.push_str(replacement);
                    from = to;
                    if operator == "/" {
                        break;
                    }
                } else {
                    edited.push(text[from]);
                    from += 1;
                }
            }
            edited + &String::from_iter(&text[from..])
        }
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => initial.to_uppercase() + rest,
        "," => initial.to_lowercase() + rest,
        ":" => slice(&text, operand).map_or(UNKNOWN.into(), String::from_iter),
        _ => UNKNOWN.into(),
    })
}

/// The items that `offset` or `offset:length` picks.
pub fn slice<'a, T>(items: &'a [T], range: &str) -> Option<&'a [T]> {
    let (offset, length) =
        range.split_once(':').map_or((range, None), |(offset, length)| (offset, Some(length)));
    let place = |number: &str, from: usize| {
        let number: isize =
            if number.is_empty() { 0 } else { number.trim_matches([' ', '(', ')']).parse().ok()? };
        let base = if number < 0 { items.len() } else { from };
        Some(base.checked_add_signed(number).map_or(items.len(), |place| place.min(items.len())))
    };
    let start = place(offset, 0)?;
    items.get(start..length.map_or(Some(items.len()), |length| place(length, start))?)
}

/// Whether `pattern`, whose wildcards are sentinels, matches all of `text`.
fn matches(pattern: &[char], text: &[char]) -> bool {
    let (mut at, mut read) = (0, 0);
    let mut retry = None;
    while read < text.len() {
        if pattern.get(at) == Some(&STAR) {
            at += 1;
            retry = Some((at, read));
        } else if let Some(length) = matches_one(&pattern[at..], text[read]) {
            (at, read) = (at + length, read + 1);
        } else if let Some((after_star, tried)) = &mut retry {
            *tried += 1;
            (at, read) = (*after_star, *tried);
        } else {
            return false;
        }
    }
    pattern[at..].iter().all(|character| *character == STAR)
}

/// If the first item of `pattern` matches `character`, returns the length of that item.
fn matches_one(pattern: &[char], character: char) -> Option<usize> {
    match pattern {
        [BRACKET, rest @ ..] => {
            let length = rest.iter().skip(1).position(|close| *close == ']')? + 1;
            let (negated, set) = match &rest[..length] {
                ['!' | '^', set @ ..] => (true, set),
                set => (false, set),
            };
            let in_range =
                set.windows(3).any(|range| range[1] == '-' && (range[0]..=range[2]).contains(&character));
            let listed = set.contains(&character) || set.contains(&sentinels::wildcard(character));
            ((in_range || listed) != negated).then_some(length + 2)
        }
        [first, ..] => (*first == QUESTION || *first == character).then_some(1),
        [] => None,
    }
}
