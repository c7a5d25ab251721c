//! Finds the `[tests]` table that applies to a directory.

use crate::paths::{self, AbsPath};
use crate::rules::test_settings::TestSettings;
use crate::rules::{Layer, Scope};

/// The innermost trusted `[tests]` table that applies to `directory`, and the directory that its paths start from.
pub fn test_settings<'a>(
    layers: &'a [Layer],
    directory: &str,
    is_trusted: impl Fn(&Layer) -> bool,
) -> Option<(TestSettings, &'a AbsPath)> {
    for layer in layers.iter().rev() {
        if (layer.scope != Scope::Project || paths::below(directory, &layer.anchor).is_some())
            && let Some(settings) = &layer.settings().tests
            && is_trusted(layer)
        {
            return Some((settings.clone(), &layer.anchor));
        }
    }
    None
}
