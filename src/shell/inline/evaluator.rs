//! Reads tokens as loose expressions, and works out the strings that reach each call.

use std::collections::BTreeMap;

use super::calls::{self, CallKind, LibraryCall};
use super::tokens::Token::{self, Name, Punct};
use super::tokens::{Literal, tokens};
use super::{InlineContext, InlineEffect};
use crate::effects::Access;
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::program::Language::{self, Awk, Other, Perl, Python, Ruby};
use crate::text::UNKNOWN;

/// How much of the code is searched for the name of a module.
const MAX_IMPORT_BYTES: usize = 4096;

#[derive(Clone)]
pub enum Value {
    Unknown,
    Text(String),
    List(Vec<Value>),
    /// A module, a function or an unset variable. Only the last part of a dotted name is kept.
    Name(String),
    /// `key=value` among arguments, or the pairs of `{key: value}`.
    Keywords(Vec<(String, Value)>),
}

impl Value {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            _ => UNKNOWN.into(),
        }
    }

    pub fn keywords(&self) -> &[(String, Value)] {
        if let Self::Keywords(pairs) = self { pairs } else { &[] }
    }

    fn size(&self) -> usize {
        STEP_COST
            + match self {
                Self::Unknown => 0,
                Self::Text(text) | Self::Name(text) => text.len(),
                Self::List(values) => values.iter().map(Self::size).sum(),
                Self::Keywords(pairs) => pairs.iter().map(|(key, value)| key.len() + value.size()).sum(),
            }
    }
}

pub struct InlineEvaluator<'a> {
    pub language: Language,
    pub context: &'a InlineContext<'a>,
    pub effects: Vec<InlineEffect>,
    /// The start of the code, which is searched for imported modules.
    top: &'a str,
    /// The language's known library calls, sorted by name.
    calls: Vec<LibraryCall>,
    variables: BTreeMap<String, Value>,
}

type Tokens<'t, 'c> = &'t mut &'c [Token<'c>];

pub fn read(code: &str, language: Language, context: &InlineContext) -> Limited<Vec<InlineEffect>> {
    let mut evaluator = InlineEvaluator {
        language,
        context,
        effects: Vec::new(),
        top: &code[..code.floor_char_boundary(MAX_IMPORT_BYTES)],
        calls: calls::sorted(language),
        variables: BTreeMap::new(),
    };
    evaluator.code(code)?;
    Ok(evaluator.effects)
}

impl InlineEvaluator<'_> {
    /// Reads statements, and returns the value of the last.
    pub fn code(&mut self, code: &str) -> Limited<Value> {
        let Ok(_depth) = self.context.budget.descend() else { return Ok(Value::Unknown) };
        self.context.budget.spend(code.len())?;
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

    /// Reads one statement. This always consumes at least one token, so that the caller's loop ends.
    fn statement(&mut self, rest: Tokens) -> Limited<Value> {
        let (name, value) = match *rest {
            [Name(name), Punct('='), after @ ..] if !matches!(after, [Punct('=' | '>' | '~'), ..]) => {
                *rest = after;
                (name, self.expression(rest)?)
            }
            [Name("for"), Name(name), Name("in"), after @ ..]
            | [Name("const" | "let"), Name(name), Name("of"), after @ ..] => {
                *rest = after;
                (name, self.expression(rest)?)
            }
            _ => {
                let value = self.expression(rest)?;
                let [Name("as"), Name(name), after @ ..] = *rest else { return Ok(value) };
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
            let punct = match *rest {
                [Punct(punct @ ('+' | '/' | '%')), after @ ..] if !after.is_empty() => {
                    *rest = after;
                    *punct
                }
                [Token::String(_), ..] if is_text => '+',
                [Name(_), ..] if is_text && self.language == Awk => '+',
                _ => return Ok(value),
            };
            value = match (punct, value, self.term(rest)?) {
                ('+', Value::List(mut first), second) => {
                    first.extend(if let Value::List(second) = second { second } else { vec![second] });
                    Value::List(first)
                }
                ('%', Value::Text(format), argument) => {
                    Value::Text(format.replacen("%s", &argument.text(), 1).replace("%s", "\0"))
                }
                ('+', Value::Text(first), second) => Value::Text(first + &second.text()),
                ('+', first, Value::Text(second)) => Value::Text(first.text() + &second),
                ('/', first, second) if is_text || matches!(second, Value::Text(_)) => {
                    Value::Text(format!("{}/{}", first.text(), second.text()))
                }
                _ => Value::Unknown,
            };
            if punct != '+' {
                self.context.budget.spend(value.size())?;
            }
        }
    }

    /// Reads one value with the members and calls that follow it. If no value starts here, this skips one token.
    fn term(&mut self, rest: Tokens) -> Limited<Value> {
        let Some(first) = rest.split_off_first() else { return Ok(Value::Unknown) };
        // Past the depth limit, skip the token rather than fail, since misread brackets can also reach the limit.
        let Ok(_depth) = self.context.budget.descend() else { return Ok(Value::Unknown) };
        let mut value = match first {
            Token::String(literal) => self.literal(literal)?,
            Name(name) => self.name(None, name, rest)?,
            Punct('[') => Value::List(self.group(rest)?),
            Punct('(') => <[Value; 1]>::try_from(self.group(rest)?).map_or_else(Value::List, |[only]| only),
            Punct('{') => {
                Value::Keywords(self.group(rest)?.iter().flat_map(Value::keywords).cloned().collect())
            }
            Punct(_) => return Ok(Value::Unknown),
        };
        loop {
            (value, *rest) = match (value, *rest) {
                (
                    receiver,
                    [Punct('.'), Name(name), after @ ..]
                    | [Punct('\n'), Punct('.'), Name(name), after @ ..]
                    | [Punct('['), Token::String(Literal { written: name, .. }), Punct(']'), after @ ..],
                ) => {
                    let mut after = after;
                    (self.name(Some(receiver), name, &mut after)?, after)
                }
                // This calls a function that was looked up by name, as in `getattr(os, "system")(…)`.
                (Value::Name(name), mut call @ [Punct('('), ..]) => {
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
                [Punct(punct @ (')' | ']' | '}' | ',' | '\n')), after @ ..] => {
                    *rest = after;
                    starts_item |= *punct == ',';
                    if matches!(punct, ',' | '\n') {
                        continue;
                    }
                    return Ok(values);
                }
                [Name(key), Punct(punct @ ('=' | ':')), after @ ..]
                    if *punct == ':' || self.language == Python =>
                {
                    *rest = after;
                    let is_closed = matches!(after, [Punct(')' | ']' | '}'), ..]);
                    let value = if is_closed { Value::Unknown } else { self.expression(rest)? };
                    Value::Keywords(vec![((*key).to_owned(), flattened(value))])
                }
                _ => flattened(self.statement(rest)?),
            };
            // Keep only the first value of each item. The rest, as in `a if b else c`, is read only for its calls.
            if std::mem::take(&mut starts_item) {
                values.push(value);
            }
        }
    }

    /// Reads a variable, a member or a call.
    fn name(&mut self, receiver: Option<Value>, name: &str, rest: Tokens) -> Limited<Value> {
        // A bracket after one of these keywords starts a value, not a call.
        if matches!(name, "in" | "of" | "return") {
            return Ok(Value::Unknown);
        }
        let variable = self.variables.get(name).filter(|_| receiver.is_none()).cloned();
        self.context.budget.spend(variable.as_ref().map_or(1, Value::size))?;
        let called = if let Some(Value::Name(alias)) = &variable { alias } else { name };
        let call = self.call_for(receiver.as_ref(), called);
        let arguments = match *rest {
            [Punct('(' | '['), after @ ..] => {
                *rest = after;
                Some(self.group(rest)?)
            }
            [Punct('{'), after @ ..] if name == "$ENV" => {
                *rest = after;
                Some(self.group(rest)?)
            }
            [Token::String(_) | Name(_), ..]
                if call.is_some() && matches!(self.language, Ruby | Perl | Other) =>
            {
                let mut arguments = vec![self.expression(rest)?];
                while let [Punct(','), after @ ..] = *rest {
                    *rest = after;
                    arguments.push(self.expression(rest)?);
                }
                Some(arguments)
            }
            _ => None,
        };
        match (call, arguments) {
            (Some(LibraryCall { kind, module, .. }), arguments)
                if arguments.is_some()
                    || matches!(kind, CallKind::Home | CallKind::CurrentDirectory | CallKind::Parent) =>
            {
                let arguments =
                    receiver.filter(|_| module == Some("")).into_iter().chain(arguments.unwrap_or_default());
                let value = self.call(kind, &arguments.collect::<Vec<_>>())?;
                self.context.budget.spend(value.size())?;
                Ok(value)
            }
            (_, Some(_)) => Ok(Value::Unknown),
            (_, None) => Ok(variable.unwrap_or_else(|| Value::Name(name.to_owned()))),
        }
    }

    /// The library call that `name` refers to on `receiver`.
    fn call_for(&self, receiver: Option<&Value>, name: &str) -> Option<LibraryCall> {
        let from = self.calls.partition_point(|call| call.name < name);
        let mut candidates = self.calls[from..].iter().copied().take_while(|call| call.name == name);
        candidates.find(|call| match (call.module, receiver) {
            (None, _) => true,
            (Some(""), receiver) => matches!(receiver, Some(Value::Text(_) | Value::List(_))),
            (Some(module), Some(Value::Name(receiver))) => module == receiver,
            (Some(_), Some(_)) => false,
            (Some(module), None) => self.top.contains(module),
        })
    }

    /// Records the files and commands that awk code reaches through `>`, `<` and `|`.
    fn awk_redirects(&mut self, tokens: &[Token]) {
        for statement in tokens.split(|token| matches!(token, Punct(';' | '\n' | '{' | '}'))) {
            let prints = statement.iter().any(|token| matches!(token, Name("print" | "printf")));
            let reads = statement.contains(&Name("getline"));
            for window in statement.windows(3) {
                let text = |literal: &Literal| Value::Text(literal.written.to_owned());
                match window {
                    [Token::String(command), Punct('|'), Name("getline")] => self.run(&[text(command)]),
                    [before, Punct('|'), Token::String(command)] if prints && *before != Punct('|') => {
                        self.run(&[text(command)])
                    }
                    [_, Punct('>'), Token::String(path)] if prints => {
                        self.record_access(&text(path), Access::Write, |_| {})
                    }
                    [_, Punct('<'), Token::String(path)] if reads => {
                        self.record_access(&text(path), Access::Read, |_| {})
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Replaces nested lists and keywords with unknown values, so that reusing a value can't nest it without bound.
fn flattened(value: Value) -> Value {
    let shallow =
        |item| if matches!(item, Value::List(_) | Value::Keywords(_)) { Value::Unknown } else { item };
    match value {
        Value::List(items) => Value::List(items.into_iter().map(shallow).collect()),
        Value::Keywords(pairs) => {
            Value::Keywords(pairs.into_iter().map(|(key, item)| (key, shallow(item))).collect())
        }
        _ => value,
    }
}
