//! Splits shell text into simple commands that can be joined again with some of them replaced.

use std::iter::Peekable;
use std::str::Chars;

use crate::text::is_variable_name;

/// A simple command, as it is written.
#[derive(Debug, Default, PartialEq)]
pub struct WrittenCommand {
    /// The words, which keep their quotes.
    pub words: Vec<String>,
    /// The operator or line break after it.
    pub separator: String,
}

/// The steps in `text`, without comments and empty lines.
pub fn steps(text: &str) -> Vec<WrittenCommand> {
    let text = text.replace("\r\n", "\n").replace("\\\n", "");
    let mut characters = text.chars().peekable();
    let (mut steps, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        let is_in_word = match character {
            '#' if word.is_empty() => {
                while characters.next_if(|next| *next != '\n').is_some() {}
                continue;
            }
            '&' => word.ends_with(['>', '<']) || next == Some('>'),
            '(' => word.ends_with(['$', '=', '<', '>']) || next == Some('('),
            _ => !" \t\n;|)".contains(character),
        };
        if is_in_word {
            take(character, &mut characters, &mut word);
            continue;
        }
        if !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if !character.is_whitespace() || (character == '\n' && !words.is_empty()) {
            let mut separator = character.to_string();
            separator.extend(characters.next_if(|next| *next == character && ";&|".contains(character)));
            steps.push(WrittenCommand { words: std::mem::take(&mut words), separator });
        } else if character == '\n' && steps.last().is_some_and(|step: &WrittenCommand| step.separator == ")")
        {
            steps.push(WrittenCommand { words: Vec::new(), separator: "\n".to_owned() });
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    steps.extend((!words.is_empty()).then(|| WrittenCommand { words, separator: String::new() }));
    steps
}

/// Adds `first` to `word`, with all that it quotes or encloses.
fn take(first: char, characters: &mut Peekable<Chars<'_>>, word: &mut String) {
    let follows_dollar = word.ends_with('$');
    word.push(first);
    let closer = match first {
        '\\' => return word.extend(characters.next()),
        '\'' | '"' | '`' => first,
        '(' => ')',
        '{' if follows_dollar => '}',
        _ => return,
    };
    while let Some(character) = characters.next() {
        let nests = match first {
            '\'' => false,
            '"' => character == '\\' || (character == '(' && word.ends_with('$')),
            _ => true,
        };
        if character == closer {
            return word.push(character);
        } else if nests {
            take(character, characters, word);
        } else {
            word.push(character);
        }
    }
}

/// `word` without its quotes.
pub fn unquoted(word: &str) -> String {
    shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.join(" "))
}

/// `text` as one word in which variables are still expanded.
pub fn expandable(text: &str) -> String {
    if text.contains('$') {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`"))
    } else {
        crate::process::quote(text)
    }
}

/// The name and value, if `word` sets a variable.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| is_variable_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_inside_quotes_substitutions_and_redirections_split_nothing() {
        let text = "A=$(a 'b;)' | c) d \"e && $(f \")\")\" 2>&1 && g \\\n h # i; j\n\nk";
        let found: Vec<_> = steps(text).into_iter().map(|it| it.words.join("~") + &it.separator).collect();
        assert_eq!(found, ["A=$(a 'b;)' | c)~d~\"e && $(f \")\")\"~2>&1&&", "g~h\n", "k"]);
    }
}
