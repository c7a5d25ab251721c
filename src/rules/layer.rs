//! A layer: an administrator's rules, the user's own, or those of one `.rulehook` directory.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::test_settings::TestSettings;
use super::{CompileInputs, CompiledLayer, IndexEntry, Problems, Rule, Unattended, index};
use crate::paths::AbsPath;
use crate::shell;

/// The directory that holds a project's rules.
pub const DIRECTORY: &str = ".rulehook";
/// A layer's files. The second is personal, and may change the rules of the first.
pub const FILES: [&str; 2] = ["rules.toml", "rules.local.toml"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// An administrator's rules, which apply to everyone on the machine. Nothing else can weaken them.
    Managed,
    /// The user's own rules, which apply in every project.
    User,
    Project,
}

/// What a layer's files set besides rules.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct LayerSettings {
    /// The ids of the rules that this layer disables or overrides. An enclosing project's rules
    /// with these ids are turned off too.
    pub hidden: Vec<String>,
    pub attempts: Option<u32>,
    pub unattended: Option<Unattended>,
    pub tests: Option<TestSettings>,
    pub undo: super::UndoTable,
    pub programs: BTreeMap<String, shell::Program>,
}

/// Where a layer's files are. The fields mean the same as in [`Layer`].
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub scope: Scope,
    pub anchor: AbsPath,
    pub files: [PathBuf; 2],
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kept {
    /// Git has removed the rules files from the working tree, and all their rules stay in force.
    Files,
    /// Git has restored an older version of the files. The newer guards with these ids stay in force.
    Guards(Vec<String>),
}

#[derive(Debug, Clone)]
pub struct Layer {
    pub scope: Scope,
    /// The directory that `./` means in patterns, and in which commands run.
    pub anchor: AbsPath,
    /// The paths of the layer's [`FILES`]. Either file may be missing.
    pub files: [PathBuf; 2],
    /// The mistakes in the layer's files. While there are any, the last good rules stay in force.
    pub problems: Option<Problems>,
    /// The files have mistakes, and there are no earlier good rules to fall back on.
    pub is_unusable: bool,
    /// The rules that stay in force although git has taken them from the working tree.
    pub kept: Option<Kept>,
    compiled: CompiledLayer,
    /// The decoded rules, by position in the index. They are cached so that their regexes are compiled only once.
    decoded: OnceCell<Vec<OnceCell<Box<Rule>>>>,
}

impl Layer {
    pub fn new(Location { scope, anchor, files }: Location, compiled: CompiledLayer) -> Self {
        Self {
            scope,
            anchor,
            files,
            problems: None,
            is_unusable: false,
            kept: None,
            compiled,
            decoded: OnceCell::new(),
        }
    }

    /// A layer whose files have mistakes. The rules of `last_good` apply in their place.
    pub fn with_problems(location: Location, problems: Problems, last_good: Option<CompiledLayer>) -> Self {
        let is_unusable = last_good.is_none();
        Self { problems: Some(problems), is_unusable, ..Self::new(location, last_good.unwrap_or_default()) }
    }

    /// The layer that `text` would give as the only rules file of the project at `anchor`.
    pub fn from_text(text: &str, anchor: &str) -> Result<Self, Problems> {
        let files = FILES.map(|name| Path::new(anchor).join(DIRECTORY).join(name));
        let inputs = CompileInputs { files: &files, outer: &[], home: None };
        let compiled = CompiledLayer::build(inputs, |path| Ok((path == files[0]).then(|| text.into())))?;
        let anchor = AbsPath::root().join(anchor);
        Ok(Self::new(Location { scope: Scope::Project, anchor, files }, compiled))
    }

    /// The guards of `newer` that this layer neither has nor turns off.
    pub fn missing_guards(&self, newer: &Self) -> Vec<Rule> {
        let ids: HashSet<&str> = self.entries().map(|entry| entry.id).collect();
        let missing = newer.entries().filter(|entry| !ids.contains(entry.id) && !self.hides(entry.id));
        missing.map(|entry| entry.rule()).filter(|rule| rule.action.kind().is_guard()).collect()
    }

    /// This layer with `guards` kept in force after its own rules.
    #[must_use]
    pub fn keeping(self, guards: Vec<Rule>) -> Self {
        let kept = Some(Kept::Guards(guards.iter().map(|rule| rule.id.clone()).collect()));
        let rules: Vec<Rule> = self.rules().chain(guards).collect();
        Self { kept, ..Self::new(self.location(), CompiledLayer::encode(self.compiled.header, &rules)) }
    }

    /// A note for the user on which rules are kept in force, why, and how to drop them.
    pub fn kept_note(&self) -> Option<String> {
        let file = self.files[0].display();
        Some(match self.kept.as_ref()? {
            Kept::Files => {
                format!(
                    "git has set {file} aside, and its rules stay in force. `rulehook uninstall` ends that."
                )
            }
            Kept::Guards(ids) => format!(
                "git has put back an older {file}. These newer rules stay in force until you edit it or run `rulehook trust`: `{}`.",
                ids.join("`, `")
            ),
        })
    }

    pub fn location(&self) -> Location {
        Location { scope: self.scope, anchor: self.anchor.clone(), files: self.files.clone() }
    }

    pub fn entries(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        index::decode_all(self.compiled.index())
    }

    /// The rule of `entry`, which is at `position` in the index. It is decoded only once.
    pub fn rule_at(&self, position: usize, entry: &IndexEntry) -> &Rule {
        let decoded = self.decoded.get_or_init(|| vec![OnceCell::new(); self.compiled.header.rule_count]);
        decoded[position].get_or_init(|| Box::new(entry.rule()))
    }

    /// Every rule, in the order in which they act.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        self.entries().map(|entry| entry.rule())
    }

    pub fn defines(&self, id: &str) -> bool {
        self.entries().any(|entry| entry.id == id)
    }

    /// A hash that changes whenever the text of the rules in force changes.
    pub fn version(&self) -> u64 {
        self.compiled.header.version
    }

    /// The SHA-256 of the rules in force.
    pub fn digest(&self) -> &[u8] {
        &self.compiled.header.digest
    }

    /// Whether the layer disables or overrides `id`.
    pub fn hides(&self, id: &str) -> bool {
        self.settings().hidden.iter().any(|hidden| hidden == id)
    }

    /// Whether this layer turns off the rule `id` of `outer`. A layer can turn off only the rules of an enclosing
    /// project, and never managed rules, user rules, or those of a project that the agent was in before.
    pub fn overrules(&self, outer: &Self, id: &str) -> bool {
        self.hides(id) && outer.scope == Scope::Project && self.anchor.relative_to(&outer.anchor).is_some()
    }

    pub fn settings(&self) -> &LayerSettings {
        &self.compiled.header.settings
    }

    /// Whether some rule asks what has changed since the session began.
    pub fn needs_baseline(&self) -> bool {
        self.compiled.header.needs_baseline
    }

    /// Whether some rule tests the prompt at a later event of the turn, so that the prompt must be stored.
    pub fn needs_prompt(&self) -> bool {
        self.compiled.header.needs_prompt
    }
}
