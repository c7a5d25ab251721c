//! Readable ids for imported rules.

use crate::event::EventName;

const MAX_ID_BYTES: usize = 48;

const SCRIPT_EXTENSIONS: &[&str] =
    &["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "ps1", "cmd"];

/// Helper programs and shell keywords, which say nothing about a hook's purpose and so make poor ids.
const PLUMBING: &[&str] = &[
    "bash", "bun", "bunx", "case", "cat", "cd", "command", "do", "done", "echo", "else", "env", "esac",
    "exec", "exit", "fi", "grep", "head", "if", "jq", "node", "npm", "npx", "pnpm", "printf", "python",
    "python3", "read", "run", "sh", "tail", "test", "then", "true", "uv", "uvx", "while", "xargs", "yarn",
];

/// A name for a hook, taken from its script, its status message, its main program, or else its event.
pub fn of_command(command: &str, status: Option<&str>, event: EventName) -> String {
    let status = status.filter(|status| !slug(status).is_empty());
    match script(command).or(status).or_else(|| main_program(command)) {
        Some(name) => name.to_owned(),
        None => format!("{} hook", of_event(event)),
    }
}

/// `PreToolUse` as `pre-tool-use`.
pub fn of_event(event: EventName) -> String {
    crate::text::words_of_name(event.into()).join("-")
}

/// The words of `name` in lower case, joined by hyphens.
pub fn slug(name: &str) -> String {
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    slug.truncate(MAX_ID_BYTES);
    slug.trim_end_matches('-').to_owned()
}

fn script(command: &str) -> Option<&str> {
    command.split_whitespace().find_map(|word| {
        let path = word.trim_matches(['"', '\'', ';', '(', ')']);
        let name = path.rsplit(['/', '\\']).next()?;
        let stem = match name.rsplit_once('.') {
            Some((stem, extension)) if SCRIPT_EXTENSIONS.contains(&extension) => stem,
            _ if path.contains("hooks/") => name,
            _ => return None,
        };
        stem.starts_with(|letter: char| letter.is_ascii_alphanumeric()).then_some(stem)
    })
}

fn main_program(command: &str) -> Option<&str> {
    const LAUNCHERS: &[&str] =
        &["bunx", "do", "exec", "if", "npm", "npx", "pnpm", "run", "then", "uv", "uvx", "xargs", "yarn"];
    let is_name = |word: &str| {
        word.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_:".contains(letter))
    };
    // Separators inside quotes belong to a pattern or a message.
    let unquoted = command.split(['\'', '"']).step_by(2).enumerate();
    let commands = unquoted
        .flat_map(|(part, text)| text.split(['|', ';', '&', '\n', '(', '{']).skip(usize::from(part > 0)));
    let mut programs = commands.filter_map(|command| {
        let mut words = command.split_whitespace();
        words.find(|word| !LAUNCHERS.contains(word) && !word.starts_with('-'))?.rsplit('/').next()
    });
    programs.find(|program| is_name(program) && !PLUMBING.contains(program))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_is_named_after_what_it_does() {
        for (command, status, name) in [
            (
                r#"uv run --quiet python "$CLAUDE_PROJECT_DIR"/.claude/hooks/check_env.py 2>/dev/null"#,
                None,
                "check-env",
            ),
            (".cursor/hooks/audit", None, "audit"),
            ("jq -r '.tool_input.file_path | tostring' | xargs npx prettier --write", None, "prettier"),
            ("[ -f .env ] && npm run lint >/dev/null", None, "lint"),
            ("make fmt", Some("Formatting files…"), "formatting-files"),
            ("echo 'no; never' >&2; exit 2", None, "pre-tool-use-hook"),
        ] {
            assert_eq!(slug(&of_command(command, status, EventName::PreToolUse)), name, "{command}");
        }
    }
}
