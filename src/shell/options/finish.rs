//! The last step of parsing, which needs all the words: cancelling options, applying `when`, and assigning roles.

use std::collections::BTreeSet;

use super::{Arguments, OptionParser, switches};
use crate::effects::Flag;
use crate::shell::program::{Role, Slot, Style, When};

impl OptionParser<'_> {
    pub(super) fn finish(mut self) -> Arguments {
        self.cancel_flags();
        for when in std::mem::take(&mut self.found.entry.program.when) {
            if self.found.flags.iter().any(|flag| when.flags.is_met_by(flag)) {
                self.apply(when);
            }
        }
        self.assign_roles();
        let runs_code =
            self.found.entry.program.language.is_some() && self.found.in_role(Role::Code).next().is_some();
        let is_inert = |flag: &Flag| {
            (flag.name == "--help" && !runs_code)
                || self.tables().any(|table| table.inert.is_surely_met_by(flag))
        };
        self.found.inert |= self.found.flags.iter().any(is_inert);
        self.found.entry.program.style = self.style;
        self.found
    }

    /// Drops each flag that a later opposite cancels. For example, `--no-x` cancels an earlier `--x`.
    fn cancel_flags(&mut self) {
        if !self.found.flags.iter().any(|flag| flag.name.starts_with("--no-")) {
            return;
        }
        let mut cancelled = BTreeSet::new();
        let mut kept = Vec::new();
        for flag in std::mem::take(&mut self.found.flags).into_iter().rev() {
            if cancelled.contains(flag.name.as_str()) {
                continue;
            }
            let opposite = match flag.name.strip_prefix("--no-") {
                Some(rest) => format!("--{rest}"),
                None => flag.name.replacen("--", "--no-", usize::from(flag.name.starts_with("--"))),
            };
            if flag.name != *opposite {
                let lists = self.tables().flat_map(switches);
                cancelled.extend(lists.flat_map(|names| names.spellings(&opposite)).map(str::to_owned));
                cancelled.insert(opposite);
            }
            kept.push(flag);
        }
        self.found.flags = kept.into_iter().rev().collect();
    }

    fn apply(&mut self, when: When) {
        let program = &mut self.found.entry.program;
        program.operands = when.operands.unwrap_or_else(|| std::mem::take(&mut program.operands));
        program.default = when.default.or(program.default.take());
        program.recursive = when.recursive.unwrap_or(program.recursive);
        program.read_only = when.read_only.unwrap_or(program.read_only);
        program.prints = when.prints.or(program.prints);
        program.searches = when.searches.or(program.searches);
        program.skips_hidden = when.skips_hidden.unwrap_or(program.skips_hidden);
        program.skips_ignored = when.skips_ignored.unwrap_or(program.skips_ignored);
        program.unpacks = when.unpacks.unwrap_or(program.unpacks);
        for (option, (role, _)) in self.value_options.iter().zip(&mut self.found.values) {
            *role =
                when.values.iter().find(|(_, names)| names.contains(option)).map_or(*role, |(role, _)| *role);
        }
    }

    /// Matches operands to slots. A slot is skipped if an option has filled its role already.
    fn assign_roles(&mut self) {
        let given = |wanted: &[Role]| self.found.values.iter().any(|(role, _)| wanted.contains(role));
        let is_open = |slot: &Slot| match slot.role {
            Role::Code | Role::Script => !given(&[Role::Code, Role::Script]),
            Role::Destination | Role::NewName => !given(&[Role::Destination, Role::NewName]),
            // PowerShell takes any parameter by name or by position.
            _ => slot.repeats || self.style != Style::Windows || !given(&[slot.role]),
        };
        let slots: Vec<_> = self.found.entry.program.operands.slots.iter().copied().filter(is_open).collect();
        let extra = self.found.positional.len().saturating_sub(slots.len());
        let roles = slots
            .iter()
            .flat_map(|slot| std::iter::repeat_n(slot.role, if slot.repeats { 1 + extra } else { 1 }));
        for ((role, _), assigned) in self.found.positional.iter_mut().zip(roles) {
            *role = assigned;
        }
    }
}
