//! What `echo` and `printf` print.

use crate::shell::limits::{Budget, Limited};
use crate::shell::sentinels::NUMBER;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::escapes::{Escapes, decode};
use crate::text::{UNKNOWN, shell_quote};

pub fn echo(words: &[Spanned]) -> String {
    let is_option = |word: &&Spanned| {
        word.text.strip_prefix('-').is_some_and(|letters| {
            !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter))
        })
    };
    let (options, words) = words.split_at(words.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let line = words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    let line = if has('e') { decode(&line, Escapes::Echo) } else { line };
    if has('n') { line } else { line + "\n" }
}

/// What `printf` prints for `words`, a format and its arguments. The format repeats until no arguments are left.
pub fn format(words: &[Spanned], budget: &Budget) -> Limited<String> {
    let Some((format, mut arguments)) = words.split_first() else { return Ok(String::new()) };
    let mut printed = String::new();
    loop {
        budget.spend(format.text.len())?;
        let unused = arguments.len();
        let mut rest = format.text.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            printed.push_str(&decode(before, Escapes::Quote));
            let mut letters = after
                .trim_start_matches(|next: char| next.is_ascii_digit() || "-+ #.".contains(next))
                .chars();
            let conversion = letters.next();
            rest = letters.as_str();
            let mut argument = || arguments.split_off_first().map_or("", |argument| &argument.text);
            match conversion {
                Some('%') => printed.push('%'),
                Some('s') => printed.push_str(argument()),
                Some('b') => printed.push_str(&decode(argument(), Escapes::Echo)),
                Some('c') => printed.extend(argument().chars().next()),
                Some('q') => printed.push_str(&shell_quote(argument())),
                Some('d' | 'i' | 'u' | 'x' | 'o' | 'f') => {
                    argument();
                    printed.push(NUMBER);
                }
                _ => printed.push(UNKNOWN),
            }
        }
        printed.push_str(&decode(rest, Escapes::Quote));
        if arguments.is_empty() || arguments.len() == unused {
            return Ok(printed);
        }
    }
}
