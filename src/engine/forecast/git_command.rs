//! A git command, split at its subcommand.

use crate::effects::{Command, Flag, Operand};

#[derive(Clone, Copy)]
pub struct GitCommand<'a> {
    pub command: &'a Command,
    pub subcommand: &'a str,
    /// The subcommand's own. Git itself has a `-c`, a `-C` and a `-p` too.
    flags: &'a [Flag],
    pub operands: &'a [Operand],
}

impl<'a> GitCommand<'a> {
    pub fn of(command: &'a Command) -> Option<Self> {
        let (subcommand, operands) = command.operands.split_first().filter(|_| command.program == "git")?;
        let leading = command.words.iter().skip(1).take_while(|word| word.text != subcommand.text);
        let global_flags = leading.filter(|word| word.text.starts_with('-')).count();
        let flags = command.flags.get(global_flags..).unwrap_or_default();
        Some(Self { command, subcommand: &subcommand.text, flags, operands })
    }

    /// Whether the subcommand is one of the space-separated `names`.
    pub fn is(self, names: &str) -> bool {
        is_among(self.subcommand, names)
    }

    /// Whether it has one of the space-separated options in `names`.
    pub fn has(self, names: &str) -> bool {
        self.flags.iter().any(|flag| is_among(&flag.name, names))
    }

    pub fn value(self, names: &str) -> Option<&'a str> {
        self.flags.iter().rfind(|flag| is_among(&flag.name, names))?.value.as_deref()
    }

    pub fn operand(self, index: usize) -> Option<&'a str> {
        Some(&self.operands.get(index)?.text)
    }

    /// The operands before and after `--`, if it has one.
    pub fn split_at_dashes(self) -> Option<(&'a [Operand], &'a [Operand])> {
        let after = self.command.words.iter().rev().position(|word| word.text == "--")?;
        Some(self.operands.split_at(self.operands.len().saturating_sub(after)))
    }

    /// The name of the branch that a `switch` or `checkout` creates.
    pub fn new_branch(self) -> Option<&'a str> {
        self.value("-b -B -c -C --create --force-create --orphan")
    }
}

pub fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}
