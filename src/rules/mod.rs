//! The rule language: from the text of `rules.toml` to rules that are ready to match.
//!
//! [`raw`] is the file as people write it. `compile` checks it and builds the [`Rule`]s, and `index`
//! encodes them so that a call decodes only those that could match. Nothing here reads the disk:
//! [`config`](crate::config) finds the files and caches the result.

mod action;
mod compile;
mod compiled;
mod condition;
mod duration;
mod index;
mod layer;
pub mod packs;
mod problem;
pub mod raw;
mod rule;
pub mod template;
pub mod test_settings;
mod undo_settings;

pub use crate::event::ActionKind;
pub use action::{Action, Check, CommandSpec, CursorEvent, Gate, Judge, Shell, TextSource};
pub use compile::{Compilation, CompileInputs, Example, compile};
pub use compiled::CompiledLayer;
pub use condition::{
    CommandPattern, Condition, ConditionKey, Conditions, FlagPattern, Granularity, Since, WordPattern, Words,
};
pub use duration::parse_duration;
pub use index::{IndexEntry, Prefilter};
pub use layer::{DIRECTORY, FILES, Kept, Layer, LayerSettings, Location, Scope};
pub use problem::{Problem, Problems, Source};
pub use raw::schema;
pub use rule::{IfUnknown, Once, Origin, Rule, Unattended};
pub use undo_settings::{UndoSettings, UndoTable};
