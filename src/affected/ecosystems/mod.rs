//! The languages and runners that rulehook knows. A new one is a module and a row in [`ALL`].

mod cargo;
mod go;
mod javascript;
mod junit;
pub mod mapped;
mod python;
mod whole;

use super::model::survey::Ecosystem;

pub static ALL: [&Ecosystem; 4] =
    [&python::ECOSYSTEM, &javascript::ECOSYSTEM, &cargo::ECOSYSTEM, &go::ECOSYSTEM];
