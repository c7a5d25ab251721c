//! A git command, split at its subcommand.

use crate::effects::{Command, Flag};
use crate::paths;

#[derive(Debug, Clone, Copy)]
pub struct GitCommand<'a> {
    pub command: &'a Command,
    subcommand_len: usize,
}

impl<'a> GitCommand<'a> {
    /// Treats the first operand of `command` as the subcommand.
    pub fn new(command: &'a Command) -> Self {
        Self { command, subcommand_len: 1 }
    }

    /// `None` unless the operands of `command` begin with the words of `subcommand`.
    pub(super) fn with_subcommand(command: &'a Command, subcommand: &str) -> Option<Self> {
        let subcommand_len = subcommand.split(' ').count();
        let given = command.operands.iter().take(subcommand_len).map(|operand| operand.text.as_str());
        given.eq(subcommand.split(' ')).then_some(Self { command, subcommand_len })
    }

    pub fn subcommand(self) -> &'a str {
        self.command.operands.first().map_or("", |operand| &operand.text)
    }

    /// Whether the subcommand is one of the space-separated `names`.
    pub fn is(self, names: &str) -> bool {
        self.command.program == "git" && is_among(self.subcommand(), names)
    }

    /// The options after the subcommand. Git's own options are left out, since `-C` and `-c` mean something else there.
    fn flags(self) -> &'a [Flag] {
        let global = self.command.words.iter().skip(1).take_while(|word| word.text != self.subcommand());
        self.command.flags.get(global.filter(|word| word.text.starts_with('-')).count()..).unwrap_or_default()
    }

    /// Whether the subcommand has one of the space-separated `options`.
    pub fn has(self, options: &str) -> bool {
        self.flags().iter().any(|flag| is_among(&flag.name, options))
    }

    /// The value of the last option in the command that is among the space-separated `options`.
    pub fn value(self, options: &str) -> Option<&'a str> {
        self.flags().iter().rfind(|flag| is_among(&flag.name, options))?.value.as_deref()
    }

    pub fn operands(self) -> Vec<&'a str> {
        self.command.operands.iter().skip(self.subcommand_len).map(|operand| operand.text.as_str()).collect()
    }

    /// The operands before `--` and those after it. Returns `None` if the command has no `--`.
    pub fn split_operands(self) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
        let words = &self.command.words;
        let dashes = words.iter().position(|word| word.text == "--").filter(|_| self.has("--"))?;
        let mut before = self.operands();
        let after = before.split_off(before.len().saturating_sub(words.len() - dashes - 1));
        Some((before, after))
    }

    /// Whether the command asks a person to choose the changes, as `git add -p` does.
    pub fn is_interactive(self) -> bool {
        self.has("-p --patch --interactive") || (self.is("add stage") && self.has("-i -e --edit"))
    }

    /// Whether this commit takes content from the working tree, instead of committing the index as it is.
    pub fn commits_from_disk(self) -> bool {
        !self.operands().is_empty()
            || self.has("-a --all -o --only --pathspec-from-file")
            || self.is_interactive()
    }

    /// The directory in which an `init`, a `clone` or a `worktree add` makes a working tree.
    pub fn new_tree(self) -> Option<String> {
        let directory = match (self.subcommand(), &self.operands()[..]) {
            ("init", []) => ".",
            ("clone", [url]) => paths::file_name(url).trim_end_matches(".git"),
            ("worktree", [directory, ..]) | (_, [.., directory]) => directory,
            _ => return None,
        };
        Some(paths::join(&self.command.directory, directory))
    }
}

pub(super) fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}
