//! Brings the packages of every kind of lockfile into one shape: by name, each with all its versions.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::document::package_name;

/// What the keys of a lockfile's table of packages are.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keys {
    /// As in `node_modules/a/node_modules/b`.
    #[default]
    Directories,
    /// As in `a@^1.0.0, a@^1.2.0`.
    Descriptors,
    /// The names of the packages that lead to it, as in `a/@scope/b`.
    Chains,
}

impl Keys {
    fn names(self, key: &str) -> Vec<&str> {
        match self {
            // The project's own packages are not under `node_modules`, so are skipped.
            Self::Directories => key.rsplit_once("node_modules/").map(|(_, name)| name).into_iter().collect(),
            Self::Descriptors => {
                key.split(", ").map(|it| split_descriptor(it).map_or(it, |it| it.0)).collect()
            }
            Self::Chains => {
                let (parents, name) = key.rsplit_once('/').unwrap_or(("", key));
                let scope = parents.rsplit('/').next().filter(|it| it.starts_with('@'));
                vec![scope.map_or(name, |scope| &key[parents.len() - scope.len()..])]
            }
        }
    }
}

/// The name and the version in a text such as `@scope/a@1.0.0`. pnpm may put a slash before it.
fn split_descriptor(descriptor: &str) -> Option<(&str, &str)> {
    let descriptor = descriptor.trim_start_matches('/');
    let (at, _) = descriptor.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&descriptor[..at], &descriptor[at + 1..]))
}

/// A table of lists, each with the keys and the entries of one package.
pub fn by_name(packages: Value, keys: Keys) -> Value {
    let mut named = Map::new();
    let mut add = |name: &str, parts: &[Value]| {
        let name = package_name(name).unwrap_or_else(|| name.to_owned());
        if let Value::Array(all) = named.entry(name).or_insert(Value::Array(Vec::new())) {
            all.extend_from_slice(parts);
        }
    };
    match packages {
        Value::Array(list) => {
            for entry in &list {
                add(entry["name"].as_str().unwrap_or_default(), std::slice::from_ref(entry));
            }
        }
        Value::Object(table) => {
            for (key, entry) in &table {
                for name in keys.names(key) {
                    add(name, &[key.as_str().into()]);
                    add(name, entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice));
                }
            }
        }
        _ => {}
    }
    named.sort_keys();
    named.into()
}

/// The packages that pnpm installs under another name, each after that name. It lists them only under their own.
pub fn aliases(value: &Value) -> Vec<(String, String)> {
    let alias = |(name, it): (&String, &Value)| {
        let (real, version) = split_descriptor(it.get("version").unwrap_or(it).as_str()?)?;
        let is_alias = version.starts_with(|it: char| it.is_ascii_digit()) && !real.contains('(');
        is_alias.then(|| package_name(name).zip(package_name(real))).flatten()
    };
    match value {
        Value::Array(items) => items.iter().flat_map(aliases).collect(),
        Value::Object(table) => table
            .iter()
            .flat_map(|member| alias(member).map_or_else(|| aliases(member.1), |it| vec![it]))
            .collect(),
        _ => Vec::new(),
    }
}
