//! Checks and compiles a table of conditions.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::node::Node;
use super::patterns::{command, flag, word};
use super::reader::FileReader;
use crate::effects::Sink;
use crate::event::{Ability, EventName, HOST_NAMES};
use crate::loss::LossKind;
use crate::pattern::{PathPattern, PatternError, Regex, Wildcard};
use crate::rules::raw::{self, AllOrAny, Field, Many, OrTable};
use crate::rules::template::Template;
use crate::rules::{CommandPattern, Condition, Conditions, FlagPattern, Since, WordPattern, Words};

type Texts = Many<String>;

/// A tool name that differs from one of these only in case is taken for a typo.
const COMMON_TOOLS: &[&str] =
    &["Bash", "PowerShell", "Read", "Write", "Edit", "NotebookEdit", "Grep", "Glob", "WebFetch", "Agent"];

impl FileReader<'_> {
    /// The conditions of `table`, for a rule on `events`.
    pub fn conditions(&mut self, table: &raw::Conditions, node: Node, events: &[EventName]) -> Conditions {
        let mut all = Vec::new();
        macro_rules! compile {
            ($($key:ident => $condition:ident($method:ident)),* $(,)?) => {$(
                if let Some(value) = &table.$key {
                    all.push(Condition::$condition(self.$method(value, node.key(stringify!($key)))));
                }
            )*};
        }
        // The conditions are added in the order in which they are tested, cheapest first.
        compile! {
            on => On(event_words), host => Host(host_words), agent => Agent(words), mode => Mode(words),
            tool => Tool(tool_words), command => Command(commands), flags => Flags(flags), args => Args(args),
            piped_to => PipedTo(words), via => Via(words), assigns => Assigns(assignments),
            output_to => OutputTo(sink_words), shows => Shows(words),
            directory => Directory(paths),
        }
        all.extend(table.recursive.map(Condition::Recursive));
        all.extend(table.appends.map(Condition::Appends));
        compile! {
            touches => Touches(paths), reads => Reads(paths), writes => Writes(paths), deletes => Deletes(paths),
            command_regex => CommandRegex(regexes), stdin => Stdin(regexes), message => Message(regexes),
            content => Content(regexes), prompt => Prompt(regexes), output => Output(regexes),
        }
        self.fields("", &table.field, node.key("field"), &mut all);
        for (name, regexes) in &table.env {
            all.push(Condition::Env(name.clone(), self.regexes(regexes, node.key("env").key(name))));
        }
        if let Some(tables) = &table.any {
            all.push(Condition::Any(self.tables(tables, node.key("any"), events)));
        }
        compile! { branch => Branch(words), exists => Exists(path_templates) }
        if let Some(texts) = &table.changed {
            all.push(Condition::Changed(self.paths(texts, node.key("changed")), None));
        }
        if let Some(texts) = &table.added {
            all.push(Condition::Added(self.paths(texts, node.key("added")), None));
        }
        compile! { staged => Staged(paths) }
        all.extend(table.scratch.map(Condition::Scratch));
        compile! { loses => Loses(loss_kinds) }
        if let Some(tables) = &table.unless {
            all.push(Condition::Unless(self.tables(tables, node.key("unless"), events)));
        }
        if let Some(since) = table.since
            && !inherit_since(&mut all, since)
        {
            self.report(node.key("since").key_span(), "`since` has no effect here")
                .help("add `changed` or `added`");
        }

        for key in all.iter().map(Condition::key) {
            let complaint = format!("has nothing for `{key}` to match");
            self.require_ability(key.required_ability(), events, node.key(key.into()), &complaint);
        }
        Conditions(all)
    }

    pub fn tables(
        &mut self,
        tables: &Many<raw::Conditions>,
        node: Node,
        events: &[EventName],
    ) -> Vec<Conditions> {
        self.refuse_empty(tables, node);
        let mut compiled = Vec::new();
        for (index, table) in tables.0.iter().enumerate() {
            let node = node.item(index);
            compiled.push(self.conditions(table, node, events));
            if node.entries().next().is_none() {
                self.report(node.span(), "this table has no conditions, so it always holds");
            }
        }
        compiled
    }

    /// Reports the key `node` if one of `events` lacks `ability`.
    pub fn require_ability(
        &mut self,
        ability: Option<Ability>,
        events: &[EventName],
        node: Node,
        complaint: &str,
    ) {
        let Some(ability) = ability else { return };
        if let Some(event) = events.iter().find(|event| !event.can(ability)) {
            let able = <EventName as strum::IntoEnumIterator>::iter().filter(|event| event.can(ability));
            let able: Vec<&str> = able.map(Into::into).collect();
            self.report(node.key_span(), format!("{event} {complaint}"))
                .help(format!("set `on` to one of: {}", able.join(", ")));
        }
    }

    pub fn events(&mut self, names: &Texts, node: Node) -> Vec<EventName> {
        self.refuse_empty(names, node);
        let mut events = Vec::new();
        for (index, name) in names.0.iter().enumerate() {
            let span = node.item(index).span();
            if let Ok(event) = name.parse() {
                events.push(event);
            } else if name.starts_with("Worktree") {
                self.report(
                    span,
                    format!("a hook on {name} replaces the host's own work, so rules can't be on it"),
                );
            } else {
                self.report(span, format!("unknown event `{name}`"))
                    .suggest(name, EventName::VARIANTS.iter().copied());
            }
        }
        events
    }

    fn loss_kinds(&mut self, names: &Texts, node: Node) -> Vec<LossKind> {
        self.refuse_empty(names, node);
        for (index, name) in names.0.iter().enumerate().filter(|(_, name)| name.parse::<LossKind>().is_err())
        {
            self.report(node.item(index).span(), format!("unknown kind of loss `{name}`"))
                .suggest(name, LossKind::VARIANTS.iter().copied());
        }
        names.0.iter().filter_map(|name| name.parse().ok()).collect()
    }

    fn refuse_empty<T>(&mut self, list: &Many<T>, node: Node) {
        if list.0.is_empty() {
            self.report(node.span(), "an empty list matches nothing");
        }
    }

    /// Parses each text of a list, and reports the texts that fail to parse.
    fn parse_all<T>(
        &mut self,
        texts: &Texts,
        node: Node,
        parse: impl Fn(&str) -> Result<Vec<T>, PatternError>,
    ) -> Vec<T> {
        self.refuse_empty(texts, node);
        let mut all = Vec::new();
        for (index, text) in texts.0.iter().enumerate() {
            match parse(text) {
                Ok(parsed) => all.extend(parsed),
                Err(error) => drop(self.report_within(node.item(index), text, error)),
            }
        }
        all
    }

    fn refuse_bare_exceptions(&mut self, texts: &Texts, node: Node, everything: &str) {
        if let Some(first) = texts.0.first().filter(|first| first.starts_with('!')) {
            self.report(node.item(0).span(), "an exception needs a pattern before it")
                .help(format!("for everything else, write [\"{everything}\", \"{first}\"]"));
        }
    }

    fn words(&mut self, texts: &Texts, node: Node) -> Words {
        self.refuse_bare_exceptions(texts, node, "*");
        Words(self.parse_all(texts, node, word))
    }

    fn event_words(&mut self, names: &Texts, node: Node) -> Words {
        let pattern =
            |event: EventName| WordPattern { wildcard: Wildcard::lenient(event.into()), negated: false };
        Words(self.events(names, node).into_iter().map(pattern).collect())
    }

    fn host_words(&mut self, names: &Texts, node: Node) -> Words {
        let names_a_host =
            |pattern: &WordPattern| HOST_NAMES.iter().any(|host| pattern.wildcard.matches(host));
        for (index, name) in names.0.iter().enumerate() {
            if word(name).is_ok_and(|patterns| !patterns.iter().all(names_a_host)) {
                self.report(node.item(index).span(), format!("unknown host `{name}`"))
                    .suggest(name, HOST_NAMES);
            }
        }
        self.words(names, node)
    }

    fn sink_words(&mut self, names: &Texts, node: Node) -> Words {
        for (index, name) in
            names.0.iter().enumerate().filter(|(_, name)| !Sink::VARIANTS.contains(&name.as_str()))
        {
            self.report(node.item(index).span(), format!("output can't go to `{name}`"))
                .help(format!("write one of: {}", Sink::VARIANTS.join(", ")));
        }
        self.words(names, node)
    }

    fn tool_words(&mut self, names: &Texts, node: Node) -> Words {
        for (index, name) in names.0.iter().enumerate() {
            if name.contains('|') {
                let list: Vec<&str> = name.split('|').map(str::trim).collect();
                self.report(node.item(index).span(), "`tool` takes globs, not a regex")
                    .help(format!("write {list:?}"));
            } else if let Some(meant) =
                COMMON_TOOLS.iter().find(|known| known.eq_ignore_ascii_case(name) && *known != name)
            {
                self.report(node.item(index).span(), format!("no tool is called `{name}`"))
                    .help(format!("did you mean `{meant}`?"));
            }
        }
        self.words(names, node)
    }

    fn assignments(&mut self, texts: &Texts, node: Node) -> Words {
        let with_values =
            texts.0.iter().map(|text| if text.contains('=') { text.clone() } else { format!("{text}=*") });
        self.words(&Many(with_values.collect()), node)
    }

    fn commands(&mut self, texts: &Texts, node: Node) -> Vec<CommandPattern> {
        self.parse_all(texts, node, command)
    }

    fn flags(&mut self, value: &OrTable<Texts, AllOrAny>, node: Node) -> Vec<Vec<FlagPattern>> {
        self.groups(value, node, |reader, texts, node| reader.parse_all(texts, node, flag))
    }

    fn args(&mut self, value: &OrTable<Texts, AllOrAny>, node: Node) -> Vec<Words> {
        self.groups(value, node, Self::words)
    }

    /// Compiles `flags` or `args` to groups that must all match: one for a list or `any`, and one per item of `all`.
    fn groups<T>(
        &mut self,
        value: &OrTable<Texts, AllOrAny>,
        node: Node,
        compile: impl Fn(&mut Self, &Texts, Node) -> T,
    ) -> Vec<T> {
        let table = match value {
            OrTable::Short(texts) => return vec![compile(self, texts, node)],
            OrTable::Table(table) => table,
        };
        if node.entries().next().is_none() {
            self.report(node.span(), "expected `all` or `any` here");
        }
        let mut groups = Vec::new();
        if let Some(all) = &table.all {
            self.refuse_empty(all, node.key("all"));
            for (index, text) in all.0.iter().enumerate() {
                groups.push(compile(self, &Many(vec![text.clone()]), node.key("all").item(index)));
            }
        }
        if let Some(any) = &table.any {
            groups.push(compile(self, any, node.key("any")));
        }
        groups
    }

    fn paths(&mut self, texts: &Texts, node: Node) -> Vec<PathPattern> {
        self.refuse_bare_exceptions(texts, node, "/");
        self.parse_all(texts, node, PathPattern::parse)
    }

    fn path_templates(&mut self, texts: &Texts, node: Node) -> Vec<Template> {
        self.paths(texts, node);
        texts.0.iter().cloned().map(Template).collect()
    }

    fn regexes(&mut self, texts: &Texts, node: Node) -> Vec<Regex> {
        for (index, text) in texts.0.iter().enumerate().filter(|(_, text)| text.contains('\u{8}')) {
            let fixed = text.replace('\u{8}', r"\b");
            self.report(
                node.item(index).span(),
                r"in double quotes `\b` is a backspace, not a word boundary",
            )
            .help(format!("use single quotes: '{fixed}'"));
        }
        self.parse_all(texts, node, |text| Ok(vec![Regex::parse(text)?]))
    }

    /// Reads the keys of a `field` table. TOML turns an unquoted dotted key into nested tables, so both forms are
    /// accepted.
    fn fields(
        &mut self,
        parent: &str,
        fields: &BTreeMap<String, Field>,
        node: Node,
        all: &mut Vec<Condition>,
    ) {
        for (name, Field(field)) in fields {
            match field {
                OrTable::Short(texts) => {
                    all.push(Condition::Field(format!("{parent}{name}"), self.regexes(texts, node.key(name))))
                }
                OrTable::Table(inner) => self.fields(&format!("{parent}{name}."), inner, node.key(name), all),
            }
        }
    }
}

/// Sets `since` on each `changed` and `added` that lacks its own. Returns whether any condition was changed.
fn inherit_since(conditions: &mut [Condition], since: Since) -> bool {
    let mut is_used = false;
    for condition in conditions {
        match condition {
            Condition::Changed(_, own @ None) | Condition::Added(_, own @ None) => {
                *own = Some(since);
                is_used = true;
            }
            Condition::Any(tables) | Condition::Unless(tables) => {
                for table in tables {
                    is_used |= inherit_since(&mut table.0, since);
                }
            }
            _ => {}
        }
    }
    is_used
}
