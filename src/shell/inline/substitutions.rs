//! The text that a sed or Perl script puts into the files that it edits in place.

/// The replacement of each `s` command in `code`, and the text of each `a`, `i` and `c`, one to a line.
pub fn inserted_text(code: &str) -> String {
    let mut inserted = String::new();
    let mut rest = code;
    loop {
        rest = skip_address(rest);
        let mut characters = rest.chars();
        let Some(command) = characters.next() else { return inserted };
        let after = characters.as_str();
        let text;
        (text, rest) = match (command, characters.next()) {
            ('s', Some(delimiter)) if delimiter.is_ascii_punctuation() => {
                let (_pattern, replacement) = up_to(characters.as_str(), delimiter);
                let (replacement, flags) = up_to(replacement, delimiter);
                (replacement, next_command(flags))
            }
            ('a' | 'i' | 'c', Some(' ' | '\\')) => up_to(after.trim_start_matches(['\\', '\n', ' ']), '\n'),
            _ => ("", next_command(after)),
        };
        if !text.is_empty() {
            inserted += &text.replace("\\n", "\n").replace('\\', "");
            inserted.push('\n');
        }
    }
}

fn skip_address(mut code: &str) -> &str {
    loop {
        code = code.trim_start_matches(|next: char| next.is_ascii_digit() || "$,!~+{}; \t\n".contains(next));
        let Some(pattern) = code.strip_prefix('/') else { return code };
        code = up_to(pattern, '/').1;
    }
}

fn next_command(code: &str) -> &str {
    code.split_once([';', '\n']).map_or("", |(_, rest)| rest)
}

/// The text before and after the first `delimiter` that no backslash escapes.
fn up_to(text: &str, delimiter: char) -> (&str, &str) {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == delimiter {
            return (&text[..at], characters.as_str());
        } else if character == '\\' {
            characters.next();
        }
    }
    (text, "")
}
