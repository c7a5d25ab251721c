//! Finds a program's table: the user's own, or one that the build compiled from `rules/programs/`.

use std::collections::BTreeMap;

use super::program::Program;

/// One row per key, sorted: the key's start and end in [`KEYS`], and the start of its table in [`BLOBS`].
static INDEX: &[[u32; 3]] = &include!(concat!(env!("OUT_DIR"), "/programs.index"));
static KEYS: &str = include_str!(concat!(env!("OUT_DIR"), "/programs.keys"));
static BLOBS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/programs.blobs"));

/// A program's table with its full name, such as `git push`.
#[derive(Debug, Default)]
pub struct NamedProgram {
    pub name: String,
    pub program: Program,
}

impl NamedProgram {
    pub fn empty(name: &str) -> Self {
        Self { name: name.to_owned(), program: Program::default() }
    }
}

/// Looks up the user's tables first, and then the built-in ones.
#[derive(Clone, Copy)]
pub struct ProgramTables<'a>(pub &'a BTreeMap<String, Program>);

impl ProgramTables<'_> {
    /// Finds a program's table, ignoring case as macOS and Windows do. `python3.12` and `mkfs.ext4` fall
    /// back on their stems. `windows_first` makes `rm` PowerShell's alias rather than the Unix program.
    pub fn program(self, name: &str, windows_first: bool) -> Option<NamedProgram> {
        if name.contains(' ') {
            return None;
        }
        let lower = name.to_lowercase();
        let windows = || built_in(&format!("/{lower}"));
        if windows_first && let Some(entry) = windows() {
            return Some(entry);
        }
        let stem = lower.split('.').next()?.trim_end_matches(|last: char| last.is_ascii_digit());
        let mut names = vec![name, &lower, if is_script(&lower) { &lower } else { stem }];
        names.dedup();
        names.into_iter().find_map(|name| self.named(name)).or_else(windows)
    }

    /// The table for `word` as a subcommand of `parent`.
    pub fn subcommand(self, parent: &str, word: &str) -> Option<NamedProgram> {
        if word.contains(' ') { None } else { self.named(&format!("{parent} {word}")) }
    }

    fn named(self, name: &str) -> Option<NamedProgram> {
        let (parent, last) = name.split_at(name.rfind(' ').map_or(0, |space| space + 1));
        let own = self.0.iter().find(|(key, program)| {
            let is_sibling = key.strip_prefix(parent).is_some_and(|rest| !rest.contains(' '));
            *key == name || (is_sibling && program.also.iter().any(|other| other == last))
        });
        let has_subcommands = |key: &String| key.strip_prefix(name).is_some_and(|rest| rest.starts_with(' '));
        if let Some((name, program)) = own {
            return Some(NamedProgram { name: name.clone(), program: program.clone() });
        }
        // If the user has a table only for `tool push`, then `tool` gets an empty table.
        built_in(name).or_else(|| self.0.keys().any(has_subcommands).then(|| NamedProgram::empty(name)))
    }
}

/// Whether `name` is a script. A script must not use its stem's table, since `install.sh` is unrelated to `install`.
fn is_script(name: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    matches!(extension, Some("sh" | "bash" | "zsh" | "py" | "js" | "mjs" | "ts" | "rb" | "pl" | "ps1"))
}

fn built_in(key: &str) -> Option<NamedProgram> {
    let found = INDEX.binary_search_by_key(&key, |&[start, end, _]| &KEYS[start as usize..end as usize]);
    let [_, _, blob] = INDEX[found.ok()?];
    let (name, program) = postcard::from_bytes(&BLOBS[blob as usize..]).ok()?;
    Some(NamedProgram { name, program })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_table_decodes_and_survives_json() {
        for &[start, end, _] in INDEX {
            let key = &KEYS[start as usize..end as usize];
            let program = built_in(key).unwrap_or_else(|| panic!("{key} does not decode")).program;
            let json = serde_json::to_string(&program).unwrap();
            assert_eq!(serde_json::from_str::<Program>(&json).unwrap(), program, "{key}");
        }
    }

    #[test]
    fn a_mistake_in_a_table_is_named() {
        for (table, expected) in [
            ("operands = 'raed...'", "unknown variant `raed`"),
            ("operands = 'read... write...'", "only one role"),
            ("values.writ = '-o'", "unknown variant `writ`"),
            ("flag = '-f'", "unknown field `flag`"),
        ] {
            let error = toml::from_str::<Program>(table).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
