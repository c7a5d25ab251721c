//! `xargs` and `parallel`, which build commands from the items of their input.

use std::mem;

use super::command::StartedCommand;
use super::{Interpreter, UNKNOWN_LINE};
use crate::shell::find::fill;
use crate::shell::limits::Limited;
use crate::shell::program::Role;
use crate::shell::sentinels;
use crate::shell::spanned::Spanned;
use crate::text::shell_quote;

/// Options that make each line one item.
const WHOLE_LINES: &str = "-0 --null -d --delimiter -I -i --replace -J";
/// The separator after which `parallel` takes its items from its arguments.
const ITEM_LIST: &str = ":::";

impl Interpreter<'_> {
    /// Runs the command of `xargs` or `parallel` on its items.
    pub(super) fn run_xargs(&mut self, started: &StartedCommand) -> Limited {
        let arguments = &started.arguments;
        let is_shell_text = arguments.joins_shell_text();
        let words: Vec<_> = arguments.in_role(Role::Shell).chain(&arguments.command).cloned().collect();
        let (command, listed) =
            words.split_at(words.iter().take_while(|word| !word.text.starts_with(ITEM_LIST)).count());
        let file = arguments.in_role(Role::Read).next();
        let input = file.map_or_else(|| self.stdin.clone(), |file| self.contents(file));
        let input = input.as_ref().map_or(UNKNOWN_LINE, |input| &input.text);
        self.budget.spend(input.len())?;
        let items = match listed {
            [first, rest @ ..] if first.text == ITEM_LIST => rest
                .iter()
                .map(|word| word.text.clone())
                .filter(|text| !text.starts_with(ITEM_LIST))
                .collect(),
            [_, ..] => split(UNKNOWN_LINE, true),
            [] => split(input, is_shell_text || arguments.has(WHOLE_LINES)),
        };
        let named = arguments.in_role(Role::Placeholder).next().map(|word| word.text.as_str());
        let named = named.filter(|text| !text.is_empty());
        let placeholder = named.or((is_shell_text || arguments.has("-i --replace")).then_some("{}"));
        let placeholder =
            placeholder.filter(|placeholder| command.iter().any(|word| word.text.contains(placeholder)));
        let outer = self.stdin.take();
        let origins = if command.is_empty() { Default::default() } else { mem::take(&mut self.flow.input) };
        self.flow.arguments.extend(origins);
        let one_by_one = is_shell_text || placeholder.is_some() || arguments.has("-n --max-args -L");
        for batch in items.chunks(if one_by_one { 1 } else { items.len().max(1) }) {
            // In shell text, quote an item as one word, unless the item is the whole command.
            let is_argument = is_shell_text
                && command.first().is_some_and(|first| Some(first.text.as_str()) != placeholder);
            let batch: Vec<_> =
                batch.iter().map(|item| if is_argument { shell_quote(item) } else { item.clone() }).collect();
            let mut words = fill(command, placeholder.unwrap_or(ITEM_LIST), &batch[0], self.budget)?;
            if placeholder.is_none() {
                words.extend(batch.iter().map(|text| Spanned::new(text, &started.span)));
            }
            match Spanned::join(&words, " ") {
                Some(text) if is_shell_text => self.evaluate_in_child(&text)?,
                Some(text) if command.is_empty() => self.print(&(text.text + "\n"))?,
                _ => self.start_wrapped(&words)?,
            }
        }
        // With no items, most versions of `xargs` still run the command once.
        if items.is_empty() {
            self.start_wrapped(command)?;
        }
        self.stdin = outer;
        Ok(())
    }
}

fn split(input: &str, whole_lines: bool) -> Vec<String> {
    let lines = input.lines().filter(|line| !line.is_empty());
    let words = |line: &str| {
        let quoted_words = if whole_lines || sentinels::is_pattern(line) { None } else { shlex::split(line) };
        quoted_words.unwrap_or_else(|| vec![line.to_owned()])
    };
    lines.flat_map(words).collect()
}
