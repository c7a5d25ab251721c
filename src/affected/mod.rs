//! Chooses the tests that a change can affect, and runs them.

mod report;
mod settings;

pub use report::{Outcome, Report};
pub use settings::{Mapping, Project, RunnerName, Settings};
