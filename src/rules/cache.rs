//! A layer's compiled form, and the file that keeps it between calls.
//!
//! The file is a checksum, a [`Header`] and the index. It is trusted only if the checksum holds and
//! the files that it was built from still have the same contents; times and sizes play no part.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::compile::{Compilation, compile};
use super::{Action, Condition, Layer, Problems, Rule, index};
use crate::store::{self, Bytes};

/// Rules files past this size are refused.
const MAX_FILE_BYTES: u64 = 16 << 20;
const CHECKSUM_BYTES: usize = size_of::<u64>();

/// A layer, compiled.
#[derive(Debug, Default, Clone)]
pub struct Compiled {
    pub header: Header,
    bytes: Bytes,
    index_start: usize,
}

/// What a layer holds besides its rules.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Header {
    /// Every file that was looked for.
    inputs: Vec<PathBuf>,
    /// None of them was there.
    pub is_absent: bool,
    /// A quick hash of their contents.
    pub version: u64,
    /// The versions of the layers around, whose ids this one may name.
    around: u64,
    /// A hash of the same contents that can't be forged, for trust.
    pub digest: [u8; 32],
    pub hidden: Vec<String>,
    pub attempts: Option<u32>,
    pub needs_baseline: bool,
    /// JSON, as these are seldom there and their types lean on self-describing formats.
    pub tests: Option<String>,
    pub programs: Option<String>,
}

impl Compiled {
    pub fn index(&self) -> &[u8] {
        &self.bytes[self.index_start..]
    }

    /// The compiled form of `files`: cached if that is current, else built and cached. If the files
    /// have mistakes, those come with the last form that had none.
    pub fn of(files: &[PathBuf], outer: &[Layer]) -> Result<Self, (Problems, Option<Box<Self>>)> {
        let path = cache_path(files);
        match path.as_ref().and_then(|path| Self::decode(Bytes::of_file(path).ok()?)) {
            Some(cached) if cached.is_current(outer) => Ok(cached),
            stale => {
                let fresh = Self::build(files, read_file, outer)
                    .map_err(|problems| (problems, stale.map(Box::new)))?;
                if let Some(path) = path {
                    // Without a cache every call compiles: slower, but no less right.
                    let _ = store::write_atomically(&path, &fresh.bytes);
                }
                Ok(fresh)
            }
        }
    }

    pub fn build(
        files: &[PathBuf],
        read: impl Fn(&Path) -> io::Result<Option<Vec<u8>>>,
        outer: &[Layer],
    ) -> Result<Self, Problems> {
        let mut header = Header { around: around(outer), is_absent: true, ..Header::default() };
        let mut digest = Sha256::new();
        let mut read_and_note = |path: &Path| {
            let content = read(path)?;
            header.is_absent &= content.is_none();
            header.inputs.push(path.to_owned());
            header.version = next_version(header.version, content.as_deref());
            digest.update(Sha256::digest(content.as_deref().unwrap_or_default()));
            Ok(content)
        };
        let mut compilation = compile(files, &mut read_and_note, outer);
        compilation.problems.retain(|problem| !problem.is_warning);
        if !compilation.problems.is_empty() {
            return Err(Problems { all: compilation.problems });
        }
        header.digest = digest.finalize().into();
        Ok(Self::encode(header, compilation))
    }

    #[expect(clippy::expect_used, reason = "plain data always encodes")]
    fn encode(header: Header, layer: Compilation) -> Self {
        let header = Header {
            hidden: layer.hidden,
            attempts: layer.attempts,
            needs_baseline: layer.rules.iter().any(needs_baseline),
            tests: layer.tests.map(|tests| serde_json::json!(tests).to_string()),
            programs: (!layer.programs.is_empty()).then(|| serde_json::json!(layer.programs).to_string()),
            ..header
        };
        let mut bytes = postcard::to_extend(&header, vec![0; CHECKSUM_BYTES]).expect("the header encodes");
        let index_start = bytes.len();
        bytes.extend(index::build(&layer.rules).expect("the rules encode"));
        let checksum = xxh3_64(&bytes[CHECKSUM_BYTES..]);
        bytes[..CHECKSUM_BYTES].copy_from_slice(&checksum.to_le_bytes());
        Self { header, bytes: bytes.into(), index_start }
    }

    fn decode(bytes: Bytes) -> Option<Self> {
        let (checksum, body) = bytes.split_first_chunk()?;
        let body = (u64::from_le_bytes(*checksum) == xxh3_64(body)).then_some(body)?;
        let (header, index) = postcard::take_from_bytes(body).ok()?;
        Some(Self { header, index_start: bytes.len() - index.len(), bytes })
    }

    fn is_current(&self, outer: &[Layer]) -> bool {
        let version = self
            .header
            .inputs
            .iter()
            .try_fold(0, |version, path| Some(next_version(version, read_file(path).ok()?.as_deref())));
        version == Some(self.header.version) && self.header.around == around(outer)
    }
}

/// The bytes of a rules file, or none if it is not there.
pub fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        // A link to nothing is a mistake, not a wish for no rules.
        Ok(link) if link.is_symlink() => fs::metadata(path)?,
        other => other?,
    };
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is not a plain file of at most {} MB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let mut content = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
    Ok(Some(content))
}

/// Each build has files of its own, so that two versions can share the directory.
fn cache_path(files: &[PathBuf]) -> Option<PathBuf> {
    let name = store::key(&format!("{}{files:?}", env!("RULEHOOK_BUILD")));
    Some(store::dirs::cache()?.join("rules").join(name))
}

fn next_version(version: u64, content: Option<&[u8]>) -> u64 {
    xxh3_64_with_seed(content.unwrap_or(b"\0"), version)
}

fn around(outer: &[Layer]) -> u64 {
    outer.iter().fold(0, |all, layer| all.rotate_left(1) ^ layer.version())
}

fn needs_baseline(rule: &Rule) -> bool {
    let on_stop = rule.events.iter().any(|event| event.is_stop());
    on_stop
        || matches!(rule.action, Action::Gate(_))
        || rule.conditions.mention(&|condition| matches!(condition, Condition::Changed(_)))
}
