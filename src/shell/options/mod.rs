//! Sorts a command's words into options and operands as the program itself would, and gives each
//! the role that the program's table names.

mod finish;

use std::collections::BTreeSet;

use super::program::{Names, Program, Role, Slot, Style};
use super::sentinels;
use super::spanned::Spanned;
use super::table::{NamedProgram, ProgramTables};
use crate::effects::{Flag, Operand, Span};
use crate::text::is_known;

/// No program takes more switches than this in one word, so the rest must be some option's value.
const MAX_BUNDLE: usize = 16;

/// The usual suffixes of backup files. After an option such as `sed -i`, such a word is the option's value.
const BACKUP_SUFFIXES: &[&str] = &[
    "",
    "~",
    ".back",
    ".backup",
    ".bak",
    ".bk",
    ".bkp",
    ".old",
    ".orig",
    ".original",
    ".save",
    ".tmp",
    "_bak",
];

/// A command's arguments, parsed by its table.
#[derive(Default)]
pub struct Arguments {
    /// The table of the last subcommand found, with its `when` entries applied.
    pub entry: NamedProgram,
    pub flags: Vec<Flag>,
    pub operands: Vec<Operand>,
    /// The values of the options, each with its role.
    pub values: Vec<(Role, Spanned)>,
    /// The operands other than subcommand words, each with its role.
    pub positional: Vec<(Role, Spanned)>,
    /// The words of the wrapped command, if the program runs one.
    pub command: Vec<Spanned>,
    /// An unknown option came before `command`, whose first word may be that option's value.
    pub command_may_be_value: bool,
    /// How many words come after the last subcommand.
    pub words_after: usize,
    pub inert: bool,
}

impl Arguments {
    pub fn all(&self) -> impl Iterator<Item = (Role, &Spanned)> {
        self.values.iter().chain(&self.positional).map(|(role, word)| (*role, word))
    }

    pub fn in_role(&self, wanted: Role) -> impl Iterator<Item = &Spanned> {
        self.all().filter(move |(role, _)| *role == wanted).map(|(_, word)| word)
    }

    /// Whether the program joins its operands into shell text, as `ssh` and `watch` do.
    pub fn joins_shell_text(&self) -> bool {
        self.entry.program.operands.slots.contains(&Slot { role: Role::Shell, repeats: true })
    }

    /// Whether one of the space-separated options in `names` is in force.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|flag| names.split(' ').any(|name| flag.name == name))
    }
}

/// Reads `words`, which come after the program's name.
pub fn parse(entry: NamedProgram, words: &[Spanned], tables: ProgramTables) -> Arguments {
    let (style, abbreviates) = (entry.program.style, entry.program.abbreviates);
    let found = Arguments { entry, words_after: words.len(), ..Arguments::default() };
    let mut parser = OptionParser { found, words, style, abbreviates, ..OptionParser::default() };
    parser.read(tables);
    parser.finish()
}

/// What a table says of one option.
#[derive(Clone, Copy, Default)]
struct OptionSpec {
    role: Option<Role>,
    attached: bool,
    pair: bool,
}

#[derive(Default)]
struct OptionParser<'a> {
    found: Arguments,
    /// The words not yet read.
    words: &'a [Spanned],
    /// The tables of the parent commands whose options are still accepted after the subcommand.
    parents: Vec<Program>,
    style: Style,
    abbreviates: bool,
    /// For each item of `found.values`, the name of the option that it was given to.
    value_options: Vec<String>,
    /// The indexes of the current table's `when` entries that an option has triggered.
    triggered: BTreeSet<usize>,
    options_ended: bool,
    after_unknown_option: bool,
    past_subcommands: bool,
}

impl<'a> OptionParser<'a> {
    fn read(&mut self, tables: ProgramTables) {
        if let (Style::Tar, [first, ..]) = (self.style, self.words)
            && first.text.bytes().all(|byte| byte.is_ascii_alphabetic())
        {
            self.next_word();
            self.tar_bundle(first);
        }
        while let Some(word) = self.next_word() {
            let may_be_value = std::mem::take(&mut self.after_unknown_option);
            if self.options_ended || !self.is_option(&word.text) {
                self.operand(word, may_be_value, tables);
            } else if word.text == "--" {
                self.add_flag("--", None, &word.span);
                self.options_ended = true;
                if self.waits_for_dashes()
                    && let Some(program) = self.next_word()
                {
                    self.take_wrapped_command(program.clone());
                }
            } else {
                self.option(word);
            }
        }
    }

    fn next_word(&mut self) -> Option<&'a Spanned> {
        self.words.split_off_first()
    }

    fn is_option(&self, text: &str) -> bool {
        match text.as_bytes() {
            [b'-', _, ..] => true,
            [b'+' | b'/', _, ..] => {
                self.lookup(&self.unabbreviated(text.split(':').next().unwrap_or(text))).is_some()
            }
            _ => false,
        }
    }

    /// The tables in force, innermost first.
    fn tables(&self) -> impl Iterator<Item = &Program> {
        [&self.found.entry.program].into_iter().chain(self.parents.iter().rev())
    }

    fn lookup(&self, name: &str) -> Option<OptionSpec> {
        self.tables().find_map(|table| {
            let role = table.values.iter().find(|(_, names)| names.contains(name)).map(|(role, _)| *role);
            let (attached, pair) = (table.attached.contains(name), table.pairs.contains(name));
            let role = role.or((attached || pair).then_some(Role::Text));
            let listed = role.is_some() || switches(table).any(|names| names.contains(name));
            listed.then_some(OptionSpec { role, attached, pair })
        })
    }

    /// Expands an abbreviated option to the name in the table. Other text is returned as it is.
    fn unabbreviated(&self, typed: &str) -> String {
        let windows = self.style == Style::Windows;
        if !(windows || (self.abbreviates && typed.starts_with("--"))) {
            return typed.to_owned();
        }
        let lists = self.tables().flat_map(|table| {
            table.values.values().chain(switches(table)).chain([&table.attached, &table.pairs])
        });
        let fits = |name: &&str| match name.get(..typed.len()) {
            Some(start) if windows => start.eq_ignore_ascii_case(typed),
            start => start == Some(typed),
        };
        // Any choice is safe for an ambiguous abbreviation, since the program would reject it.
        let shortest = lists.flat_map(Names::iter).filter(fits).min_by_key(|name| name.len());
        shortest.map(str::to_owned).unwrap_or_else(|| match typed.strip_prefix("--no-") {
            Some(rest) if !rest.is_empty() && !rest.starts_with("no-") => {
                format!("--no-{}", &self.unabbreviated(&format!("--{rest}"))[2..])
            }
            _ => typed.to_owned(),
        })
    }

    fn option(&mut self, word: &Spanned) {
        let is_long = word.text.starts_with("--");
        let separator = if self.style == Style::Windows && !is_long { ':' } else { '=' };
        let (typed, attached) = word.text.split_once(separator).unzip();
        let name = self.unabbreviated(typed.unwrap_or(&word.text));
        let is_whole = is_long || matches!(self.style, Style::Words | Style::Windows);
        if is_whole || (name.len() > 2 && self.lookup(&name).is_some()) {
            self.named_option(&name, attached, word);
        } else {
            self.bundle(word);
        }
    }

    /// Reads short options that share one word, as in `-rf` or `-n5`.
    fn bundle(&mut self, word: &Spanned) {
        let (dash, letters) = word.text.split_at(1);
        let mut all_known = true;
        for (index, letter) in letters.char_indices() {
            let name = format!("{dash}{letter}");
            let rest = &letters[index + letter.len_utf8()..];
            let known = self.lookup(&name);
            all_known &= known.is_some();
            let takes_value = known.is_some_and(|known| known.role.is_some());
            let continues = index < MAX_BUNDLE && rest.starts_with(|next: char| next.is_ascii_alphanumeric());
            if takes_value || !continues {
                self.named_option(
                    &name,
                    (!rest.is_empty())
                        .then(|| rest.strip_prefix('=').filter(|value| !value.is_empty()).unwrap_or(rest)),
                    word,
                );
                break;
            }
            self.add_flag(&name, None, &word.span);
        }
        // The word may also be one long option with a single dash, so that is recorded too.
        let (whole, value) = word.text.split_once('=').unzip();
        let whole = whole.unwrap_or(&word.text);
        if !all_known && whole.chars().count() > 2 {
            self.found.flags.push(flag(whole, value, &word.span));
            self.after_unknown_option |= value.is_none() && self.found.values.is_empty();
        }
    }

    /// In `tar czf out dir`, each letter that takes a value takes the next word.
    fn tar_bundle(&mut self, word: &Spanned) {
        for letter in word.text.chars().take(MAX_BUNDLE) {
            self.named_option(&format!("-{letter}"), None, word);
        }
    }

    /// Reads the option `name`, and its value if it takes one.
    fn named_option(&mut self, name: &str, attached: Option<&str>, word: &Spanned) {
        // Go's flag package takes one dash or two.
        let single = name
            .strip_prefix('-')
            .filter(|single| self.style == Style::Words && self.lookup(single).is_some());
        let name = single.unwrap_or(name);
        let known = self.lookup(name);
        let OptionSpec { role, attached: only_attached, pair } = known.unwrap_or_default();
        let mut value = attached.map(|text| word.with_text(text));
        // BSD's `sed -i .bak` takes the next word as a suffix, though GNU's does not. For `cp -S`, only GNU's does.
        let is_suffix_next =
            self.words.first().is_some_and(|next| BACKUP_SUFFIXES.contains(&next.text.as_str()));
        if value.is_none() && role.is_some() && (!only_attached || is_suffix_next) {
            if pair {
                self.next_word();
            }
            value = self.next_word().cloned();
        }
        self.after_unknown_option = known.is_none() && value.is_none();
        self.add_flag(name, value.as_ref().map(|value| value.text.as_str()), &word.span);
        match (role, value) {
            (Some(Role::Command), Some(program)) => self.take_wrapped_command(program),
            (Some(role), Some(value)) => self.add_value(name, role, value),
            _ => {}
        }
    }

    fn add_value(&mut self, name: &str, role: Role, value: Spanned) {
        self.value_options.push(name.to_owned());
        self.found.values.push((role, value));
    }

    fn add_flag(&mut self, name: &str, value: Option<&str>, span: &Span) {
        let flag = flag(name, value, span);
        let entries = self.found.entry.program.when.iter().enumerate();
        self.triggered
            .extend(entries.filter(|(_, when)| when.flags.is_met_by(&flag)).map(|(index, _)| index));
        self.found.flags.push(flag);
    }

    fn operand(&mut self, word: &Spanned, may_be_value: bool, tables: ProgramTables) {
        let subcommand =
            if self.past_subcommands { None } else { tables.subcommand(&self.found.entry.name, &word.text) };
        let key = word.text.split_inclusive('=').next().filter(|key| key.ends_with('='));
        if let Some(entry) = subcommand {
            self.enter_subcommand(entry);
        } else if let Some((key, role)) = key.and_then(|key| Some((key, self.lookup(key)?.role?))) {
            self.add_value(key, role, word.with_text(&word.text[key.len()..]));
        } else {
            self.past_subcommands |= !may_be_value;
            self.found.command_may_be_value |= may_be_value;
            let ends_options = self.found.entry.program.options_first && !may_be_value;
            match self.slots().get(self.found.positional.len()) {
                Some(Slot { role: Role::Command, .. }) if !self.waits_for_dashes() => {
                    return self.take_wrapped_command(word.clone());
                }
                Some(Slot { role: Role::Shell, repeats: true }) => self.options_ended = true,
                // A subcommand that has no table may still be followed by options.
                None if ends_options && self.slots().is_empty() => {
                    self.enter_subcommand(NamedProgram::empty(&self.found.entry.name));
                }
                _ => self.options_ended |= ends_options,
            }
            self.found.positional.push((Role::Text, word.clone()));
        }
        self.found.operands.push(operand(word, may_be_value));
    }

    fn enter_subcommand(&mut self, subcommand: NamedProgram) {
        let parent = std::mem::replace(&mut self.found.entry, subcommand).program;
        let program = &mut self.found.entry.program;
        program.elsewhere |= parent.elsewhere;
        program.hooks.0 = format!("{} {}", program.hooks.0, parent.hooks.0);
        self.found.inert |=
            self.found.flags.iter().any(|flag| parent.options_first && parent.inert.is_surely_met_by(flag));
        if !parent.options_first {
            self.parents.push(parent);
        }
        self.found.words_after = self.words.len();
        self.options_ended = false;
        self.triggered.clear();
        self.found.positional.clear();
        self.found.command_may_be_value = false;
    }

    /// Takes `program` and all remaining words as the wrapped command.
    fn take_wrapped_command(&mut self, program: Spanned) {
        self.found.command =
            [program].into_iter().chain(std::mem::take(&mut self.words).iter().cloned()).collect();
        let plain = self.found.command.iter().filter(|word| !word.text.starts_with('-'));
        self.found.operands.extend(plain.map(|word| operand(word, false)));
    }

    /// Whether a repeating operand comes before the wrapped command, so that only `--` shows where the command starts.
    fn waits_for_dashes(&self) -> bool {
        matches!(self.slots(), [.., before, last] if before.repeats && last.role == Role::Command)
    }

    fn slots(&self) -> &[Slot] {
        let program = &self.found.entry.program;
        let changed = self.triggered.iter().rev().find_map(|index| program.when[*index].operands.as_ref());
        &changed.unwrap_or(&program.operands).slots
    }
}

/// The lists in a table that name options without a value.
fn switches(table: &Program) -> impl Iterator<Item = &Names> {
    [&table.flags, &table.inert].into_iter().chain(table.when.iter().map(|when| &when.flags))
}

pub fn flag(name: &str, value: Option<&str>, span: &Span) -> Flag {
    Flag { name: sentinels::decode(name), value: value.map(sentinels::decode), span: span.clone() }
}

pub fn operand(word: &Spanned, may_be_value: bool) -> Operand {
    Operand { text: sentinels::decode(&word.text), may_be_value, span: word.span.clone() }
}

impl Names {
    pub(in crate::shell) fn contains(&self, name: &str) -> bool {
        self.iter().any(|listed| listed == name)
    }

    /// All the spellings of the option `name`.
    fn spellings(&self, name: &str) -> impl Iterator<Item = &str> {
        let groups = self.0.split_ascii_whitespace().map(|group| group.split('|'));
        groups.filter(move |group| group.clone().any(|listed| listed == name)).flatten()
    }

    /// Whether `flag` is in this list and is not switched off. For example, `--dry-run=false` is switched off.
    fn is_met_by(&self, flag: &Flag) -> bool {
        let is_off = |value: &str| value.eq_ignore_ascii_case("false");
        self.contains(&flag.name) && !flag.value.as_deref().is_some_and(is_off)
    }

    /// Whether `flag` is listed and certain to be on, which `--dry-run=$MODE` is not.
    fn is_surely_met_by(&self, flag: &Flag) -> bool {
        self.is_met_by(flag)
            && flag.value.as_deref().is_none_or(|value| is_known(value) && !["none", "0"].contains(&value))
    }
}
