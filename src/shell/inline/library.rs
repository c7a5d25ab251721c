//! What each kind of call does with the values that reach it.

use super::calls::CallKind;
use super::evaluator::{InlineEvaluator, Value};
use super::{FileAccess, InlineEffect};
use crate::effects::{Access, Content};
use crate::paths;
use crate::shell::limits::Limited;
use crate::shell::sentinels::{self, DOTGLOB, STAR};
use crate::shell::syntax::escapes::from_base64;
use crate::text::UNKNOWN;

impl InlineEvaluator<'_> {
    /// Records the effects of a call, and returns its value.
    pub fn call(&mut self, call: CallKind, arguments: &[Value]) -> Limited<Value> {
        let positional: Vec<_> =
            arguments.iter().filter(|value| !matches!(value, Value::Keywords(_))).collect();
        let argument = |position: usize| positional.get(position).copied().unwrap_or(&Value::Unknown);
        let first = keyword(arguments, &["path", "file"]).unwrap_or(argument(0));
        let content = matches!(argument(1), Value::Text(_))
            .then(|| Content::Shell(sentinels::decode(&argument(1).text())));
        match call {
            CallKind::Run => self.run(arguments),
            CallKind::Read => self.record_access(first, Access::Read, |_| {}),
            CallKind::Write | CallKind::Append => self.record_access(first, Access::Write, |file| {
                (file.append, file.content) = (call == CallKind::Append, content.clone());
            }),
            CallKind::Open => self.open(first, &keyword(arguments, &["mode"]).unwrap_or(argument(1)).text()),
            CallKind::OpenHandle => {
                self.open_handle(&argument(1).text(), positional.get(2..).unwrap_or_default())
            }
            CallKind::Delete | CallKind::DeleteTree => {
                for path in if positional.is_empty() { vec![first] } else { positional } {
                    self.record_access(path, Access::Delete, |file| {
                        file.recursive = call == CallKind::DeleteTree
                    });
                }
            }
            CallKind::Copy | CallKind::Move => {
                let access = if call == CallKind::Copy { Access::Read } else { Access::Delete };
                self.record_access(first, access, |file| file.recursive = true);
                self.record_access(argument(1), Access::Write, |_| {});
            }
            CallKind::ChangeDirectory => {
                self.effects.push(InlineEffect::ChangeDirectory(self.context.path(&first.text())))
            }
            CallKind::Evaluate => return self.code(&first.text()),
            _ => return Ok(self.value(call, &positional)),
        }
        Ok(Value::Unknown)
    }

    /// The value of a call that has no effects.
    fn value(&self, call: CallKind, arguments: &[&Value]) -> Value {
        let first = arguments.first().copied().unwrap_or(&Value::Unknown);
        let joined = || {
            let start = arguments.iter().rposition(|part| paths::is_absolute(&part.text())).unwrap_or(0);
            arguments[start..].iter().map(|part| part.text()).collect::<Vec<_>>().join("/")
        };
        let key = match first {
            Value::Text(key) | Value::Name(key) => key.as_str(),
            _ => "",
        };
        Value::Text(match call {
            CallKind::Identity => return first.clone(),
            CallKind::Import => {
                return Value::Name(key.rsplit([':', '/', '.']).next().unwrap_or(key).to_owned());
            }
            CallKind::Split => {
                return Value::List(
                    first.text().split_whitespace().map(|word| Value::Text(word.to_owned())).collect(),
                );
            }
            CallKind::Member => {
                return arguments.get(1).map_or(Value::Unknown, |name| Value::Name(name.text()));
            }
            CallKind::Base64 => match from_base64(key).and_then(|bytes| String::from_utf8(bytes).ok()) {
                Some(text) if matches!(first, Value::Text(_)) => sentinels::escape_sentinels(&text),
                _ => return Value::Unknown,
            },
            CallKind::Format => {
                let mut values = arguments.iter().skip(1).map(|argument| argument.text());
                let chunks = key.split_inclusive('}').map(|chunk| match chunk.split_once('{') {
                    Some((before, _)) => before.to_owned() + &values.next().unwrap_or_else(|| UNKNOWN.into()),
                    None => chunk.to_owned(),
                });
                chunks.collect()
            }
            // In Python `join` is a method of the separator, and in JavaScript it is a method of the list.
            CallKind::JoinStrings => match arguments {
                [Value::Text(separator), Value::List(items)]
                | [Value::List(items), Value::Text(separator)]
                    if separator.len() < 8 =>
                {
                    items.iter().map(Value::text).collect::<Vec<_>>().join(separator)
                }
                _ => return Value::Unknown,
            },
            CallKind::JoinPath if arguments.is_empty() => ".".to_owned(),
            CallKind::JoinPath => joined(),
            CallKind::Parent if !arguments.is_empty() => format!("{}/..", first.text()),
            CallKind::Glob => sentinels::pattern(&joined()),
            CallKind::ListDirectory => format!("{}/{DOTGLOB}{STAR}", first.text()),
            CallKind::Home => self.context.home.to_owned(),
            CallKind::Environment if matches!(key, "HOME" | "USERPROFILE") => self.context.home.to_owned(),
            CallKind::CurrentDirectory => ".".to_owned(),
            CallKind::Temporary => format!("{}/tmp.XXXXXXXXXX", self.context.temp),
            CallKind::TemporaryRoot => self.context.temp.to_owned(),
            CallKind::Arguments => match key.parse::<usize>() {
                Ok(n) if (1..=self.context.arguments.len()).contains(&n) => {
                    self.context.arguments[n - 1].clone()
                }
                _ => return Value::Unknown,
            },
            _ => return Value::Unknown,
        })
    }

    pub fn run(&mut self, arguments: &[Value]) {
        let mut words = Vec::new();
        for value in keyword(arguments, &["args"]).into_iter().chain(arguments) {
            match value {
                Value::List(items) => words.extend(items.iter().map(Value::text)),
                Value::Text(text) => words.push(text.clone()),
                _ if words.is_empty() => return,
                _ => {}
            }
        }
        // A first word with a space is shell text. What follows it is a mode or a callback, not an argument.
        if words.first().is_some_and(|first| first.contains(' ')) {
            words.truncate(1);
        }
        if words.first().is_some_and(|first| first.contains(|known| known != UNKNOWN)) {
            let directory =
                keyword(arguments, &["cwd", "chdir"]).map(|directory| self.context.path(&directory.text()));
            self.effects.push(InlineEffect::Run { words, directory });
        }
    }

    fn open(&mut self, path: &Value, mode: &str) {
        let writes = mode.len() < 4 && mode.contains(['w', 'a', 'x', '+']);
        if !writes || mode.starts_with('r') {
            self.record_access(path, Access::Read, |_| {});
        }
        if writes {
            self.record_access(path, Access::Write, |file| {
                (file.append, file.truncates) = (mode.contains('a'), mode.contains('w'));
            });
        }
    }

    /// Handles Perl's `open`. `mode` is text such as `>>` or `-|`, and also holds the path if `rest` is empty.
    fn open_handle(&mut self, mode: &str, rest: &[&Value]) {
        let inside = Value::Text(mode.trim_matches(['<', '>', '+', '|', ' ']).to_owned());
        let targets = if rest.is_empty() { vec![inside] } else { rest.iter().copied().cloned().collect() };
        match mode.trim_start_matches('+') {
            _ if mode.starts_with('|') || mode.ends_with('|') => self.run(&targets),
            mode if mode.starts_with(">>") => self.open(&targets[0], "a"),
            mode => self.open(&targets[0], if mode.starts_with('>') { "w" } else { "r" }),
        }
    }

    /// Records an access to each path in `value`. A path with an unknown start is skipped, unless the access is a read
    /// and the file name is known.
    pub fn record_access(&mut self, value: &Value, access: Access, adjust: impl Fn(&mut FileAccess)) {
        let values =
            if let Value::List(values) = value { values.as_slice() } else { std::slice::from_ref(value) };
        for path in values.iter().map(Value::text) {
            if !path.starts_with(UNKNOWN)
                || (access == Access::Read && !paths::file_name(&path).contains(UNKNOWN))
            {
                let mut file = FileAccess { path: self.context.path(&path), access, ..FileAccess::default() };
                adjust(&mut file);
                self.effects.push(InlineEffect::Access(file));
            }
        }
    }
}

/// The keyword argument with one of the names in `keys`.
fn keyword<'a>(arguments: &'a [Value], keys: &[&str]) -> Option<&'a Value> {
    let mut pairs = arguments.iter().flat_map(Value::keywords);
    pairs.find(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| value)
}
