//! Reads the pattern and the options of `grep` and its like.

use crate::effects::{LinePattern, Search};
use crate::shell::options::Arguments;
use crate::shell::program::{PatternSyntax, Prints, Role};
use crate::shell::sentinels;
use crate::text::is_known;

/// The pattern that the command searches for. `None` if the command is not a search, or its pattern is unknown.
pub fn line_pattern(arguments: &Arguments) -> Option<LinePattern> {
    let syntax = arguments.entry.program.searches?;
    let mut alternatives = Vec::new();
    for word in arguments.in_role(Role::Code) {
        let pattern = sentinels::decode(&word.text);
        if !is_known(&pattern) {
            return None;
        }
        alternatives.extend(pattern.split('\n').map(|line| translated(line, syntax)));
    }
    if alternatives.is_empty() {
        return None;
    }
    let mut regex = alternatives.join("|");
    if arguments.has("-x --line-regexp") {
        regex = format!("^(?:{regex})$");
    } else if arguments.has("-w --word-regexp") {
        regex = format!(r"\b(?:{regex})\b");
    }
    let is_smart = arguments.has("-S --smart-case") && !regex.contains(char::is_uppercase);
    if is_smart || arguments.has("-i --ignore-case") {
        regex.insert_str(0, "(?i)");
    }
    Some(LinePattern { regex, is_inverted: arguments.has("-v --invert-match") })
}

/// Whether the search also prints lines that do not match.
pub fn prints_context(arguments: &Arguments) -> bool {
    arguments.has("-A -B -C --after-context --before-context --context -z")
}

/// Whether `--type` limits the search to source code, rather than to files that often hold secrets, such as JSON.
pub fn is_of_source_code(arguments: &Arguments) -> bool {
    let mut types =
        arguments.flags.iter().filter(|flag| matches!(flag.name.as_str(), "-t" | "--type")).peekable();
    types.peek().is_some()
        && types.all(|flag| {
            !matches!(flag.value.as_deref(), Some("all" | "config" | "json" | "sh" | "toml" | "yaml"))
        })
}

/// `pattern` in the syntax of the `regex` crate.
fn translated(pattern: &str, syntax: PatternSyntax) -> String {
    match syntax {
        PatternSyntax::Fixed => regex_syntax::escape(pattern),
        PatternSyntax::Extended => pattern.to_owned(),
        // In a basic expression these characters are special only after a backslash.
        PatternSyntax::Basic => {
            let mut regex = String::new();
            let mut characters = pattern.chars();
            while let Some(character) = characters.next() {
                let escaped = if character == '\\' { characters.next() } else { None };
                match escaped {
                    Some(next) if "(){}|+?".contains(next) => regex.push(next),
                    Some(next) => regex.extend(['\\', next]),
                    None if "(){}|+?".contains(character) => regex.extend(['\\', character]),
                    None => regex.push(character),
                }
            }
            regex
        }
    }
}

/// Which of the files in a tree the command works on, by its own pattern and options.
pub fn of_command(arguments: &Arguments) -> Search {
    let program = &arguments.entry.program;
    let negated = arguments.in_role(Role::Filter).filter_map(|filter| filter.text.strip_prefix('!'));
    let excluded = arguments.in_role(Role::Exclude).map(|word| word.text.as_str()).chain(negated);
    // ripgrep's second `-u` adds hidden files.
    let is_unrestricted = arguments.flags.iter().filter(|flag| flag.name == "-u").count() > 1;
    Search {
        pattern: line_pattern(arguments),
        filters: Vec::new(),
        skips_hidden: program.skips_hidden && !is_unrestricted,
        skips_ignored: program.skips_ignored,
        excluded: excluded.map(|glob| sentinels::decode(glob).into()).collect(),
    }
}

/// For a command that lists only some files, as `grep -l` does, returns how the command picks those files.
pub fn listing(arguments: &Arguments) -> Option<Search> {
    let program = &arguments.entry.program;
    let is_selective = match program.prints? {
        Prints::Matches => line_pattern(arguments).is_some(),
        Prints::Files => program.skips_hidden || program.skips_ignored,
        _ => false,
    };
    is_selective.then(|| of_command(arguments))
}
