//! The languages and runners that rulehook knows. A new one is a module and a row in [`ALL`].

pub mod build_tools;
mod cargo;
mod go;
mod javascript;
mod junit;
mod left_out;
pub mod mapped;
mod output;
mod python;
mod reports;
mod shell_words;
pub mod task_runner;
mod whole;

pub use javascript::find_probes;

use super::model::discovery::Ecosystem;

pub static ALL: [&Ecosystem; 4] =
    [&python::ECOSYSTEM, &javascript::ECOSYSTEM, &cargo::ECOSYSTEM, &go::ECOSYSTEM];
