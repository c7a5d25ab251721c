//! What each kind of call does with the values that reach it.

use super::calls::Call;
use super::reader::{Reader, Value};
use super::{Action, Touch};
use crate::effects::{Access, Content};
use crate::paths;
use crate::shell::limits::Limited;
use crate::shell::sentinels::{self, DOTGLOB, STAR};
use crate::shell::syntax::escapes::from_base64;
use crate::text::UNKNOWN;

impl Reader<'_> {
    /// Carries out a call, and returns its value.
    pub fn call(&mut self, call: Call, arguments: &[Value]) -> Limited<Value> {
        let positional: Vec<_> =
            arguments.iter().filter(|value| !matches!(value, Value::Options(_))).collect();
        let argument = |position: usize| positional.get(position).copied().unwrap_or(&Value::Unknown);
        let first = option(arguments, &["path", "file"]).unwrap_or(argument(0));
        let content = matches!(argument(1), Value::Text(_))
            .then(|| Content::Shell(sentinels::decode(&argument(1).text())));
        match call {
            Call::Run => self.run(arguments),
            Call::Read => self.touch(first, Access::Read, |_| {}),
            Call::Write | Call::Append => self.touch(first, Access::Write, |touch| {
                (touch.append, touch.content) = (call == Call::Append, content.clone());
            }),
            Call::Open => self.open(first, &option(arguments, &["mode"]).unwrap_or(argument(1)).text()),
            Call::OpenHandle => {
                self.open_handle(&argument(1).text(), positional.get(2..).unwrap_or_default())
            }
            Call::Delete | Call::DeleteTree => {
                let paths = if positional.is_empty() { vec![first] } else { positional };
                paths.iter().for_each(|path| {
                    self.touch(path, Access::Delete, |touch| touch.recursive = call == Call::DeleteTree)
                });
            }
            Call::Copy | Call::Move => {
                let access = if call == Call::Copy { Access::Read } else { Access::Delete };
                self.touch(first, access, |touch| touch.recursive = true);
                self.touch(argument(1), Access::Write, |_| {});
            }
            Call::ChangeDirectory => self.actions.push(Action::ChangeDirectory(self.path(&first.text()))),
            Call::Evaluate => return self.code(&first.text()),
            _ => return Ok(self.value(call, &positional)),
        }
        Ok(Value::Unknown)
    }

    /// The value of a call that does nothing else.
    fn value(&self, call: Call, arguments: &[&Value]) -> Value {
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
            Call::Same => return first.clone(),
            Call::Import => return Value::Name(key.rsplit([':', '/', '.']).next().unwrap_or(key).to_owned()),
            Call::Split => {
                return Value::List(
                    first.text().split_whitespace().map(|word| Value::Text(word.to_owned())).collect(),
                );
            }
            Call::Member => return arguments.get(1).map_or(Value::Unknown, |name| Value::Name(name.text())),
            Call::Base64 => match from_base64(key).and_then(|bytes| String::from_utf8(bytes).ok()) {
                Some(text) if matches!(first, Value::Text(_)) => sentinels::escape_sentinels(&text),
                _ => return Value::Unknown,
            },
            Call::Format => {
                let mut fillings = arguments.iter().skip(1).map(|filling| filling.text());
                let stretches = key.split_inclusive('}').map(|stretch| match stretch.split_once('{') {
                    Some((before, _)) => {
                        before.to_owned() + &fillings.next().unwrap_or_else(|| UNKNOWN.into())
                    }
                    None => stretch.to_owned(),
                });
                stretches.collect()
            }
            // Python's is a method of the separator, and JavaScript's of the list.
            Call::JoinWith => match arguments {
                [Value::Text(separator), Value::List(items)]
                | [Value::List(items), Value::Text(separator)]
                    if separator.len() < 8 =>
                {
                    items.iter().map(Value::text).collect::<Vec<_>>().join(separator)
                }
                _ => return Value::Unknown,
            },
            Call::Join if arguments.is_empty() => ".".to_owned(),
            Call::Join => joined(),
            Call::Parent if !arguments.is_empty() => format!("{}/..", first.text()),
            Call::Glob => sentinels::pattern(&joined()),
            Call::Entries => format!("{}/{DOTGLOB}{STAR}", first.text()),
            Call::Home => self.surroundings.home.to_owned(),
            Call::Environment if matches!(key, "HOME" | "USERPROFILE") => self.surroundings.home.to_owned(),
            Call::Here => ".".to_owned(),
            Call::Temporary => format!("{}/tmp.XXXXXXXXXX", self.surroundings.temp),
            Call::TemporaryRoot => self.surroundings.temp.to_owned(),
            Call::Arguments => {
                let word = key
                    .parse::<usize>()
                    .ok()
                    .and_then(|position| self.surroundings.arguments.get(position.checked_sub(1)?));
                return word.cloned().map_or(Value::Unknown, Value::Text);
            }
            _ => return Value::Unknown,
        })
    }

    pub fn run(&mut self, arguments: &[Value]) {
        let mut words = Vec::new();
        for value in option(arguments, &["args"]).into_iter().chain(arguments) {
            match value {
                Value::List(items) => words.extend(items.iter().map(Value::text)),
                Value::Text(text) => words.push(text.clone()),
                _ if words.is_empty() => return,
                _ => {}
            }
        }
        // After shell text comes a mode or a callback, not an argument.
        if words.first().is_some_and(|first| first.contains(' ')) {
            words.truncate(1);
        }
        if words.first().is_some_and(|first| first.contains(|known| known != UNKNOWN)) {
            let directory =
                option(arguments, &["cwd", "chdir"]).map(|directory| self.path(&directory.text()));
            self.actions.push(Action::Run { words, directory });
        }
    }

    fn open(&mut self, path: &Value, mode: &str) {
        let writes = mode.len() < 4 && mode.contains(['w', 'a', 'x', '+']);
        if !writes || mode.starts_with('r') {
            self.touch(path, Access::Read, |_| {});
        }
        if writes {
            self.touch(path, Access::Write, |touch| touch.append = mode.contains('a'));
        }
    }

    /// `mode` is such as `>>` or `-|`, and holds the path too when nothing follows it.
    fn open_handle(&mut self, mode: &str, rest: &[&Value]) {
        let inside = Value::Text(mode.trim_matches(['<', '>', '+', '|', ' ']).to_owned());
        let targets = if rest.is_empty() { vec![inside] } else { rest.iter().copied().cloned().collect() };
        match mode.trim_start_matches('+') {
            _ if mode.starts_with('|') || mode.ends_with('|') => self.run(&targets),
            mode if mode.starts_with(">>") => self.open(&targets[0], "a"),
            mode => self.open(&targets[0], if mode.starts_with('>') { "w" } else { "r" }),
        }
    }

    /// Notes a use of each path in `value`. One that starts with an unknown is the program's own
    /// business, like any other that it works out; only a read of a known name is kept.
    pub fn touch(&mut self, value: &Value, access: Access, adjust: impl Fn(&mut Touch)) {
        let values =
            if let Value::List(values) = value { values.as_slice() } else { std::slice::from_ref(value) };
        for path in values.iter().map(Value::text) {
            if !path.starts_with(UNKNOWN)
                || (access == Access::Read && !paths::file_name(&path).contains(UNKNOWN))
            {
                let mut touch = Touch { path: self.path(&path), access, ..Touch::default() };
                adjust(&mut touch);
                self.actions.push(Action::Touch(touch));
            }
        }
    }

    /// Code that writes `~` means the home directory, whether or not it remembers to expand it.
    fn path(&self, path: &str) -> String {
        paths::expand_tilde(path, self.surroundings.home)
    }
}

/// The value given by one of `keys`.
fn option<'a>(arguments: &'a [Value], keys: &[&str]) -> Option<&'a Value> {
    let pairs = arguments
        .iter()
        .filter_map(|value| if let Value::Options(pairs) = value { Some(pairs) } else { None });
    pairs.flatten().find(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| value)
}
