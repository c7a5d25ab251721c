//! Operands that come from elsewhere: the input of `xargs`, `parallel` and cmdlets, and defaults.

use super::command::Started;
use super::{Shell, UNKNOWN_LINE};
use crate::paths;
use crate::shell::find::fill;
use crate::shell::limits::Limited;
use crate::shell::program::{Language, Role, Style};
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::text::shell_quote;

/// Options that make each line one item.
const WHOLE_LINES: &str = "-0 --null -d --delimiter -I -i --replace -J";
/// What `parallel` puts before the items that are given as arguments.
const ITEM_LIST: &str = ":::";

impl Shell<'_> {
    /// Adds the operands that a program assumes, or that a cmdlet takes from its input.
    pub(super) fn add_implied_operands(&self, started: &mut Started) {
        let arguments = &mut started.arguments;
        let program = &mut arguments.entry.program;
        let slots = &program.operands.slots;
        let Some(&(role, _)) = slots.iter().find(|(_, repeats)| *repeats).or(slots.first()) else { return };
        let is_cmdlet = program.style == Style::Windows;
        let takes_input = is_cmdlet && std::mem::take(&mut program.feeds);
        let implied = match (&self.stdin, &program.default) {
            (Some(input), _) if takes_input => input.text.lines().map(str::to_owned).collect(),
            (None, Some(default)) => vec![default.clone()],
            _ => Vec::new(),
        };
        if arguments.in_role(role).next().is_none() {
            let span = &started.words[0].span;
            arguments.positions.extend(implied.into_iter().map(|text| (role, Spanned::new(text, span))));
        }
        // Cmdlets expand `~` and wildcards themselves, whatever the quotes.
        let paths = arguments.values.iter_mut().chain(&mut arguments.positions).filter(|_| is_cmdlet);
        for (_, word) in
            paths.filter(|(role, _)| !matches!(role, Role::Text | Role::Content | Role::Code | Role::Encoded))
        {
            let path = paths::expand_tilde(&word.text, &self.value("HOME"));
            word.text = sentinels::pattern(&path.replace('\\', "/"));
        }
    }

    /// Runs the command of `xargs` or `parallel` on its items.
    pub(super) fn feed(&mut self, started: &Started) -> Limited {
        let arguments = &started.arguments;
        let is_text = arguments.entry.program.operands.slots.contains(&(Role::Shell, true));
        let words: Vec<_> = arguments.in_role(Role::Shell).chain(&arguments.command).cloned().collect();
        let (command, listed) =
            words.split_at(words.iter().take_while(|word| !word.text.starts_with(ITEM_LIST)).count());
        let input = arguments
            .in_role(Role::Read)
            .next()
            .map_or_else(|| self.stdin.clone(), |file| self.contents(file));
        let input = input.as_ref().map_or(UNKNOWN_LINE, |input| &input.text);
        self.budget.spend(input.len())?;
        let items = match listed {
            [first, rest @ ..] if first.text == ITEM_LIST => rest
                .iter()
                .map(|word| word.text.clone())
                .filter(|text| !text.starts_with(ITEM_LIST))
                .collect(),
            [_, ..] => split(UNKNOWN_LINE, true),
            [] => split(input, is_text || arguments.has(WHOLE_LINES)),
        };
        let named = arguments
            .in_role(Role::Placeholder)
            .next()
            .map(|word| word.text.as_str())
            .filter(|text| !text.is_empty());
        let placeholder = named.or((is_text || arguments.has("-i --replace")).then_some("{}"));
        let placeholder =
            placeholder.filter(|placeholder| command.iter().any(|word| word.text.contains(placeholder)));
        let outer = self.stdin.take();
        let one_by_one = is_text || placeholder.is_some() || arguments.has("-n --max-args -L");
        for batch in items.chunks(if one_by_one { 1 } else { items.len().max(1) }) {
            // In shell text an item is one word, unless it is the command itself.
            let is_argument =
                is_text && command.first().is_some_and(|first| Some(first.text.as_str()) != placeholder);
            let batch: Vec<_> =
                batch.iter().map(|item| if is_argument { shell_quote(item) } else { item.clone() }).collect();
            let mut words = fill(command, placeholder.unwrap_or(ITEM_LIST), &batch[0], self.budget)?;
            if placeholder.is_none() {
                words.extend(batch.iter().map(|text| Spanned::new(text.clone(), &started.span)));
            }
            match Spanned::join(&words, " ") {
                Some(text) if is_text => self.child(Language::Shell, None, |shell| shell.evaluate(&text))?,
                Some(text) if command.is_empty() => self.print(&(text.text + "\n"))?,
                _ => self.start_wrapped(&words)?,
            }
        }
        // With no items, most versions still run the command once.
        if items.is_empty() {
            self.start_wrapped(command)?;
        }
        self.stdin = outer;
        Ok(())
    }
}

fn split(input: &str, whole_lines: bool) -> Vec<String> {
    let lines = input.lines().filter(|line| !line.is_empty());
    let words = |line: &str| match whole_lines || sentinels::is_pattern(line) {
        true => vec![line.to_owned()],
        false => shlex::split(line).unwrap_or_else(|| vec![line.to_owned()]),
    };
    lines.flat_map(words).collect()
}
