//! Variables: assigning to them, and `$name` and `${…}` with their operators.

use std::rc::Rc;

use super::Shell;
use super::expand::{DEFAULT_SEPARATORS, Fields};
use super::variables::ARGUMENTS;
use crate::paths;
use crate::shell::limits::{Limited, STEP};
use crate::shell::program::Language;
use crate::shell::sentinels::{self, BRACKET, ELEMENT, NUMBER, QUESTION, STAR};
use crate::shell::syntax::{Parameter, split_name};
use crate::text::{UNKNOWN, is_known};

/// Matching a pattern takes more than linear time, so longer values are not edited but unknown.
const LONGEST_EDITED: usize = 256;

impl Shell<'_> {
    /// Carries out `name=value`, `name+=value` or `name[index]=value`, as expansion left it.
    pub(super) fn assign(&mut self, assignment: &str) -> Limited {
        let (name, rest) = split_name(assignment);
        let Some((target, value)) = rest.split_once('=').filter(|_| !name.is_empty()) else { return Ok(()) };
        let elements = value.strip_prefix(ELEMENT).map(|elements| elements.split_terminator(ELEMENT));
        let mut values = match target {
            "" => Vec::new(),
            "+" if elements.is_none() => self.values(name).map_or_else(unknown, |values| values.to_vec()),
            _ => self.variables.get(name).map(|values| values.to_vec()).unwrap_or_default(),
        };
        self.budget.spend(values.iter().map(|value| STEP + value.len()).sum())?;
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

    /// The values of `name`, unless it comes from an environment that can't be seen.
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
        let _level = self.budget.descend()?;
        let Parameter { name, operator, operand, .. } = parameter;
        let index = parameter.index.as_ref().map(|index| self.expand_whole(index)).transpose()?;
        let (values, spreads) = self.select(parameter, index.as_deref())?;
        let is_empty = |values: &[String]| values.is_empty() || (operator.starts_with(':') && values == [""]);
        // What the environment holds can't be seen, so the text's own word for it is taken.
        let uses_operand = match operator.trim_start_matches(':') {
            "-" | "=" => values.as_deref().is_none_or(is_empty),
            "+" => !values.as_deref().is_some_and(is_empty),
            _ => false,
        };
        if quoted && !spreads {
            fields.literal("");
        }
        if uses_operand && !operator.ends_with('=') {
            return self.inline_parts(operand, fields);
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

    /// The values that a parameter names, and whether each is an argument of its own.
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
            // An index that isn't a number may be any of them.
            Some(index) => index.parse().ok(),
            None => (!spreads).then_some(0),
        };
        let chosen = values.as_deref().map(|values| match position {
            Some(position) => values.get(position..=position).unwrap_or_default(),
            None => values,
        });
        self.budget.spend(chosen.into_iter().flatten().map(|value| STEP + value.len()).sum())?;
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
        // An unused default is expanded all the same: whether it is used may hang on an unknown.
        let operand = self.expand_pattern(&parameter.operand)?;
        let replacement = self.expand_whole(&parameter.replacement)?;
        if operator.ends_with(['-', '=', '+', '?']) {
            return Ok(values);
        }
        if operator == ":" && spreads {
            values.splice(..0, (parameter.index.is_none()).then(|| self.value("0")));
            return Ok(slice(&values, &operand).map_or_else(unknown, <[String]>::to_vec));
        }
        let edited = values.iter().map(|value| {
            let can_edit =
                value.len().max(operand.len()) <= LONGEST_EDITED && is_known(value) && is_known(&operand);
            let edited = if can_edit { self.edited(value, operator, &operand, &replacement)? } else { None };
            Ok(edited.unwrap_or_else(|| UNKNOWN.into()))
        });
        edited.collect()
    }

    fn edited(
        &self,
        value: &str,
        operator: &str,
        operand: &str,
        replacement: &str,
    ) -> Limited<Option<String>> {
        let (text, pattern): (Vec<char>, Vec<char>) = (value.chars().collect(), operand.chars().collect());
        let searches = if operator.starts_with('/') { text.len() } else { 1 };
        self.budget.spend((text.len() + 1) * (pattern.len() + replacement.len() + searches))?;
        let fits = |from: usize, to: usize| matches(&pattern, &text[from..to]);
        let end = text.len();
        let splice = |range: Option<(usize, usize)>| match range {
            Some((from, to)) => {
                format!("{}{replacement}{}", String::from_iter(&text[..from]), String::from_iter(&text[to..]))
            }
            None => value.to_owned(),
        };
        let first = |change: fn(&str) -> String| {
            let (head, tail) = value.split_at(value.ceil_char_boundary(1));
            change(head) + tail
        };
        Ok(Some(match operator {
            "#" => splice((0..=end).find(|to| fits(0, *to)).map(|to| (0, to))),
            "##" | "/#" => splice((0..=end).rfind(|to| fits(0, *to)).map(|to| (0, to))),
            "%" => splice((0..=end).rfind(|from| fits(*from, end)).map(|from| (from, end))),
            "%%" | "/%" => splice((0..=end).find(|from| fits(*from, end)).map(|from| (from, end))),
            "/" | "//" => {
                let (mut edited, mut from, mut replaced) = (String::new(), 0, false);
                while from < end {
                    let to = (operator == "//" || !replaced)
                        .then(|| (from + 1..=end).rfind(|to| fits(from, *to)))
                        .flatten();
                    match to {
                        Some(_) => edited.push_str(replacement),
                        None => edited.push(text[from]),
                    }
                    replaced |= to.is_some();
                    from = to.unwrap_or(from + 1);
                }
                edited
            }
            "^^" => value.to_uppercase(),
            ",," => value.to_lowercase(),
            "^" => first(str::to_uppercase),
            "," => first(str::to_lowercase),
            ":" => return Ok(slice(&text, operand).map(String::from_iter)),
            _ => return Ok(None),
        }))
    }
}

fn unknown() -> Vec<String> {
    vec![UNKNOWN.into()]
}

/// The items that `offset` or `offset:length` picks.
fn slice<'a, T>(items: &'a [T], range: &str) -> Option<&'a [T]> {
    let (offset, length) =
        range.split_once(':').map_or((range, None), |(offset, length)| (offset, Some(length)));
    let place = |number: &str, from: usize| {
        let number: isize =
            if number.is_empty() { 0 } else { number.trim_matches([' ', '(', ')']).parse().ok()? };
        let base = if number < 0 { items.len() } else { from };
        Some(base.checked_add_signed(number).map_or(items.len(), |place| place.min(items.len())))
    };
    let start = place(offset, 0)?;
    items.get(start..length.map_or(Some(items.len()), |length| place(length, start))?)
}

/// Whether a pattern with live wildcards matches all of `text`.
fn matches(pattern: &[char], text: &[char]) -> bool {
    let (mut at, mut read) = (0, 0);
    let mut retry = None;
    while read < text.len() {
        if pattern.get(at) == Some(&STAR) {
            at += 1;
            retry = Some((at, read));
        } else if let Some(length) = matches_one(&pattern[at..], text[read]) {
            (at, read) = (at + length, read + 1);
        } else if let Some((after_star, tried)) = &mut retry {
            *tried += 1;
            (at, read) = (*after_star, *tried);
        } else {
            return false;
        }
    }
    pattern[at..].iter().all(|character| *character == STAR)
}

/// The length of the item that `pattern` starts with, if it matches `character`.
fn matches_one(pattern: &[char], character: char) -> Option<usize> {
    match pattern {
        [BRACKET, rest @ ..] => {
            let length = rest.iter().skip(1).position(|close| *close == ']')? + 1;
            let (negated, set) = match &rest[..length] {
                ['!' | '^', set @ ..] => (true, set),
                set => (false, set),
            };
            let in_range =
                set.windows(3).any(|range| range[1] == '-' && (range[0]..=range[2]).contains(&character));
            let listed = set.contains(&character) || set.contains(&sentinels::wildcard(character));
            ((in_range || listed) != negated).then_some(length + 2)
        }
        [first, ..] => (*first == QUESTION || *first == character).then_some(1),
        [] => None,
    }
}
