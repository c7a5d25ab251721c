//! Writes values into a rule's shell command so that each stays one argument, whatever quotes are around it.

use crate::rules::Shell;
use crate::{paths, process};

/// The quotes that are open at some point of a command.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Quoting {
    Bare,
    Single,
    Double,
}

/// Shell text that stands for the variables `names`, as one word each, after the text `before`.
pub fn references(names: &[String], before: &str) -> String {
    let each = |form: &dyn Fn(&String) -> String, between: &str| {
        names.iter().map(form).collect::<Vec<_>>().join(between)
    };
    let quoted = || each(&|name| format!("\"${{{name}}}\""), " ");
    match quoting(before, Shell::Posix) {
        // Inside the script of a nested shell, as in `sh -c '…'`, the inner shell must be the one to expand the
        // variables.
        (outer @ (Quoting::Single | Quoting::Double), start) if starts_a_script(&before[..start]) => {
            let script = &before[start + 1..];
            match outer {
                Quoting::Single => references(names, script).replace('\'', r"'\''"),
                _ => {
                    references(names, &script.replace("\\\"", "\"")).replace('"', "\\\"").replace('$', "\\$")
                }
            }
        }
        (Quoting::Bare, _) => quoted(),
        (Quoting::Single, _) => format!("'{}'", quoted()),
        (Quoting::Double, _) => each(&|name| format!("${{{name}}}"), "\" \""),
    }
}

/// `values` quoted for the platform's shell, after the text `before`.
pub fn as_typed(values: &[String], before: &str) -> String {
    let words = values.iter().map(|value| process::quote(value)).collect::<Vec<_>>().join(" ");
    match quoting(before, Shell::Native).0 {
        _ if words == values.concat() => words,
        Quoting::Double => format!("\"{words}\""),
        Quoting::Single if cfg!(unix) => format!("'{words}'"),
        _ => words,
    }
}

/// The quotes that are open at the end of `text`, and where they were opened.
fn quoting(text: &str, shell: Shell) -> (Quoting, usize) {
    let is_posix = shell.is_posix();
    let mut current = (Quoting::Bare, 0);
    let mut enclosing = Vec::new();
    let mut in_backticks = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (current.0, character) {
            (Quoting::Single, '\'') | (Quoting::Double, '"') => current = (Quoting::Bare, at),
            (Quoting::Single, _) => {}
            (_, '\\') if is_posix => drop(characters.next()),
            (Quoting::Bare, '\'') if is_posix => current = (Quoting::Single, at),
            (Quoting::Bare, '"') => current = (Quoting::Double, at),
            (outer, '(') if is_posix && (outer == Quoting::Bare || text[..at].ends_with('$')) => {
                enclosing.push(std::mem::replace(&mut current, (Quoting::Bare, at)));
            }
            (_, '`') if is_posix => {
                in_backticks = !in_backticks;
                if in_backticks {
                    enclosing.push(std::mem::replace(&mut current, (Quoting::Bare, at)));
                } else {
                    current = enclosing.pop().unwrap_or(current);
                }
            }
            // Skip a shell comment, since an apostrophe there does not open a quote.
            (Quoting::Bare, '#')
                if is_posix && text[..at].chars().next_back().is_none_or(char::is_whitespace) =>
            {
                characters.find(|(_, character)| *character == '\n');
            }
            (Quoting::Bare, ')') => current = enclosing.pop().unwrap_or(current),
            _ => {}
        }
    }
    current
}

/// Whether the word after `text` is run as shell code.
fn starts_a_script(text: &str) -> bool {
    let mut words = text.split_whitespace().rev();
    match words.next() {
        Some("eval") => true,
        Some(flags) if flags.starts_with('-') && flags.ends_with('c') => {
            words.take(4).any(|word| matches!(paths::file_name(word), "sh" | "bash" | "dash" | "zsh" | "ksh"))
        }
        _ => false,
    }
}
