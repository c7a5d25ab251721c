//! Plans the rules that stand for a host's permission rules, hook entries and hookify files.
//!
//! A rule is kept only if it compiles. An allow rule never matches more calls than its original.

mod apply;
mod cursor;
mod hookify;
mod hooks;
mod names;
mod permission;
mod permission_syntax;
mod python_regex;
mod sources;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;

use serde::Serialize;

pub use self::apply::{ImportReport, preview, run};
use self::sources::{Kind, NewRule, Original};
use crate::config::draft::{self, Draft};
use crate::rules::{Layer, Location, Problems, Rule};
use crate::text::{printable, shorten};
use crate::{config, store};

const MAX_COMMENT_BYTES: usize = 160;

/// What an import would add, and what it would skip.
#[derive(Debug, Default, Serialize)]
pub struct ImportPlan {
    /// The entries that become rules.
    pub imported: Vec<Imported>,
    /// The number of entries that already have a rule.
    pub present: usize,
    /// The entries that can't become rules.
    pub skipped: Vec<Skipped>,
    /// The text to append to each rules file.
    pub additions: BTreeMap<PathBuf, String>,
    /// The indexes, among the originals, of the hooks that have a rule after this import.
    #[serde(skip)]
    duplicated: Vec<usize>,
}

/// An entry that becomes a rule.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub id: String,
    /// The rules file that the new rule is added to.
    pub file: PathBuf,
    /// The settings file or hookify file that the entry comes from.
    pub from: PathBuf,
    pub entry: String,
    /// The original hook keeps firing beside the new rule, until the hook is removed.
    pub fires_twice: bool,
}

/// An entry that can't become a rule.
#[derive(Debug, Serialize)]
pub struct Skipped {
    pub from: PathBuf,
    pub entry: String,
    pub reason: String,
}

/// Why nothing can be imported.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("can't read the rules")]
    Read(#[from] io::Error),
    /// The rules have mistakes, or are written in a form that takes no further `[[rule]]`.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Rules(#[from] Problems),
}

struct Planner<'a> {
    location: &'a Location,
    /// The text that each of the layer's files would have after the import.
    texts: BTreeMap<PathBuf, String>,
    rules: Vec<Rule>,
    ids: HashSet<String>,
    plan: ImportPlan,
}

/// Plans rules for `entries` in the layer at `location`, which lies inside the layers `outer`.
fn plan(entries: &[Original], location: &Location, outer: &[Layer]) -> Result<ImportPlan, Error> {
    let texts = location.files.iter().map(|file| Ok((file.clone(), config::read_text(file)?)));
    let texts = texts.collect::<io::Result<_>>()?;
    let rules: Vec<Rule> = config::load_edited(location.clone(), &texts, outer)?.rules().collect();
    let ids = rules.iter().map(|rule| rule.id.clone()).collect();
    let mut planner = Planner { location, texts, rules, ids, plan: ImportPlan::default() };
    for (position, entry) in entries.iter().enumerate() {
        match planner.add(entry) {
            Ok(()) if matches!(entry.kind, Kind::Permission) => {}
            Ok(()) => planner.plan.duplicated.push(position),
            Err(reason) => planner.plan.skipped.push(Skipped {
                from: entry.file.clone(),
                entry: entry.translation.summary.clone(),
                reason,
            }),
        }
    }
    config::load_edited(location.clone(), &planner.texts, outer)?;
    Ok(planner.plan)
}

impl Planner<'_> {
    fn add(&mut self, entry: &Original) -> Result<(), String> {
        let NewRule { name, keys } = entry.translation.rule.as_ref()?;
        let rule = compile(keys, &self.location.anchor)?;
        let (id, comment) = (self.free_id(name, &rule), comment(entry));
        let table = format!("{comment}\n[[rule]]\n{}", Draft::of("id", id.as_str()).and(keys.clone()));
        // Recognise a rule from an earlier import by its comment or by its meaning, since the user may have edited
        // either.
        let is_same = |known: &Rule| {
            (&known.events, &known.conditions, &known.action)
                == (&rule.events, &rule.conditions, &rule.action)
        };
        let has_comment =
            |text: &String| text.lines().zip(text.lines().skip(1)).any(|pair| pair == (&comment, "[[rule]]"));
        if self.texts.values().any(has_comment) || self.rules.iter().any(is_same) {
            self.plan.present += 1;
            return Ok(());
        }
        let file = &self.location.files[usize::from(entry.personal)];
        let text = self.texts.entry(file.clone()).or_default();
        let appendix = draft::appendix(text, &table);
        text.push_str(&appendix);
        self.plan.additions.entry(file.clone()).or_default().push_str(&appendix);
        self.rules.push(Rule { id: id.clone(), ..rule });
        self.ids.insert(id.clone());
        self.plan.imported.push(Imported {
            id,
            file: file.clone(),
            from: entry.file.clone(),
            entry: entry.translation.summary.clone(),
            fires_twice: !matches!(entry.kind, Kind::Permission),
        });
        Ok(())
    }

    /// A new id, made from the words of `name`. It appears nowhere in the rules files, not even under `disable`.
    fn free_id(&self, name: &str, rule: &Rule) -> String {
        let event = rule.events.first().map(|event| names::of_event(*event)).unwrap_or_default();
        let stem = Some(names::slug(name))
            .filter(|stem| !stem.is_empty())
            .unwrap_or_else(|| format!("{event}-rule"));
        let is_taken = |id: &str| {
            self.ids.contains(id)
                || self
                    .texts
                    .values()
                    .any(|text| ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{id}{quote}"))))
        };
        // One script is often registered for several events, so the event's name tells the rules apart.
        let has_twin = self.rules.iter().any(|known| known.id == stem && known.events != rule.events);
        let stem = if has_twin { format!("{stem}-{event}") } else { stem };
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()].into_iter().chain(numbered).find(|id| !is_taken(id)).unwrap_or_default()
    }
}

/// The comment above a rule, which names its original.
fn comment(entry: &Original) -> String {
    let file = entry.file.file_name().unwrap_or_default().to_string_lossy();
    let whole = printable(&format!("{file}: {}", entry.translation.summary)).replace('\n', " ");
    match shorten(whole.trim_end(), MAX_COMMENT_BYTES) {
        short if whole.len() > MAX_COMMENT_BYTES => format!("# From {short} ({})", store::key(&whole)),
        all => format!("# From {all}"),
    }
}

fn compile(keys: &Draft, anchor: &str) -> Result<Rule, String> {
    let messages = |problems: Problems| {
        problems.all.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; ")
    };
    Layer::from_text(&format!("[[rule]]\nid = 'imported'\n{keys}"), anchor)
        .map_err(messages)?
        .rules()
        .next()
        .ok_or_else(|| "it makes no rule".into())
}

/// A TOML string for a single name, or an array for several.
fn one_or_many(names: &[impl AsRef<str>]) -> toml::Value {
    match names {
        [only] => only.as_ref().into(),
        _ => names.iter().map(AsRef::as_ref).collect::<Vec<&str>>().into(),
    }
}
