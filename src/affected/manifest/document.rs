//! A manifest or lockfile as data, and how two versions of one differ.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Changes, FORMATS, Format, Script, lockfile};

/// A `requirements.txt` is parsed as a table with this one key, which holds the file's lines.
pub const LINES: &str = "lines";

#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    #[default]
    Toml,
    Json,
    /// JSON with comments and trailing commas.
    Jsonc,
    Yaml,
    /// YAML that is parsed as the value of the one key `packages`.
    Yarn,
    Lines,
}

#[derive(Debug)]
pub struct Document(Value);

impl Document {
    pub fn parse(text: &str, format: &Format) -> Option<Self> {
        let mut value: Value = match format.syntax {
            Syntax::Toml => serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()?,
            Syntax::Json => serde_json::from_str(text).ok()?,
            Syntax::Jsonc => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?,
            Syntax::Yaml => serde_saphyr::from_str(text).ok()?,
            Syntax::Yarn => {
                let packages: Value = serde_saphyr::from_str(text).ok()?;
                // Yarn 1 writes no metadata. It leaves out peer dependencies, so what uses a package is not known.
                packages.get("__metadata")?;
                json!({"packages": packages})
            }
            Syntax::Lines => {
                let lines = text.lines().filter_map(|line| line.split(" #").next()).map(str::trim);
                json!({LINES: lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>()})
            }
        };
        for key in &format.packages {
            if let Some(packages) = value.get_mut(key) {
                *packages = lockfile::by_name(packages.take(), format.keys);
            }
        }
        Some(Self(value))
    }

    /// Each package of a lockfile, with the names of its dependencies. A package may come several times.
    pub fn packages(&self, format: &Format) -> impl Iterator<Item = (String, Vec<String>)> {
        let packages = format.packages.iter().filter_map(|key| self.0[key].as_object()).flatten();
        let listed = packages.map(|(name, versions)| {
            let fields = versions.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
            let lists =
                fields.filter(|(key, _)| key.to_lowercase().ends_with("dependencies") || *key == "extras");
            (name.clone(), lists.flat_map(|(_, list)| dependency_names(list)).collect())
        });
        let aliases = matches!(format.syntax, Syntax::Yaml).then(|| lockfile::aliases(&self.0));
        listed.chain(aliases.into_iter().flatten().map(|(alias, real)| (alias, vec![real])))
    }

    /// The name of the package that a manifest describes.
    pub fn own_name(&self) -> Option<&str> {
        let places = ["/name", "/project/name", "/package/name", "/tool/poetry/name"];
        places.iter().find_map(|place| self.0.pointer(place)?.as_str())
    }

    /// Compares this version of the document with `now`. Returns `None` if some change is not understood.
    pub fn changes_to(&self, now: &Self, format: &Format) -> Option<Changes> {
        let mut changes = Changes { own_name: now.own_name().map(str::to_owned), ..Changes::default() };
        compare(&self.0, &now.0, &mut Vec::new(), format, &mut changes)?;
        Some(changes)
    }
}

fn compare<'a>(
    before: &'a Value,
    now: &'a Value,
    key: &mut Vec<&'a str>,
    format: &Format,
    changes: &mut Changes,
) -> Option<()> {
    let is = |patterns: &[String]| {
        let matches = |pattern: &String| {
            pattern.split('/').count() == key.len()
                && pattern.split('/').zip(&*key).all(|(it, part)| it == "*" || it == *part)
        };
        patterns.iter().any(matches)
    };
    let last = key.last().copied().unwrap_or_default();
    // Compare the values as text, since the order of keys matters in fields such as `exports`.
    let [text_before, text_now] = [before, now].map(ToString::to_string);
    if is(&format.metadata) || text_before == text_now {
        return Some(());
    } else if is(&format.version) {
        changes.has_new_version = true;
    } else if is(&format.entry_points) {
        changes.entry_points.extend([before, now].into_iter().flat_map(strings).map(str::to_owned));
    } else if is(&format.scripts) {
        changes.scripts.push(Script { name: last.to_owned(), text: now.as_str().map(str::to_owned) });
    } else if is(&format.dependencies)
        || (is(&format.tool_settings) && FORMATS.tools.iter().any(|it| it.trim_end_matches('*') == last))
    {
        changes.sets_up_a_tool |= !is(&format.dependencies);
        changes.packages.insert(package_name(last)?);
    } else if is(&format.requirements) {
        for requirement in strings(before).symmetric_difference(&strings(now)) {
            changes.packages.insert(package_name(requirement)?);
        }
    } else {
        let keys = |value: &'a Value| match value {
            Value::Null => Some(BTreeSet::new()),
            _ => Some(value.as_object()?.keys().map(String::as_str).collect()),
        };
        let order = |value: &'a Value| value.as_object().into_iter().flat_map(Map::keys);
        let is_reordered = before == now && !order(before).eq(order(now));
        for name in keys(before)?.union(&keys(now)?).filter(|_| !is_reordered) {
            key.push(name);
            compare(&before[name], &now[name], key, format, changes)?;
            key.pop();
        }
        return (!is_reordered).then_some(());
    }
    Some(())
}

/// The package names in a lockfile's list or table of dependencies. A table may hold named groups of them.
fn dependency_names(list: &Value) -> Vec<String> {
    match list {
        Value::String(requirement) => package_name(requirement).into_iter().collect(),
        Value::Array(items) => {
            items.iter().flat_map(|item| dependency_names(item.get("name").unwrap_or(item))).collect()
        }
        Value::Object(table) => {
            let groups = table.values().filter(|value| value.is_array()).flat_map(dependency_names);
            table.keys().filter_map(|name| package_name(name)).chain(groups).collect()
        }
        _ => Vec::new(),
    }
}

fn strings(value: &Value) -> BTreeSet<&str> {
    match value {
        Value::String(text) => BTreeSet::from([text.as_str()]),
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(table) => table.values().flat_map(strings).collect(),
        _ => BTreeSet::new(),
    }
}

/// The normalized package name in a requirement such as `Foo_Bar[extra]>=2`, or `None` for an option or a URL.
pub fn package_name(requirement: &str) -> Option<String> {
    let is_scoped = requirement.starts_with('@');
    let is_part =
        |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it) || (is_scoped && "@/".contains(it));
    let name = requirement.split(|it| !is_part(it)).next()?;
    let is_name =
        name.starts_with(|it: char| it.is_ascii_alphanumeric() || is_scoped) && !requirement.contains("://");
    is_name.then(|| name.to_lowercase().replace('_', "-"))
}
