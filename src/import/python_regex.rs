//! Respells the parts of a Python regex that rules would refuse or read differently.

pub fn translate(pattern: &str) -> String {
    let mut regex = String::new();
    // Where the members of the open character class begin.
    let mut class_start = None;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let rest = &pattern[at + character.len_utf8()..];
        match (character, class_start) {
            ('\\', _) => match characters.next().map(|(_, escaped)| escaped) {
                Some('Z') => regex.push_str(r"\z"),
                // In Python, `\<` and `\>` are plain characters. In a rule's regex they would be word boundaries, so
                // drop the backslash.
                Some(plain @ ('<' | '>')) => regex.push(plain),
                escaped => regex.extend(['\\'].into_iter().chain(escaped)),
            },
            ('[', None) => {
                class_start = Some(at + 1 + usize::from(rest.starts_with('^')));
                regex.push('[');
            }
            (']', Some(start)) if at > start => {
                class_start = None;
                regex.push(']');
            }
            ('[' | '&' | '~', Some(_)) => regex.extend(['\\', character]),
            ('{', None) if !starts_with_count(rest) => regex.push_str(r"\{"),
            ('{', None) if rest.starts_with(',') => regex.push_str("{0"),
            _ => regex.push(character),
        }
    }
    regex
}

/// Whether `text`, which follows a `{`, makes it a repetition. Any other brace is a plain character.
fn starts_with_count(text: &str) -> bool {
    text.split_once('}').is_some_and(|(count, _)| {
        !count.is_empty() && count.replacen(',', "", 1).chars().all(|digit| digit.is_ascii_digit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Python's `re.search` gives these answers.
    #[test]
    fn a_pattern_matches_what_it_does_in_python() {
        for (pattern, matching, other) in [
            (r"catch\s*{\s*}", "catch { }", "catch { a }"),
            (r"\.env\Z", ".env", ".envrc"),
            (r"^a{,2}b{2}$", "abb", "aaabb"),
            (r"\<div\>", "<div>", "div"),
            (r"^[[&&]+$", "[&", "a"),
            (r"^[]{]$", "{", "a"),
        ] {
            let regex = regex::Regex::new(&translate(pattern)).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }
}
