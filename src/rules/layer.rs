//! The rules of one directory, ready for a call.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::cache::{Compiled, read_file};
use super::places::{DIRECTORY, FILES};
use super::{Compilation, Entry, LayerPaths, Location, Problems, Rule, Scope, compile, index};
use crate::rules::test_settings::TestSettings;
use crate::{paths, shell};

/// The user's rules, or those of one `.rulehook` directory.
#[derive(Debug, Clone)]
pub struct Layer {
    /// Whose it is.
    pub scope: Scope,
    /// The project root, for its patterns and commands.
    pub anchor: String,
    /// Its shared file, then its personal one. Either may be absent.
    pub files: [PathBuf; 2],
    /// The mistakes in those files. While there are any, the last good rules stay in force.
    pub problems: Option<Problems>,
    /// There are mistakes, and no good rules to fall back on.
    pub is_lost: bool,
    compiled: Compiled,
    /// The rules that have been decoded, with the regexes that they have built, for the next judgement.
    decoded: OnceCell<Vec<OnceCell<Box<Rule>>>>,
}

/// The layers at `places`, outermost first. A directory without rules files gives none.
pub fn load(places: &LayerPaths) -> Vec<Layer> {
    let mut layers: Vec<Layer> = Vec::new();
    for location in &places.locations {
        let layer = match Compiled::of(&location.files, &layers) {
            Ok(compiled) if compiled.header.is_absent => continue,
            Ok(compiled) => Layer::new(location.clone(), compiled),
            Err((problems, last_good)) => {
                let last_good = last_good.filter(|compiled| !compiled.header.is_absent);
                let is_lost = last_good.is_none();
                Layer {
                    problems: Some(problems),
                    is_lost,
                    ..Layer::new(location.clone(), *last_good.unwrap_or_default())
                }
            }
        };
        layers.push(layer);
    }
    layers
}

impl Layer {
    fn new(Location { scope, anchor, files }: Location, compiled: Compiled) -> Self {
        Self { scope, anchor, files, problems: None, is_lost: false, compiled, decoded: OnceCell::new() }
    }

    /// The layer that `text` would give as the rules of the project at `anchor`. The disk plays no part.
    pub fn from_text(text: &str, anchor: &str) -> Result<Self, Problems> {
        let files = FILES.map(|name| Path::new(anchor).join(DIRECTORY).join(name));
        let compiled = Compiled::build(&files, |path| Ok((path == files[0]).then(|| text.into())), &[])?;
        Ok(Self::new(Location { scope: Scope::Project, anchor: anchor.to_owned(), files }, compiled))
    }

    /// The layer that would be at `location` if the files in `texts` held those. Nothing is cached.
    pub fn with_texts(
        location: Location,
        texts: &BTreeMap<PathBuf, String>,
        outer: &[Layer],
    ) -> Result<Self, Problems> {
        let read = |path: &Path| {
            texts.get(path).map_or_else(|| read_file(path), |text| Ok(Some(text.clone().into())))
        };
        let compiled = Compiled::build(&location.files, read, outer)?;
        Ok(Self::new(location, compiled))
    }

    /// Where the layer is.
    pub fn location(&self) -> Location {
        Location { scope: self.scope, anchor: self.anchor.clone(), files: self.files.clone() }
    }

    /// Compiles the files anew, for the examples and warnings that the cache leaves out.
    pub fn recompile(&self, outer: &[Layer]) -> Compilation {
        compile(&self.files, &mut read_file, outer)
    }

    /// The index.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        index::each(self.compiled.index())
    }

    /// The rule of `entry`, which is at `position` in the index. It is decoded only once.
    pub fn rule_at(&self, position: usize, entry: &Entry) -> &Rule {
        let decoded = self.decoded.get_or_init(|| self.entries().map(|_| OnceCell::new()).collect());
        decoded[position].get_or_init(|| Box::new(entry.rule()))
    }

    /// Every rule, in the order in which they act.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        self.entries().map(|entry| entry.rule())
    }

    /// Changes whenever the text of the rules in force does.
    pub fn version(&self) -> u64 {
        self.compiled.header.version
    }

    /// The SHA-256 of the rules in force.
    pub fn digest(&self) -> &[u8] {
        &self.compiled.header.digest
    }

    /// Whether the layer disables or overrides `id`.
    pub fn hides(&self, id: &str) -> bool {
        self.compiled.header.hidden.iter().any(|hidden| hidden == id)
    }

    /// Whether that takes the rule `id` of `outer` out of force. A layer has this say only over a
    /// project that it lies in, and not over one that the agent has left for it.
    pub fn overrules(&self, outer: &Self, id: &str) -> bool {
        self.hides(id) && outer.scope == Scope::Project && paths::below(&self.anchor, &outer.anchor).is_some()
    }

    /// The `attempts` key.
    pub fn attempts(&self) -> Option<u32> {
        self.compiled.header.attempts
    }

    /// Whether some rule asks what has changed since the session began.
    pub fn needs_baseline(&self) -> bool {
        self.compiled.header.needs_baseline
    }

    /// The `[tests]` table.
    pub fn tests(&self) -> Option<TestSettings> {
        serde_json::from_str(self.compiled.header.tests.as_ref()?).ok()
    }

    /// The `[program]` tables.
    pub fn programs(&self) -> BTreeMap<String, shell::Program> {
        self.compiled
            .header
            .programs
            .as_ref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }
}
