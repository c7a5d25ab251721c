//! The built-in packs: the files in `rules/`, embedded as they are.

use std::sync::Arc;

use super::Source;
use super::raw::PackHeader;

/// Each pack's name and TOML, listed by the build script.
const PACKS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/packs.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    PACKS.iter().map(|(name, _)| *name)
}

/// Each pack's name and its `[pack]` table.
pub fn all() -> impl Iterator<Item = (&'static str, PackHeader)> {
    #[derive(serde::Deserialize)]
    struct File {
        pack: PackHeader,
    }
    PACKS.iter().filter_map(|(name, text)| Some((*name, toml::from_str::<File>(text).ok()?.pack)))
}

pub fn source(name: &str) -> Option<Arc<Source>> {
    let (_, text) = PACKS.iter().find(|(known, _)| *known == name)?;
    Some(Arc::new(Source::built_in(name, text)))
}
