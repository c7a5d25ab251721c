//! From `rules.toml` to rules that are ready to match.
//!
//! [`written`] is the file as people type it, `compile` checks it and builds the [`Rule`]s, `index`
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
mod rule;
pub mod template;
pub mod trust;
pub mod written;

pub use action::{Action, ActionKind, Check, Gate, Judge, Shell, Wording};
pub use cache::read_file;
pub use compile::{Compilation, Example, compile};
pub use condition::{CommandPattern, Condition, ConditionKey, Conditions, FlagPattern, Needs, Words};
pub use index::{Accesses, Clue, Entry};
pub use layer::{Layer, load};
pub use places::{DIRECTORY, FILES, Location, Places, Scope};
pub use problem::{Problem, Problems, Source};
pub use rule::{IfUnknown, Once, Origin, Rule};
pub use written::schema;
