//! Rules files on disk: finding, loading, caching, trusting and editing them.
//!
//! What the files mean is the business of [`rules`](crate::rules).

pub mod current;
mod discover;
pub mod draft;
mod load;
mod tests_table;
pub mod trust;

pub use discover::{LayerPaths, project_root};
pub use load::{load, load_edited, read_text, recompile};
pub use tests_table::test_settings;
