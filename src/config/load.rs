//! Reads and compiles layers, through a cache.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{LastGood, LayerPaths, files};
use crate::rules::{self, Compilation, CompileInputs, CompiledLayer, Kept, Layer, Location, Problems};
use crate::store::{self, cache_file, dirs};

/// The layers at `paths`, outermost first. A directory without rules files gives none.
pub fn load(paths: &LayerPaths) -> Vec<Layer> {
    let mut layers = Vec::new();
    for location in &paths.locations {
        layers.extend(Loader::new(location, &layers).load());
    }
    layers
}

/// The layer that would be at `location` if the files in `edits` held those texts. Nothing is cached.
pub fn load_edited(
    location: Location,
    edits: &BTreeMap<PathBuf, String>,
    outer: &[Layer],
) -> Result<Layer, Problems> {
    let compiled =
        CompiledLayer::build(Loader::new(&location, outer).inputs(), |path| match edits.get(path) {
            Some(text) => Ok(Some(text.clone().into())),
            None => files::read_for(&location, path),
        })?;
    Ok(Layer::new(location, compiled))
}

/// Compiles the files of `layer` again, for the examples and warnings that the cache leaves out.
pub fn recompile(layer: &Layer, outer: &[Layer]) -> Compilation {
    let location = layer.location();
    let loader = Loader::new(&location, outer);
    let last_good = LastGood::read(&layer.files[0]).filter(|_| layer.kept == Some(Kept::Files));
    rules::compile(loader.inputs(), &mut |path| loader.read_or_restore(path, last_good.as_ref()))
}

/// Loads one layer.
struct Loader<'a> {
    location: &'a Location,
    outer: &'a [Layer],
    home: Option<PathBuf>,
}

/// Which texts a cache file was compiled from.
#[derive(Debug, Clone, Copy)]
enum Texts {
    /// The files on disk, which are also the last good texts.
    Current,
    /// The files on disk, after git has put an older version in place of the last good texts.
    Older,
    /// The files on disk, with the last good text for each file that git has removed.
    Restored,
    LastGood,
}

impl<'a> Loader<'a> {
    fn new(location: &'a Location, outer: &'a [Layer]) -> Self {
        Self { location, outer, home: dirs::home() }
    }

    fn load(&self) -> Option<Layer> {
        let rules = &self.location.files[0];
        let cached = self.cached(Texts::Current);
        if let Some(cached) = cached.as_ref().filter(|cached| cached.is_current(self.outer, files::read))
            && cached.has_files() == LastGood::exists(rules)
        {
            return cached.has_files().then(|| self.layer(cached.clone()));
        }

        let mut last_good = LastGood::read(rules);
        let loaded = match &mut last_good {
            Some(last_good) if last_good.has_missing_file(&self.location.files) => self.restore(last_good),
            last_good => self.load_from_disk(last_good.as_ref()),
        };
        loaded.unwrap_or_else(|problems| {
            // Fall back on the cached rules if there is no saved copy, as when the state directory is not writable.
            let fallback = last_good.and_then(|last_good| self.compile_last_good(&last_good)).or(cached);
            Some(Layer::with_problems(
                self.location.clone(),
                problems,
                fallback.filter(CompiledLayer::has_files),
            ))
        })
    }

    fn load_from_disk(&self, last_good: Option<&LastGood>) -> Result<Option<Layer>, Problems> {
        let read = |path: &Path| files::read_for(self.location, path);
        if let Some(last_good) = last_good.filter(|last_good| last_good.has_older_file())
            && let Some(newer) = self.compile_last_good(last_good)
        {
            let older = self.layer(self.compile(Texts::Older, read)?);
            let guards = older.missing_guards(&self.layer(newer));
            if !guards.is_empty() {
                return Ok(Some(older.keeping(guards)));
            }
        }

        let texts = RefCell::new(BTreeMap::new());
        let compiled = CompiledLayer::build(self.inputs(), |path| {
            let content = read(path)?;
            let text = content.as_deref().map(|content| String::from_utf8_lossy(content).into_owned());
            texts.borrow_mut().extend(text.map(|text| (path.to_owned(), text)));
            Ok(content)
        })?;
        if compiled.has_files() {
            LastGood::new(texts.into_inner()).save(&self.location.files[0]);
        } else {
            LastGood::forget(&self.location.files[0]);
        }
        self.cache(Texts::Current, &compiled);
        Ok(compiled.has_files().then(|| self.layer(compiled)))
    }

    fn restore(&self, last_good: &mut LastGood) -> Result<Option<Layer>, Problems> {
        if !last_good.was_set_aside {
            last_good.was_set_aside = true;
            last_good.save(&self.location.files[0]);
            // Delete the cache, so that the files are loaded afresh when they return. That clears `was_set_aside`.
            let _ = self.cache_path(Texts::Current).map(fs::remove_file);
        }
        let compiled = self.compile(Texts::Restored, |path| self.read_or_restore(path, Some(last_good)))?;
        let mut layer = self.layer(compiled);
        layer.kept = Some(Kept::Files);
        Ok(Some(layer))
    }

    fn read_or_restore(&self, path: &Path, last_good: Option<&LastGood>) -> io::Result<Option<Vec<u8>>> {
        Ok(files::read_for(self.location, path)?.or_else(|| last_good?.content(path)))
    }

    fn compile_last_good(&self, last_good: &LastGood) -> Option<CompiledLayer> {
        self.compile(Texts::LastGood, |path| Ok(last_good.content(path))).ok()
    }

    fn compile(
        &self,
        texts: Texts,
        read: impl Fn(&Path) -> io::Result<Option<Vec<u8>>>,
    ) -> Result<CompiledLayer, Problems> {
        match self.cached(texts).filter(|cached| cached.is_current(self.outer, &read)) {
            Some(cached) => Ok(cached),
            None => CompiledLayer::build(self.inputs(), read).inspect(|compiled| self.cache(texts, compiled)),
        }
    }

    fn layer(&self, compiled: CompiledLayer) -> Layer {
        Layer::new(self.location.clone(), compiled)
    }

    fn inputs(&self) -> CompileInputs<'_> {
        CompileInputs { files: &self.location.files, outer: self.outer, home: self.home.as_deref() }
    }

    fn cached(&self, texts: Texts) -> Option<CompiledLayer> {
        CompiledLayer::from_bytes(cache_file::read(&self.cache_path(texts)?)?)
    }

    fn cache(&self, texts: Texts, compiled: &CompiledLayer) {
        if let Some(path) = self.cache_path(texts) {
            cache_file::write(&path, compiled.as_bytes());
        }
    }

    /// The path of a cache file. Its name depends on the build, so two installed versions don't share a file.
    fn cache_path(&self, texts: Texts) -> Option<PathBuf> {
        let name = format!("{}{:?}{:?}{texts:?}", cache_file::BUILD_ID, self.location.files, self.home);
        Some(dirs::cache()?.join("rules").join(store::key(&name)))
    }
}
