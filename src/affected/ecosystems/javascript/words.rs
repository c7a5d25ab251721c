//! Splits a package's script into commands and words.

/// The words of each simple command in `text`.
pub fn commands(text: &str) -> Vec<Vec<String>> {
    let (mut quote, mut previous) = (None, ' ');
    let is_separator = |character: char| {
        let before = std::mem::replace(&mut previous, character);
        match (quote, character) {
            _ if before == '\\' => {}
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '&') => return before != '>',
            (None, '|' | ';' | '(' | ')' | '\n') => return true,
            _ => {}
        }
        false
    };
    let words = |command: &str| {
        shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect())
    };
    text.split(is_separator).map(words).filter(|words| !words.is_empty()).collect()
}
