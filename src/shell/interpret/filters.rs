//! Works out how much of its input a command reveals, and which variables a command prints.

use super::command::StartedCommand;
use crate::shell::options::Arguments;
use crate::shell::program::{Prints, Program, Role};
use crate::shell::syntax::{Parameter, Part};

/// Printing at most this many characters of a secret only identifies it, and does not reveal it.
const MAX_HARMLESS_CHARACTERS: usize = 10;

/// Whether some of the program's input reaches its output, even in a changed form.
pub fn passes_input_on(program: &Program) -> bool {
    use Prints::{Base64, Changed, Hex, Input, Lines, Reversed};
    matches!(program.prints, Some(Input | Lines | Changed | Base64 | Hex | Reversed))
        || (program.read_only && program.operands.slots.iter().any(|slot| slot.role == Role::Read))
}

/// Whether the command cuts `NAME=value` lines down to their names or their first few characters.
pub fn hides_values(arguments: &Arguments) -> bool {
    let value_of = |names: &[&str]| {
        let flag = arguments.flags.iter().rfind(|flag| names.contains(&flag.name.as_str()))?;
        flag.value.as_deref()
    };
    let any_code = |test: fn(&str) -> bool| arguments.in_role(Role::Code).any(|code| test(&code.text));
    match arguments.entry.name.as_str() {
        "cut" if arguments.has("--complement") => false,
        "cut" => match value_of(&["-c", "--characters", "-b", "--bytes"]) {
            Some(range) => range.trim_start_matches('1').strip_prefix('-').is_some_and(is_few),
            None => {
                value_of(&["-d", "--delimiter"]) == Some("=") && value_of(&["-f", "--fields"]) == Some("1")
            }
        },
        "head" => value_of(&["-c", "--bytes"]).is_some_and(is_few),
        "awk" => value_of(&["-F", "--field-separator"]) == Some("=") && any_code(prints_first_field),
        "sed" => any_code(replaces_values),
        "grep" | "rg" if arguments.has("-o --only-matching") => {
            arguments.in_role(Role::Code).all(|pattern| matches_only_names(&pattern.text))
        }
        _ => false,
    }
}

fn is_few(count: &str) -> bool {
    count.trim().parse::<usize>().is_ok_and(|count| count <= MAX_HARMLESS_CHARACTERS)
}

/// Whether an awk program prints only the first field, as `/^[A-Z]/ {print $1}` does.
fn prints_first_field(code: &str) -> bool {
    let Some((_, action)) = code.split_once('{') else { return false };
    let action = action.replace("length($2)", "");
    action.contains("$1") && action.matches('$').count() == action.matches("$1").count()
}

/// Whether a sed script starts by removing the values, as `s/=.*/=hidden/` and `s/^(NAME)=.*/\1/` do.
fn replaces_values(script: &str) -> bool {
    let Some(rest) = script.trim_start().strip_prefix('s') else { return false };
    let Some(delimiter) = rest.chars().next() else { return false };
    let mut parts = rest.split(delimiter).skip(1);
    let (Some(pattern), Some(replacement)) = (parts.next(), parts.next()) else { return false };
    let pattern = pattern.trim_end_matches('$');
    let Some(name) = [".*", ".+", r".\+"].iter().find_map(|value| pattern.strip_suffix(value)) else {
        return false;
    };
    let is_any_name = name.chars().all(|character| r"^\()=".contains(character)) || name.contains('[');
    name.trim_end_matches([')', '\\']).ends_with('=') && is_any_name && !replacement.contains('&')
}

/// Whether `pattern` stops before the value of a `NAME=value` line, as `^[A-Z_]*=` and `^[^=]*` do.
fn matches_only_names(pattern: &str) -> bool {
    let name = pattern.replace("[^=]", "").replace("[^#=]", "");
    let name = name.trim_end_matches('=');
    name.starts_with('^') && !name.contains(['.', '=', '|']) && !name.contains("[^") && !name.contains(r"\S")
}

/// Whether the expansion gives away the variable's value, which `${#X}`, `${X:+set}` and `${X:0:4}` do not.
pub fn reveals_value(parameter: &Parameter) -> bool {
    let operand = match parameter.operand.as_slice() {
        [Part::Bare(text)] => text.as_str(),
        _ => "",
    };
    match parameter.operator {
        _ if parameter.prefix == Some('#') => false,
        "+" | ":+" => false,
        ":" => !operand.split_once([':', '-']).is_some_and(|(_, length)| is_few(length)),
        "//" => operand != "?",
        _ => true,
    }
}

/// The variables that `started` prints. An item of `None` stands for the whole environment.
pub fn listed_variables(name: &str, started: &StartedCommand) -> Vec<Option<String>> {
    let arguments = &started.arguments;
    let operands = || arguments.positional.iter().map(|(_, word)| word.text.as_str());
    let is_listing = match name {
        _ if arguments.inert => false,
        "set" => started.words.len() == 1,
        "export" | "declare" | "typeset" => {
            !arguments.has("-f -F") && (arguments.positional.is_empty() || arguments.has("-p"))
        }
        "Get-ChildItem" | "Get-Item" | "Get-Content" => {
            return arguments.all().filter_map(|(_, path)| in_environment_drive(&path.text)).collect();
        }
        _ => arguments.entry.program.prints == Some(Prints::Environment) && !arguments.has("-i"),
    };
    match operands().next() {
        _ if !is_listing => Vec::new(),
        None => vec![None],
        Some(_) => operands().map(|name| Some(name.to_owned())).collect(),
    }
}

/// The variable that a path in PowerShell's `Env:` drive names. `Some(None)` stands for all variables.
fn in_environment_drive(path: &str) -> Option<Option<String>> {
    let (_, name) = path.split_once(':').filter(|(drive, _)| drive.eq_ignore_ascii_case("env"))?;
    let name = name.trim_start_matches('/');
    Some(name.contains(char::is_alphanumeric).then(|| name.to_uppercase()))
}
