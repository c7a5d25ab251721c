//! A layer's compiled form: a [`Header`] followed by the rule index, in one run of bytes.
//!
//! A compiled layer stays current as long as its source files have the same contents. The files' modification times and
//! sizes are not checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Action, CompileInputs, Condition, Layer, LayerSettings, Problems, Rule, compile, index};
use crate::event::Ability;

#[derive(Clone)]
pub struct CompiledLayer {
    pub(super) header: Header,
    /// The encoded header and index, either in a buffer or memory-mapped from the cache.
    bytes: Arc<dyn AsRef<[u8]> + Send + Sync>,
    index_start: usize,
}

/// What a layer holds besides its rules.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Header {
    /// Every file that was looked for, whether or not it existed.
    inputs: Vec<PathBuf>,
    has_files: bool,
    /// A fast hash of the inputs' contents.
    pub version: u64,
    /// The combined versions of the outer layers, whose ids this layer may name.
    outer_version: u64,
    /// The SHA-256 of the inputs' contents. Trust records store this digest, so how it is computed must not change.
    pub digest: [u8; 32],
    pub needs_baseline: bool,
    pub needs_prompt: bool,
    pub rule_count: usize,
    pub settings: LayerSettings,
}

impl CompiledLayer {
    /// Compiles the files that `read` gives. Warnings are dropped.
    pub fn build(
        inputs: CompileInputs,
        read: impl Fn(&Path) -> io::Result<Option<Vec<u8>>>,
    ) -> Result<Self, Problems> {
        let mut header = Header { outer_version: combined_version(inputs.outer), ..Header::default() };
        let mut digest = Sha256::new();
        let mut compilation = compile(inputs, &mut |path| {
            let content = read(path)?;
            header.has_files |= content.is_some();
            header.inputs.push(path.to_owned());
            header.version = next_version(header.version, content.as_deref());
            digest.update(Sha256::digest(content.as_deref().unwrap_or_default()));
            Ok(content)
        });
        compilation.problems.retain(|problem| !problem.is_warning);
        if !compilation.problems.is_empty() {
            return Err(Problems { all: compilation.problems });
        }

        let header = Header { digest: digest.finalize().into(), settings: compilation.settings, ..header };
        Ok(Self::encode(header, &compilation.rules))
    }

    #[expect(clippy::expect_used, reason = "plain data always encodes")]
    pub(super) fn encode(mut header: Header, rules: &[Rule]) -> Self {
        header.needs_baseline = rules.iter().any(needs_baseline);
        header.needs_prompt = rules.iter().any(needs_prompt);
        header.rule_count = rules.len();
        let mut bytes = postcard::to_stdvec(&header).expect("the header encodes");
        let index_start = bytes.len();
        bytes.extend(index::encode(rules).expect("the rules encode"));
        Self { header, bytes: Arc::new(bytes), index_start }
    }

    /// The inverse of [`Self::as_bytes`]. The whole header is decoded here, so that an undecodable setting causes a
    /// cache miss instead of being silently dropped.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Option<Self> {
        let (header, index) = postcard::take_from_bytes(bytes.as_ref()).ok()?;
        let index_start = bytes.as_ref().len() - index.len();
        Some(Self { header, bytes: Arc::new(bytes), index_start })
    }

    pub fn as_bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub(super) fn index(&self) -> &[u8] {
        &self.as_bytes()[self.index_start..]
    }

    /// Whether any of the layer's files existed.
    pub fn has_files(&self) -> bool {
        self.header.has_files
    }

    /// Whether building again would give the same result.
    pub fn is_current(&self, outer: &[Layer], read: impl Fn(&Path) -> io::Result<Option<Vec<u8>>>) -> bool {
        let mut version = 0;
        for path in &self.header.inputs {
            let Ok(content) = read(path) else { return false };
            version = next_version(version, content.as_deref());
        }
        version == self.header.version && self.header.outer_version == combined_version(outer)
    }
}

impl Default for CompiledLayer {
    fn default() -> Self {
        Self { header: Header::default(), bytes: Arc::new([]), index_start: 0 }
    }
}

impl fmt::Debug for CompiledLayer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.header.fmt(out)
    }
}

/// Adds one file's `content` to the hash `version`. A missing file hashes differently from an empty one.
fn next_version(version: u64, content: Option<&[u8]>) -> u64 {
    xxh3_64_with_seed(content.unwrap_or(b"\0"), version)
}

fn combined_version(layers: &[Layer]) -> u64 {
    layers.iter().fold(0, |combined, layer| combined.rotate_left(1) ^ layer.version())
}

fn needs_baseline(rule: &Rule) -> bool {
    rule.events.iter().any(|event| event.is_stop())
        || matches!(rule.action, Action::Gate(_))
        || rule
            .conditions
            .any(&|condition| matches!(condition, Condition::Changed(..) | Condition::Added(..)))
}

fn needs_prompt(rule: &Rule) -> bool {
    rule.events.iter().any(|event| !event.can(Ability::Prompt))
        && rule.conditions.any(&|condition| matches!(condition, Condition::Prompt(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_decoded_whole_or_the_layer_is_refused() {
        let text = "[program.wipe]\nflags = '-f'\n[tests]\ncommand.pytest = 'uv run pytest'\n\
                    map = [{ paths = ['*.java'], run = 'gradle test' }]";
        let inputs = CompileInputs { files: &["rules.toml".into()], outer: &[], home: None };
        let built = CompiledLayer::build(inputs, |_| Ok(Some(text.into()))).unwrap();
        let decoded = CompiledLayer::from_bytes(built.as_bytes().to_vec()).unwrap().header.settings;
        assert!(decoded.tests.is_some() && decoded.programs.contains_key("wipe"));
        assert_eq!(decoded, built.header.settings);

        let mut damaged = built.as_bytes().to_vec();
        damaged[memchr::memmem::find(built.as_bytes(), b"gradle").unwrap()] = 0xff;
        assert!(CompiledLayer::from_bytes(damaged).is_none());
    }
}
