//! Reads and compiles layers, through a cache.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::LayerPaths;
use crate::rules::{self, Compilation, CompileInputs, CompiledLayer, Layer, Location, Problems};
use crate::store::{self, cache_file, dirs};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The layers at `paths`, outermost first. A directory without rules files gives none.
pub fn load(paths: &LayerPaths) -> Vec<Layer> {
    let mut layers = Vec::new();
    for location in &paths.locations {
        layers.extend(load_layer(location.clone(), &layers));
    }
    layers
}

fn load_layer(location: Location, outer: &[Layer]) -> Option<Layer> {
    let home = dirs::home();
    let inputs = CompileInputs { files: &location.files, outer, home: home.as_deref() };
    let cache_path = cache_path(inputs);
    let cached = cache_path.as_deref().and_then(cache_file::read).and_then(CompiledLayer::from_bytes);
    let compiled = match cached {
        Some(cached) if cached.is_current(outer, read_file) => cached,
        stale => match CompiledLayer::build(inputs, read_file) {
            Ok(compiled) => {
                if let Some(path) = &cache_path {
                    cache_file::write(path, compiled.as_bytes());
                }
                compiled
            }
            Err(problems) => {
                return Some(Layer::with_problems(
                    location,
                    problems,
                    stale.filter(CompiledLayer::has_files),
                ));
            }
        },
    };
    compiled.has_files().then(|| Layer::new(location, compiled))
}

/// The name includes the build, so that two installed versions don't keep replacing each other's file.
fn cache_path(inputs: CompileInputs) -> Option<PathBuf> {
    let name = store::key(&format!("{}{:?}{:?}", cache_file::BUILD_ID, inputs.files, inputs.home));
    Some(dirs::cache()?.join("rules").join(name))
}

/// The layer that would be at `location` if the files in `edits` held those texts. Nothing is cached.
pub fn load_edited(
    location: Location,
    edits: &BTreeMap<PathBuf, String>,
    outer: &[Layer],
) -> Result<Layer, Problems> {
    let home = dirs::home();
    let inputs = CompileInputs { files: &location.files, outer, home: home.as_deref() };
    let compiled = CompiledLayer::build(inputs, |path| match edits.get(path) {
        Some(text) => Ok(Some(text.clone().into())),
        None => read_file(path),
    })?;
    Ok(Layer::new(location, compiled))
}

/// Compiles the files of `layer` again, for the examples and warnings that the cache leaves out.
pub fn recompile(layer: &Layer, outer: &[Layer]) -> Compilation {
    let home = dirs::home();
    rules::compile(CompileInputs { files: &layer.files, outer, home: home.as_deref() }, &mut read_file)
}

/// The text of the rules file at `path`. A missing file reads as empty.
pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read_file(path)?.unwrap_or_default()).map_err(io::Error::other)
}

/// The bytes of a rules file, or `None` if it is missing.
fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        // A dangling link is an error. Treating it as a missing file would turn the rules off.
        Ok(link) if link.is_symlink() => fs::metadata(path)?,
        other => other?,
    };
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is not a plain file of at most {limit} MB")));
    }
    let mut content = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
    Ok(Some(content))
}
