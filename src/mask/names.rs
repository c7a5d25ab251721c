//! Tells from the name of a variable, option or key whether its value is a secret.

use super::tables::{ABOUT_A_SECRET, KEY_KINDS, PASSWORD_ENDINGS, SECRET_ENDINGS, SECRET_LAST_PARTS};

/// Whether `name` is the name of a secret, in any case and with any separators.
pub fn is_secret_name(name: &str) -> bool {
    let Some(last) = parts(name).next() else { return false };
    if is_one_of(last, ABOUT_A_SECRET) || name.starts_with("--no-") || name == "PWD" {
        return false;
    }
    if last.eq_ignore_ascii_case("key") {
        // A sort key or a cache key is no secret, but `STRIPE_KEY` is.
        let is_variable = name.contains('_') && last == "KEY";
        return is_variable || parts(name).skip(1).any(|part| is_one_of(part, KEY_KINDS));
    }
    is_one_of(last, SECRET_LAST_PARTS)
        || parts(name).any(|part| is_password(part) || ends_with_one_of(part, SECRET_ENDINGS))
}

/// Whether `name` names a password. A person chooses a password, so its value may look like an ordinary word.
pub fn is_password(name: &str) -> bool {
    ends_with_one_of(name, PASSWORD_ENDINGS)
}

/// Splits a `snake_case`, `kebab-case` or `camelCase` name into its parts, and yields the last part first.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_end_matches(['_', '-']);
        let starts_part = |pair: &[u8]| matches!(pair, [b'_' | b'-', _] | [b'a'..=b'z', b'A'..=b'Z']);
        let start = rest.as_bytes().windows(2).rposition(starts_part).map_or(0, |before| before + 1);
        let part;
        (rest, part) = rest.split_at(start);
        (!part.is_empty()).then_some(part)
    })
}

fn is_one_of(part: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(part))
}

fn ends_with_one_of(part: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        let start = part.len().checked_sub(ending.len());
        start.is_some_and(|start| part.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes()))
    })
}
