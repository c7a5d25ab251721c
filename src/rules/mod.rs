//! From `rules.toml` to rules that are ready to match.
//!
//! [`raw`] is the file as people type it, `compile` checks it and builds the [`Rule`]s, `index`
//! lays them out so that a call decodes only those that could match, and [`load`] finds the layers
//! that apply to a directory and keeps their compiled form in a cache.

mod action;
mod cache;
mod compile;
mod condition;
pub mod draft;
mod index;
mod layer;
pub mod packs;
mod places;
mod problem;
pub mod raw;
mod rule;
pub mod template;
pub mod test_settings;
pub mod trust;

pub use action::{Action, ActionKind, Check, CommandSpec, Gate, Judge, TextSource};
pub use cache::read_file;
pub use compile::{Compilation, Example, compile};
pub use condition::{CommandPattern, Condition, ConditionKey, Conditions, FlagPattern, Granularity, Words};
pub use index::{Accesses, Entry, Prefilter};
pub use layer::{Layer, load};
pub use places::{DIRECTORY, FILES, LayerPaths, Location, Scope};
pub use problem::{Problem, Problems, Source};
pub use raw::schema;
pub use rule::{IfUnknown, Once, Origin, Rule};
