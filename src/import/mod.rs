//! Plans the rules that stand for a host's permission rules, hook entries and hookify files.
//!
//! A rule is kept only if it compiles. One that allows never takes in more calls than its original.

mod hookify;
mod hooks;
mod permission;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;

use serde::Serialize;

use crate::config;
use crate::config::draft::{self, Draft};
use crate::host::existing::{Entry, Meaning};
use crate::rules::{Layer, Location, Problems, Rule, Scope};
use crate::text::{printable, shorten};
use crate::{paths, store};

const MAX_ID_BYTES: usize = 48;
const MAX_REMARK_BYTES: usize = 160;

/// What an import would add, and what it leaves.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// The entries that become rules.
    pub imported: Vec<Imported>,
    /// How many are rules already.
    pub present: usize,
    /// Those that can't become one.
    pub skipped: Vec<Skipped>,
    /// The text to append to each rules file.
    pub additions: BTreeMap<PathBuf, String>,
}

/// An entry that becomes a rule.
#[derive(Debug, Serialize)]
pub struct Imported {
    /// The rule's id.
    pub id: String,
    /// The file that it goes to.
    pub file: PathBuf,
    /// The file that it comes from.
    pub from: PathBuf,
    /// The entry there.
    pub entry: String,
    /// The original acts too, until it is removed.
    pub fires_twice: bool,
}

/// An entry that can't become a rule.
#[derive(Debug, Serialize)]
pub struct Skipped {
    /// Its file.
    pub from: PathBuf,
    /// The entry.
    pub entry: String,
    /// Why not.
    pub reason: String,
}

/// Why nothing can be imported.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    /// A rules file can't be read.
    #[error("can't read the rules")]
    Read(#[from] io::Error),
    /// The rules have mistakes, or are written in a form that takes no further `[[rule]]`.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Rules(#[from] Problems),
}

/// A rule without its id, and words to make one from.
struct Translation {
    name: String,
    keys: Draft,
}

struct Planner<'a> {
    location: &'a Location,
    /// Each of the layer's files as it would be.
    texts: BTreeMap<PathBuf, String>,
    rules: Vec<Rule>,
    ids: HashSet<String>,
    plan: Plan,
}

/// Plans rules for `entries` in the layer at `location`, which lies inside the layers `outer`.
pub fn plan(entries: &[Entry], location: &Location, outer: &[Layer]) -> Result<Plan, Error> {
    let texts = location.files.iter().map(|file| Ok((file.clone(), config::read_text(file)?)));
    let texts = texts.collect::<io::Result<_>>()?;
    let rules: Vec<Rule> = config::load_edited(location.clone(), &texts, outer)?.rules().collect();
    let ids = rules.iter().map(|rule| rule.id.clone()).collect();
    let mut planner = Planner { location, texts, rules, ids, plan: Plan::default() };
    for entry in entries {
        if let Err(reason) = planner.add(entry) {
            planner.plan.skipped.push(Skipped {
                from: entry.file.clone(),
                entry: entry.written.clone(),
                reason,
            });
        }
    }
    config::load_edited(location.clone(), &planner.texts, outer)?;
    Ok(planner.plan)
}

impl Planner<'_> {
    fn add(&mut self, entry: &Entry) -> Result<(), String> {
        let meaning = entry.meaning.as_ref()?;
        let Translation { name, keys } = self.translate(entry, meaning)?;
        let (id, remark) = (self.free_id(&name), remark(entry));
        let table = format!("{remark}\n[[rule]]\n{}", Draft::of("id", id.as_str()).and(keys));
        let rule = compile(&table, &self.location.anchor)?;
        // The remark still marks a rule that has been edited since, and the meaning one that has lost its remark.
        let is_same = |known: &Rule| {
            (&known.events, &known.conditions, &known.action)
                == (&rule.events, &rule.conditions, &rule.action)
        };
        if self.texts.values().any(|text| text.lines().any(|line| line == remark))
            || self.rules.iter().any(is_same)
        {
            self.plan.present += 1;
            return Ok(());
        }
        let file = &self.location.files[usize::from(entry.personal)];
        let text = self.texts.entry(file.clone()).or_default();
        let appendix = draft::appendix(text, &table);
        text.push_str(&appendix);
        self.plan.additions.entry(file.clone()).or_default().push_str(&appendix);
        self.rules.push(rule);
        self.ids.insert(id.clone());
        let fires_twice = !matches!(meaning, Meaning::Permission(..));
        self.plan.imported.push(Imported {
            id,
            file: file.clone(),
            from: entry.file.clone(),
            entry: entry.written.clone(),
            fires_twice,
        });
        Ok(())
    }

    fn translate(&self, entry: &Entry, meaning: &Meaning) -> Result<Translation, String> {
        let settings = match (self.location.scope, entry.file.parent()) {
            (Scope::User, Some(directory)) => paths::from_native(directory),
            _ => ".".to_owned(),
        };
        match meaning {
            Meaning::Permission(verdict, target) => Ok(Translation {
                name: entry.written.clone(),
                keys: permission::rule(*verdict, target, &settings)?,
            }),
            Meaning::Hook(hook) => hooks::rule(hook, &settings),
            Meaning::Hookify(rule) => Ok(hookify::rule(rule)),
        }
    }

    /// An id from the words of `name`, which no rule has or has had.
    fn free_id(&self, name: &str) -> String {
        let words =
            name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let stem = words.collect::<Vec<_>>().join("-").to_lowercase();
        let stem = Some(stem[..stem.len().min(MAX_ID_BYTES)].trim_end_matches('-'))
            .filter(|stem| !stem.is_empty())
            .unwrap_or("imported");
        let mut id = stem.to_owned();
        let is_taken = |id: &str| {
            self.ids.contains(id)
                || self
                    .texts
                    .values()
                    .any(|text| ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{id}{quote}"))))
        };
        for number in 2.. {
            if !is_taken(&id) {
                break;
            }
            id = format!("{stem}-{number}");
        }
        id
    }
}

/// The comment above a rule, which names its original.
fn remark(entry: &Entry) -> String {
    let file = entry.file.file_name().unwrap_or_default().to_string_lossy();
    let whole = printable(&format!("{file}: {}", entry.written)).replace('\n', " ");
    match shorten(whole.trim_end(), MAX_REMARK_BYTES) {
        short if whole.len() > MAX_REMARK_BYTES => format!("# From {short} ({})", store::key(&whole)),
        all => format!("# From {all}"),
    }
}

fn compile(table: &str, anchor: &str) -> Result<Rule, String> {
    let messages = |problems: Problems| {
        problems.all.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; ")
    };
    Layer::from_text(table, anchor).map_err(messages)?.rules().next().ok_or_else(|| "it makes no rule".into())
}

/// One name as it is, and several as a list.
fn one_or_many(names: &[String]) -> toml::Value {
    match names {
        [only] => only.as_str().into(),
        _ => names.to_vec().into(),
    }
}
