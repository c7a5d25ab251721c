//! Remembers what each test used when it last ran, and tells which tests an edit can't affect.
//!
//! This module knows no particular language. An ecosystem takes part through two methods of its `Runner`:
//!
//! - `outliner` gives a function that splits a source file into [`Part`]s. A part is a function, a value or an
//!   effect of loading the file, and lists the [`Name`]s that it binds and reads.
//! - `traces` says, after a run, which parts and files each test [`Use`]d. A runner that can only tell test
//!   files apart reports one test, with an empty name, for each.
//!
//! In return, `RunnerCall::subsets` names the tests that the runner may skip. Naming the tests to skip, and not
//! those to run, means that a test which rulehook has never seen always runs.
//!
//! ```text
//! sources (outlines now) ─┐
//! store (earlier runs) ───┴─> change (what one file's change reaches) -> verdict (the tests of each unit)
//! ```

mod change;
mod imports;
mod outline;
mod plan;
mod sources;
mod staleness;
mod store;
mod trace;
mod verdict;

pub use outline::{Lines, Name, Outline, Outliner, Part, Role, shown_key};
pub use sources::{SourceCache, Sources};
pub use store::keep;
pub use trace::{Loader, Outcome, TestTrace, Traces, Use, UseId};
pub use verdict::{Passes, Recording, Verdict};
