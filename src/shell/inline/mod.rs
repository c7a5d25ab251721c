//! Code in other languages.
#![allow(dead_code)]

use super::limits::{Budget, Limited};
use super::program::Language;
use crate::effects::Access;

pub struct Surroundings<'a> {
    pub home: &'a str,
    pub temp: &'a str,
    pub budget: &'a Budget,
}

pub enum Action {
    Shell(String),
    Command(Vec<String>),
    ChangeDirectory(String),
    Touch { path: String, access: Access, recursive: bool, append: bool, content: Option<String> },
}

pub fn actions(_code: &str, _language: Language, _surroundings: &Surroundings) -> Limited<Vec<Action>> {
    Ok(Vec::new())
}
