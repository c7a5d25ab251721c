//! Rules files on disk: finding, loading, caching, trusting and editing them.
//!
//! What the files mean is the business of [`rules`](crate::rules).

pub mod current;
mod discover;
pub mod draft;
mod files;
mod last_good;
mod load;
mod tests_table;
pub mod trust;

pub use discover::{LayerPaths, contains_home, project_root};
pub use files::{append, read_text};
pub use last_good::LastGood;
pub use load::{load, load_edited, recompile};
pub use tests_table::test_settings;
