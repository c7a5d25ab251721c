//! The one judgement: from rules, an event and facts to an outcome with its trace.
//!
//! `hook`, `explain`, `check` and `replay` all call [`judge`]. Nothing here does I/O; what it must
//! know of the disk, it asks of [`Facts`].
//!
//! ```
//! use rulehook::engine::{Nowhere, judge, sample};
//! use rulehook::event::Verdict;
//! use rulehook::rules::Layer;
//!
//! let rules = Layer::from_text("use = ['git']", "/home/dev/app")?;
//! let event = sample::bash("git status && git reset --hard", "/home/dev/app");
//! assert_eq!(judge(&[rules], &event, &Nowhere::new("/home/dev")).verdict(), Some(Verdict::Deny));
//! # Ok::<(), rulehook::rules::Problems>(())
//! ```

mod allow;
mod command_match;
mod conditions;
mod derive;
mod facts;
mod judgement;
mod matches;
mod memo;
mod misses;
mod outcome;
mod path_match;
mod reading;
mod rewrite;
pub mod sample;
mod scene;
#[cfg(test)]
mod tests;
mod truth;
mod unparsed;

pub use self::derive::{changes_a_file, may_write};
pub use command_match::{Mark, Role};
pub use conditions::field;
pub use facts::{Facts, FileSet, Kind, Nowhere};
pub use judgement::{in_force, judge};
pub use misses::{Miss, near_misses};
pub use outcome::{Doubt, Hit, Match, Outcome};
pub use scene::joined;
