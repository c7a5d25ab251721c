//! Reads tokens as loose expressions, and works out the strings that reach each call.

use std::collections::BTreeMap;

use super::calls::{self, Call};
use super::tokens::{Literal, Token, tokens};
use super::{Action, Surroundings};
use crate::effects::Access;
use crate::shell::limits::{Limited, STEP};
use crate::shell::program::Language::{self, Awk, Other, Perl, Python, Ruby};
use crate::text::UNKNOWN;

/// What an expression comes to.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unknown,
    Text(String),
    List(Vec<Value>),
    /// A module, a function or a variable that was never set, by its last name.
    Name(String),
    /// `key=value` among arguments, or the pairs of `{key: value}`.
    Options(Vec<(String, Value)>),
}

impl Value {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            _ => UNKNOWN.into(),
        }
    }

    fn size(&self) -> usize {
        STEP + match self {
            Self::Unknown => 0,
            Self::Text(text) | Self::Name(text) => text.len(),
            Self::List(values) => values.iter().map(Self::size).sum(),
            Self::Options(pairs) => pairs.iter().map(|(key, value)| key.len() + value.size()).sum(),
        }
    }
}

pub struct Reader<'a> {
    pub language: Language,
    pub surroundings: &'a Surroundings<'a>,
    pub actions: Vec<Action>,
    /// The start of the code, where its imports stand.
    top: &'a str,
    /// Each call's last name and its module, sorted by that name.
    calls: Vec<(&'static str, Option<&'static str>, Call)>,
    variables: BTreeMap<String, Value>,
}

type Tokens<'t, 'c> = &'t mut &'c [Token<'c>];

pub fn read(code: &str, language: Language, surroundings: &Surroundings) -> Limited<Vec<Action>> {
    let mut calls = Vec::new();
    for (call, names) in calls::table(language) {
        calls.extend(names.split_ascii_whitespace().map(|entry| match entry.split_once('.') {
            Some((module, name)) => (name, Some(module), *call),
            None => (entry, None, *call),
        }));
    }
    calls.sort_by_key(|(name, ..)| *name);
    let mut reader = Reader {
        language,
        surroundings,
        actions: Vec::new(),
        top: &code[..code.floor_char_boundary(4096)],
        calls,
        variables: BTreeMap::new(),
    };
    reader.code(code)?;
    Ok(reader.actions)
}

impl Reader<'_> {
    /// Reads statements, and returns the value of the last.
    pub fn code(&mut self, code: &str) -> Limited<Value> {
        let Ok(_level) = self.surroundings.budget.descend() else { return Ok(Value::Unknown) };
        self.surroundings.budget.spend(code.len())?;
        let all = tokens(code, self.language);
        if self.language == Awk {
            self.awk_redirects(&all);
        }
        let mut rest = all.as_slice();
        let mut last = Value::Unknown;
        while !rest.is_empty() {
            last = self.statement(&mut rest)?;
        }
        Ok(last)
    }

    /// Reads at least one token.
    fn statement(&mut self, rest: Tokens) -> Limited<Value> {
        let (name, value) = match *rest {
            [Token::Name(name), Token::Sign('='), after @ ..]
                if !matches!(after, [Token::Sign('=' | '>' | '~'), ..]) =>
            {
                *rest = after;
                (name, self.expression(rest)?)
            }
            [Token::Name("for"), Token::Name(name), Token::Name("in"), after @ ..]
            | [Token::Name("const" | "let"), Token::Name(name), Token::Name("of"), after @ ..] => {
                *rest = after;
                (name, self.expression(rest)?)
            }
            _ => {
                let value = self.expression(rest)?;
                let [Token::Name("as"), Token::Name(name), after @ ..] = *rest else { return Ok(value) };
                *rest = after;
                (name, value)
            }
        };
        self.variables.insert((*name).to_owned(), value);
        Ok(Value::Unknown)
    }

    fn expression(&mut self, rest: Tokens) -> Limited<Value> {
        let mut value = self.term(rest)?;
        loop {
            let is_text = matches!(value, Value::Text(_));
            let sign = match *rest {
                [Token::Sign(sign @ ('+' | '/' | '%')), after @ ..] if !after.is_empty() => {
                    *rest = after;
                    *sign
                }
                [Token::Text(_), ..] if is_text => '+',
                [Token::Name(_), ..] if is_text && self.language == Awk => '+',
                _ => return Ok(value),
            };
            value = match (sign, value, self.term(rest)?) {
                ('+', Value::List(mut first), second) => {
                    first.extend(if let Value::List(second) = second { second } else { vec![second] });
                    Value::List(first)
                }
                ('%', Value::Text(format), filling) => {
                    Value::Text(format.replacen("%s", &filling.text(), 1).replace("%s", "\0"))
                }
                ('+', Value::Text(first), second) => Value::Text(first + &second.text()),
                ('+', first, Value::Text(second)) => Value::Text(first.text() + &second),
                ('/', first, second) if is_text || matches!(second, Value::Text(_)) => {
                    Value::Text(format!("{}/{}", first.text(), second.text()))
                }
                _ => Value::Unknown,
            };
            if sign != '+' {
                self.surroundings.budget.spend(value.size())?;
            }
        }
    }

    /// Reads one value with its members and calls, or else one token.
    fn term(&mut self, rest: Tokens) -> Limited<Value> {
        let Some(first) = rest.split_off_first() else { return Ok(Value::Unknown) };
        // Code that nests too deeply, or whose brackets were misread, is read on as if it were flat.
        let Ok(_level) = self.surroundings.budget.descend() else { return Ok(Value::Unknown) };
        let mut value = match first {
            Token::Text(literal) => self.literal(literal)?,
            Token::Name(name) => self.name(None, name, rest)?,
            Token::Sign('[') => Value::List(self.group(rest)?),
            Token::Sign('(') => {
                <[Value; 1]>::try_from(self.group(rest)?).map_or_else(Value::List, |[only]| only)
            }
            Token::Sign('{') => {
                let pairs = self
                    .group(rest)?
                    .into_iter()
                    .filter_map(|value| if let Value::Options(pairs) = value { Some(pairs) } else { None });
                Value::Options(pairs.flatten().collect())
            }
            Token::Sign(_) => return Ok(Value::Unknown),
        };
        loop {
            (value, *rest) = match (value, *rest) {
                (
                    receiver,
                    [Token::Sign('.'), Token::Name(name), after @ ..]
                    | [Token::Sign('\n'), Token::Sign('.'), Token::Name(name), after @ ..]
                    | [
                        Token::Sign('['),
                        Token::Text(Literal { written: name, .. }),
                        Token::Sign(']'),
                        after @ ..,
                    ],
                ) => {
                    let mut after = after;
                    (self.name(Some(receiver), name, &mut after)?, after)
                }
                // A function that was looked up by its name.
                (Value::Name(name), mut call @ [Token::Sign('('), ..]) => {
                    (self.name(None, &name, &mut call)?, call)
                }
                (value, _) => return Ok(value),
            };
        }
    }

    /// The values up to the next closing bracket.
    fn group(&mut self, rest: Tokens) -> Limited<Vec<Value>> {
        let mut values = Vec::new();
        let mut starts_item = true;
        loop {
            let value = match *rest {
                [] => return Ok(values),
                [Token::Sign(sign @ (')' | ']' | '}' | ',' | '\n')), after @ ..] => {
                    *rest = after;
                    starts_item |= *sign == ',';
                    if matches!(sign, ',' | '\n') {
                        continue;
                    }
                    return Ok(values);
                }
                [Token::Name(key), Token::Sign(sign @ ('=' | ':')), after @ ..]
                    if *sign == ':' || self.language == Python =>
                {
                    *rest = after;
                    let is_closed = matches!(after, [Token::Sign(')' | ']' | '}'), ..]);
                    let value = if is_closed { Value::Unknown } else { self.expression(rest)? };
                    Value::Options(vec![((*key).to_owned(), flattened(value))])
                }
                _ => flattened(self.statement(rest)?),
            };
            // Anything more in the same item, as in `a if b else c`, is read only for its calls.
            values.extend(std::mem::take(&mut starts_item).then_some(value));
        }
    }

    /// Reads a variable, a member or a call.
    fn name(&mut self, receiver: Option<Value>, name: &str, rest: Tokens) -> Limited<Value> {
        // A bracket after one of these starts a value, not a call.
        if matches!(name, "in" | "of" | "return") {
            return Ok(Value::Unknown);
        }
        let variable = self.variables.get(name).filter(|_| receiver.is_none()).cloned();
        self.surroundings.budget.spend(variable.as_ref().map_or(1, Value::size))?;
        let called = if let Some(Value::Name(alias)) = &variable { alias } else { name };
        let call = self.call_for(receiver.as_ref(), called);
        let arguments = match *rest {
            [Token::Sign('(' | '['), after @ ..] => {
                *rest = after;
                Some(self.group(rest)?)
            }
            [Token::Sign('{'), after @ ..] if name == "$ENV" => {
                *rest = after;
                Some(self.group(rest)?)
            }
            [Token::Text(_) | Token::Name(_), ..]
                if call.is_some() && matches!(self.language, Ruby | Perl | Other) =>
            {
                let mut arguments = vec![self.expression(rest)?];
                while let [Token::Sign(','), after @ ..] = *rest {
                    *rest = after;
                    arguments.push(self.expression(rest)?);
                }
                Some(arguments)
            }
            _ => None,
        };
        match (call, arguments) {
            (Some((call, is_method)), arguments)
                if arguments.is_some() || matches!(call, Call::Home | Call::Here | Call::Parent) =>
            {
                let arguments =
                    receiver.filter(|_| is_method).into_iter().chain(arguments.unwrap_or_default());
                let value = self.call(call, &arguments.collect::<Vec<_>>())?;
                self.surroundings.budget.spend(value.size())?;
                Ok(value)
            }
            (_, Some(_)) => Ok(Value::Unknown),
            (_, None) => Ok(variable.unwrap_or_else(|| Value::Name(name.to_owned()))),
        }
    }

    /// The call that `name` is on `receiver`, and whether that is its first argument.
    fn call_for(&self, receiver: Option<&Value>, name: &str) -> Option<(Call, bool)> {
        let from = self.calls.partition_point(|(listed, ..)| *listed < name);
        for &(_, module, call) in self.calls[from..].iter().take_while(|(listed, ..)| *listed == name) {
            let fits = match (module, receiver) {
                (None, _) => true,
                (Some(""), receiver) => matches!(receiver, Some(Value::Text(_) | Value::List(_))),
                (Some(module), Some(Value::Name(receiver))) => module == receiver,
                (Some(_), Some(_)) => false,
                (Some(module), None) => self.top.contains(module),
            };
            if fits {
                return Some((call, module == Some("")));
            }
        }
        None
    }

    /// awk reaches files and commands through `>`, `<` and `|`.
    fn awk_redirects(&mut self, tokens: &[Token]) {
        for statement in tokens.split(|token| matches!(token, Token::Sign(';' | '\n' | '{' | '}'))) {
            let prints = statement.iter().any(|token| matches!(token, Token::Name("print" | "printf")));
            let reads = statement.contains(&Token::Name("getline"));
            for window in statement.windows(3) {
                let text = |literal: &Literal| Value::Text(literal.written.to_owned());
                match window {
                    [Token::Text(command), Token::Sign('|'), Token::Name("getline")] => {
                        self.run(&[text(command)])
                    }
                    [before, Token::Sign('|'), Token::Text(command)]
                        if prints && *before != Token::Sign('|') =>
                    {
                        self.run(&[text(command)])
                    }
                    [_, Token::Sign('>'), Token::Text(path)] if prints => {
                        self.touch(&text(path), Access::Write, |_| {})
                    }
                    [_, Token::Sign('<'), Token::Text(path)] if reads => {
                        self.touch(&text(path), Access::Read, |_| {})
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Drops what is nested in a list's items, so that no value grows deep however it is reused.
fn flattened(value: Value) -> Value {
    let shallow =
        |item| if matches!(item, Value::List(_) | Value::Options(_)) { Value::Unknown } else { item };
    match value {
        Value::List(items) => Value::List(items.into_iter().map(shallow).collect()),
        Value::Options(pairs) => {
            Value::Options(pairs.into_iter().map(|(key, item)| (key, shallow(item))).collect())
        }
        _ => value,
    }
}
