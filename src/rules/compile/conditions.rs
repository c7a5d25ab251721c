//! Checks and compiles a table of conditions.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::reader::{At, Reader};
use crate::event::{Ability, EventName, HOST_NAMES};
use crate::pattern::{PathPattern, PatternError, Regex, Wildcard};
use crate::rules::raw::{self, AllOrAny, Field, Many, OrTable};
use crate::rules::template::Template;
use crate::rules::{CommandPattern, Condition, Conditions, FlagPattern, WordPattern, Words};

type Texts = Many<String>;

impl Reader<'_> {
    /// The conditions of `table`, for a rule on `events`.
    pub fn conditions(&mut self, table: &raw::Conditions, at: At, events: &[EventName]) -> Conditions {
        let mut all = Vec::new();
        macro_rules! compile {
            ($($key:ident => $condition:ident($method:ident)),* $(,)?) => {$(
                if let Some(value) = &table.$key {
                    all.push(Condition::$condition(self.$method(value, at.key(stringify!($key)))));
                }
            )*};
        }
        // In the order in which they are tested, cheapest first.
        compile! {
            on => On(event_words), host => Host(host_words), agent => Agent(words), mode => Mode(words),
            tool => Tool(tool_words), command => Command(commands), flags => Flags(flags), args => Args(args),
            piped_to => PipedTo(words), via => Via(words), assigns => Assigns(assignments),
            directory => Directory(paths),
        }
        all.extend(table.recursive.map(Condition::Recursive));
        all.extend(table.appends.map(Condition::Appends));
        compile! {
            touches => Touches(paths), reads => Reads(paths), writes => Writes(paths), deletes => Deletes(paths),
            command_regex => CommandRegex(regexes), stdin => Stdin(regexes), message => Message(regexes),
            content => Content(regexes), prompt => Prompt(regexes), output => Output(regexes),
        }
        self.fields("", &table.field, at.key("field"), &mut all);
        for (name, regexes) in &table.env {
            all.push(Condition::Env(name.clone(), self.regexes(regexes, at.key("env").key(name))));
        }
        all.extend(table.any.as_ref().map(|any| Condition::Any(self.tables(any, at.key("any"), events))));
        compile! { branch => Branch(words), exists => Exists(path_templates), changed => Changed(paths), staged => Staged(paths) }
        all.extend(
            table
                .unless
                .as_ref()
                .map(|unless| Condition::Unless(self.tables(unless, at.key("unless"), events))),
        );

        for key in all.iter().map(Condition::key) {
            self.require(
                key.required_ability(),
                events,
                at.key(key.into()),
                &format!("has nothing for `{key}` to match"),
            );
        }
        Conditions(all)
    }

    pub fn tables(
        &mut self,
        tables: &Many<raw::Conditions>,
        at: At,
        events: &[EventName],
    ) -> Vec<Conditions> {
        self.refuse_empty(tables, at);
        let compile = |(index, table)| {
            let conditions = self.conditions(table, at.item(index), events);
            if at.item(index).entries().next().is_none() {
                self.report(at.item(index).span(), "this table has no conditions, so it always holds");
            }
            conditions
        };
        tables.0.iter().enumerate().map(compile).collect()
    }

    /// Reports the key at `at` if one of `events` lacks `ability`.
    pub fn require(&mut self, ability: Option<Ability>, events: &[EventName], at: At, lack: &str) {
        let Some(ability) = ability else { return };
        if let Some(event) = events.iter().find(|event| !event.can(ability)) {
            let able = <EventName as strum::IntoEnumIterator>::iter().filter(|event| event.can(ability));
            let able: Vec<&str> = able.map(Into::into).collect();
            self.report(at.key_span(), format!("{event} {lack}"))
                .help(format!("set `on` to one of: {}", able.join(", ")));
        }
    }

    pub fn events(&mut self, names: &Texts, at: At) -> Vec<EventName> {
        self.refuse_empty(names, at);
        let parse = |(index, name): (usize, &String)| {
            let event = name.parse().ok();
            if event.is_none() && name.starts_with("Worktree") {
                self.report(
                    at.item(index).span(),
                    format!("a hook on {name} replaces the host's own work, so rules can't be on it"),
                );
            } else if event.is_none() {
                self.report(at.item(index).span(), format!("unknown event `{name}`"))
                    .suggest(name, EventName::VARIANTS.iter().copied());
            }
            event
        };
        names.0.iter().enumerate().filter_map(parse).collect()
    }

    fn refuse_empty<T>(&mut self, list: &Many<T>, at: At) {
        if list.0.is_empty() {
            self.report(at.span(), "an empty list matches nothing");
        }
    }

    /// Parses each text of a list, and reports those that don't.
    fn each<T>(
        &mut self,
        texts: &Texts,
        at: At,
        parse: impl Fn(&str) -> Result<Vec<T>, PatternError>,
    ) -> Vec<T> {
        self.refuse_empty(texts, at);
        let mut all = Vec::new();
        for (index, text) in texts.0.iter().enumerate() {
            match parse(text) {
                Ok(parsed) => all.extend(parsed),
                Err(error) => drop(self.report_within(at.item(index), text, error)),
            }
        }
        all
    }

    fn refuse_bare_exceptions(&mut self, texts: &Texts, at: At, everything: &str) {
        if let Some(first) = texts.0.first().filter(|first| first.starts_with('!')) {
            self.report(at.item(0).span(), "an exception needs a pattern before it")
                .help(format!("for everything else, write [\"{everything}\", \"{first}\"]"));
        }
    }

    fn words(&mut self, texts: &Texts, at: At) -> Words {
        self.refuse_bare_exceptions(texts, at, "*");
        Words(self.each(texts, at, word))
    }

    fn event_words(&mut self, names: &Texts, at: At) -> Words {
        Words(
            self.events(names, at)
                .into_iter()
                .map(|event| WordPattern { wildcard: Wildcard::lenient(event.into()), negated: false })
                .collect(),
        )
    }

    fn host_words(&mut self, names: &Texts, at: At) -> Words {
        for (index, name) in names.0.iter().enumerate() {
            if word(name).is_ok_and(|globs| {
                !globs.iter().all(|glob| HOST_NAMES.iter().any(|host| glob.wildcard.matches(host)))
            }) {
                self.report(at.item(index).span(), format!("unknown host `{name}`"))
                    .suggest(name, HOST_NAMES);
            }
        }
        self.words(names, at)
    }

    fn tool_words(&mut self, names: &Texts, at: At) -> Words {
        const COMMON: [&str; 10] = [
            "Bash",
            "PowerShell",
            "Read",
            "Write",
            "Edit",
            "NotebookEdit",
            "Grep",
            "Glob",
            "WebFetch",
            "Agent",
        ];
        for (index, name) in names.0.iter().enumerate() {
            if name.contains('|') {
                let list: Vec<&str> = name.split('|').map(str::trim).collect();
                self.report(at.item(index).span(), "`tool` takes globs, not a regex")
                    .help(format!("write {list:?}"));
            } else if let Some(meant) =
                COMMON.iter().find(|known| known.eq_ignore_ascii_case(name) && *known != name)
            {
                self.report(at.item(index).span(), format!("no tool is called `{name}`"))
                    .help(format!("did you mean `{meant}`?"));
            }
        }
        self.words(names, at)
    }

    fn assignments(&mut self, texts: &Texts, at: At) -> Words {
        let with_values =
            texts.0.iter().map(|text| if text.contains('=') { text.clone() } else { format!("{text}=*") });
        self.words(&Many(with_values.collect()), at)
    }

    fn commands(&mut self, texts: &Texts, at: At) -> Vec<CommandPattern> {
        self.each(texts, at, command)
    }

    fn flags(&mut self, value: &OrTable<Texts, AllOrAny>, at: At) -> Vec<Vec<FlagPattern>> {
        self.groups(value, at, |reader, texts, at| reader.each(texts, at, flag))
    }

    fn args(&mut self, value: &OrTable<Texts, AllOrAny>, at: At) -> Vec<Words> {
        self.groups(value, at, Self::words)
    }

    /// One group for a plain list or `any`, and one for each item of `all`.
    fn groups<T>(
        &mut self,
        value: &OrTable<Texts, AllOrAny>,
        at: At,
        compile: impl Fn(&mut Self, &Texts, At) -> T,
    ) -> Vec<T> {
        let table = match value {
            OrTable::Short(texts) => return vec![compile(self, texts, at)],
            OrTable::Table(table) => table,
        };
        if at.entries().next().is_none() {
            self.report(at.span(), "expected `all` or `any` here");
        }
        table.all.iter().for_each(|all| self.refuse_empty(all, at.key("all")));
        let all = table.all.iter().flat_map(|all| all.0.iter().enumerate());
        let mut groups: Vec<T> = all
            .map(|(index, text)| compile(self, &Many(vec![text.clone()]), at.key("all").item(index)))
            .collect();
        groups.extend(table.any.as_ref().map(|any| compile(self, any, at.key("any"))));
        groups
    }

    fn paths(&mut self, texts: &Texts, at: At) -> Vec<PathPattern> {
        self.refuse_bare_exceptions(texts, at, "/");
        self.each(texts, at, PathPattern::parse)
    }

    fn path_templates(&mut self, texts: &Texts, at: At) -> Vec<Template> {
        self.paths(texts, at);
        texts.0.iter().cloned().map(Template).collect()
    }

    fn regexes(&mut self, texts: &Texts, at: At) -> Vec<Regex> {
        for (index, text) in texts.0.iter().enumerate().filter(|(_, text)| text.contains('\u{8}')) {
            let fixed = text.replace('\u{8}', r"\b");
            self.report(at.item(index).span(), r"in double quotes `\b` is a backspace, not a word boundary")
                .help(format!("use single quotes: '{fixed}'"));
        }
        self.each(texts, at, |text| Ok(vec![Regex::parse(text)?]))
    }

    /// A dotted key may be quoted or not; TOML makes nested tables of the second kind.
    fn fields(&mut self, parent: &str, fields: &BTreeMap<String, Field>, at: At, all: &mut Vec<Condition>) {
        for (name, Field(field)) in fields {
            match field {
                OrTable::Short(texts) => {
                    all.push(Condition::Field(format!("{parent}{name}"), self.regexes(texts, at.key(name))))
                }
                OrTable::Table(inner) => self.fields(&format!("{parent}{name}."), inner, at.key(name), all),
            }
        }
    }
}

/// Parses `part`, a slice that starts at byte `start` of a longer pattern.
fn wildcards(part: &str, start: usize) -> Result<Vec<Wildcard>, PatternError> {
    Wildcard::parse(part).map_err(|error| error.shifted(start))
}

fn word(text: &str) -> Result<Vec<WordPattern>, PatternError> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let start = text.len() - body.len();
    Ok(wildcards(body, start)?
        .into_iter()
        .map(|wildcard| WordPattern { wildcard, negated: start > 0 })
        .collect())
}

fn command(text: &str) -> Result<Vec<CommandPattern>, PatternError> {
    let mut start = 0;
    let mut words = Vec::new();
    for spaced in text.split_inclusive(char::is_whitespace) {
        let word = spaced.trim_end();
        let span = start..start + word.len();
        start += spaced.len();
        if word.starts_with('-') {
            return Err(PatternError::new(
                format!("`command` takes no options; add `flags = \"{word}\"` instead"),
                span,
            ));
        } else if matches!(word, "|" | "&&" | "||" | ";" | ">") {
            return Err(PatternError::new("`command` names one command; for a pipe, add `piped_to`", span));
        } else if words.is_empty() && word.contains('=') {
            return Err(PatternError::new(
                format!("`command` starts with a program; add `assigns = \"{word}\"` instead"),
                span,
            ));
        } else if !word.is_empty() {
            words.push(wildcards(word, span.start)?);
        }
    }
    let Some((programs, subcommand)) = words.split_first() else {
        return Err(PatternError::new("the command is empty", 0..text.len()));
    };
    let pattern = |program: &Wildcard| {
        let (directory, name) = program.as_str().rsplit_once('/').unzip();
        let name = name.unwrap_or(program.as_str());
        let program = Wildcard::lenient(name.strip_suffix(".exe").unwrap_or(name));
        CommandPattern { program, directory: directory.map(str::to_owned), subcommand: subcommand.to_vec() }
    };
    Ok(programs.iter().map(pattern).collect())
}

fn flag(text: &str) -> Result<Vec<FlagPattern>, PatternError> {
    if text.starts_with(char::is_alphanumeric) || text.is_empty() {
        return Err(PatternError::new("a flag starts with `-`; for other words, use `args`", 0..text.len()));
    }
    if let Some(space) = text.split('=').next().and_then(|name| name.find(char::is_whitespace)) {
        return Err(PatternError::new("write one flag per item, and `=` before a value", space..text.len()));
    }
    let pattern = |whole: Wildcard| {
        let (name, value) = whole.as_str().split_once('=').unzip();
        FlagPattern {
            name: Wildcard::lenient(name.unwrap_or(whole.as_str())),
            value: value.map(Wildcard::lenient),
        }
    };
    Ok(wildcards(text, 0)?.into_iter().map(pattern).collect())
}
