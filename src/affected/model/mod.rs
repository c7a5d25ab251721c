//! What every ecosystem describes a repository with: its files, a graph, and suites of tests.

pub mod discovery;
pub mod graph;
pub mod index;
pub mod installed;
pub mod mentions;
pub mod path;
pub mod patterns;
pub mod project_settings;
pub mod runner;
pub mod tree;
