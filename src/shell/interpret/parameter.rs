//! Variables: assigning to them, and `$name` and `${…}` with their operators.

use std::rc::Rc;

use super::expand::{DEFAULT_SEPARATORS, Fields};
use super::variables::ARGUMENTS;
use super::{Interpreter, filters, operators};
use crate::paths;
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::Language;
use crate::shell::sentinels::{ELEMENT, NUMBER};
use crate::shell::syntax::{Parameter, split_name};
use crate::text::UNKNOWN;

impl Interpreter<'_> {
    /// Performs an expanded `name=value`, `name+=value` or `name[index]=value`.
    pub(super) fn assign(&mut self, assignment: &str) -> Limited {
        let (name, rest) = split_name(assignment);
        let Some((target, value)) = rest.split_once('=').filter(|_| !name.is_empty()) else { return Ok(()) };
        let elements = value.strip_prefix(ELEMENT).map(|elements| elements.split_terminator(ELEMENT));
        let mut values = match target {
            "" => Vec::new(),
            "+" if elements.is_none() => self.values(name).map_or_else(unknown, |values| values.to_vec()),
            _ => self.variables.get(name).map(|values| values.to_vec()).unwrap_or_default(),
        };
        self.budget.spend(values.iter().map(|value| STEP_COST + value.len()).sum())?;
        let index = target.trim_matches(['[', ']', '+']).parse().unwrap_or(values.len());
        match (elements, values.get_mut(if target == "+" { 0 } else { index })) {
            (Some(elements), _) => values.extend(elements.map(str::to_owned)),
            (None, Some(old)) if target.ends_with('+') => old.push_str(value),
            (None, Some(old)) => value.clone_into(old),
            (None, None) => values.push(value.to_owned()),
        }
        self.variables.set(name, values);
        Ok(())
    }

    /// The first value of `name`, which may be unknown.
    pub(super) fn value(&self, name: &str) -> String {
        self.values(name).map_or_else(|| UNKNOWN.into(), |values| values.first().cloned().unwrap_or_default())
    }

    /// The values of `name`, or `None` if it comes from the agent's environment, which we can't see.
    fn values(&self, name: &str) -> Option<Rc<[String]>> {
        if let Some(values) = self.variables.get(if name == "*" { ARGUMENTS } else { name }) {
            return Some(Rc::clone(values));
        }
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return Some(self.variables.get(ARGUMENTS)?.get(position - 1).into_iter().cloned().collect());
        }
        let value = match name {
            "HOME" | "USERPROFILE" => self.context.home.to_owned(),
            "PWD" => self.cwd().to_owned(),
            "TMPDIR" => self.context.temp.to_owned(),
            "USER" | "LOGNAME" => paths::file_name(self.context.home).to_owned(),
            "TEMP" | "TMP" if self.language != Language::Shell => self.context.temp.to_owned(),
            "_" if self.language != Language::Shell => self.stdin.as_ref()?.text.trim_end().to_owned(),
            "APPDATA" => format!("{}/AppData/Roaming", self.context.home),
            "LOCALAPPDATA" => format!("{}/AppData/Local", self.context.home),
            "SYSTEMDRIVE" | "HOMEDRIVE" => "c:".to_owned(),
            "SYSTEMROOT" | "WINDIR" => "c:/Windows".to_owned(),
            "PROGRAMFILES" => "c:/Program Files".to_owned(),
            "IFS" => DEFAULT_SEPARATORS.to_owned(),
            "SHELL" | "BASH" => "/bin/bash".to_owned(),
            "$" | "!" | "?" | "#" | "RANDOM" | "SRANDOM" | "BASHPID" | "PPID" | "UID" | "EUID"
            | "SECONDS" | "EPOCHSECONDS" | "LINENO" => NUMBER.into(),
            _ => return None,
        };
        Some([value].into())
    }

    pub(super) fn parameter(&mut self, parameter: &Parameter, quoted: bool, fields: &mut Fields) -> Limited {
        let _depth = self.budget.descend()?;
        let Parameter { name, operator, operand, .. } = parameter;
        let index = parameter.index.as_ref().map(|index| self.expand_whole(index)).transpose()?;
        let index = self.index_in_this_shell(name, index);
        let (values, spreads) = self.select(parameter, index.as_deref())?;
        if filters::reveals_value(parameter) {
            let indirect = self.variables.first(name).filter(|_| parameter.prefix == Some('!'));
            let name = indirect.unwrap_or(name).to_owned();
            self.note_variable(&name, values.is_none())?;
        }
        let is_empty = |values: &[String]| values.is_empty() || (operator.starts_with(':') && values == [""]);
        // For a variable from the environment, as in `${X:-build}`, assume the default: it is the only value that the
        // text shows.
        let uses_operand = match operator.trim_start_matches(':') {
            "-" | "=" => values.as_deref().is_none_or(is_empty),
            "+" => !values.as_deref().is_some_and(is_empty),
            _ => false,
        };
        if quoted && !spreads {
            fields.literal("");
        }
        if uses_operand && !operator.ends_with('=') {
            return self.expand_default(operand, fields);
        }
        let values = if uses_operand {
            let value = self.expand_whole(operand)?;
            self.variables.set_one(name, &value);
            vec![value]
        } else {
            self.edit(parameter, values.unwrap_or_else(unknown), spreads)?
        };
        if (quoted || !fields.splits()) && (name == "*" || index.as_deref() == Some("*")) {
            fields.literal(&values.join(self.separators().get(..1).unwrap_or_default()));
            return Ok(());
        }
        for (position, value) in values.iter().enumerate() {
            if position > 0 {
                fields.next_element();
            }
            fields.expanded(value, quoted);
        }
        Ok(())
    }

    /// In zsh an array starts at 1, and its bare name stands for all its elements.
    fn index_in_this_shell(&mut self, name: &str, index: Option<String>) -> Option<String> {
        let length = self.variables.get(name).filter(|_| name != ARGUMENTS).map_or(0, |values| values.len());
        match index.as_deref().map(str::parse::<usize>) {
            None if length > 1 && self.follows_zsh() => Some("@".to_owned()),
            Some(Ok(position @ 1..)) if length > 0 && self.follows_zsh() => Some((position - 1).to_string()),
            _ => index,
        }
    }

    /// The values that a parameter names, and whether each value becomes a separate argument, as in `"$@"`.
    fn select(&self, parameter: &Parameter, index: Option<&str>) -> Limited<(Option<Vec<String>>, bool)> {
        let values = match parameter.prefix {
            Some('!') if index.is_none() => {
                self.variables.first(&parameter.name).and_then(|name| self.values(name))
            }
            Some(_) => Some([NUMBER.into()].into()),
            None => self.values(&parameter.name),
        };
        let spreads = parameter.prefix.is_none() && matches!(parameter.name.as_str(), "@" | "*");
        let position = match index.filter(|_| parameter.prefix.is_none()) {
            // An index that is not a number may select any element, so all the elements are used.
            Some(index) => index.parse().ok(),
            None => (!spreads).then_some(0),
        };
        let chosen = values.as_deref().map(|values| match position {
            Some(position) => values.get(position..=position).unwrap_or_default(),
            None => values,
        });
        self.budget.spend(chosen.into_iter().flatten().map(|value| STEP_COST + value.len()).sum())?;
        Ok((chosen.map(<[String]>::to_vec), position.is_none()))
    }

    /// Applies an operator that changes the values.
    fn edit(
        &mut self,
        parameter: &Parameter,
        mut values: Vec<String>,
        spreads: bool,
    ) -> Limited<Vec<String>> {
        let operator = parameter.operator;
        if operator.is_empty() && parameter.operand.is_empty() {
            return Ok(values);
        }
        // Expand a default even if it seems unused. An unknown value may be empty, and then the default's commands run.
        let operand = self.expand_pattern(&parameter.operand)?;
        let replacement = self.expand_whole(&parameter.replacement)?;
        if operator.ends_with(['-', '=', '+', '?']) {
            return Ok(values);
        }
        if operator == ":" && spreads {
            // A slice of the positional parameters counts from `$0`, so put `$0` in front.
            if parameter.index.is_none() {
                values.insert(0, self.value("0"));
            }
            return Ok(operators::slice(&values, &operand).map_or_else(unknown, <[String]>::to_vec));
        }
        values
            .iter()
            .map(|value| operators::apply(value, operator, &operand, &replacement, self.budget))
            .collect()
    }
}

fn unknown() -> Vec<String> {
    vec![UNKNOWN.into()]
}
