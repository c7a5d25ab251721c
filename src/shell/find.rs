//! `find`'s expression: which paths reach which actions.

use super::limits::{Budget, Limited, STEP};
use super::options::{Arguments, flag, operand};
use super::program::Role;
use super::sentinels::{self, DOTGLOB, SOME_NAMES, STAR, SUBTREE};
use super::spanned::Spanned;
use super::table::Entry;

const NAME_TESTS: &[&str] = &["-name", "-iname"];
const PATH_TESTS: &[&str] = &["-path", "-ipath", "-wholename", "-iwholename"];
const COMMAND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const PRINT_ACTIONS: &[&str] = &["-print", "-print0"];
/// These leave nearly everything in, so they make no clean-up a filtered one.
const WIDE_TESTS: &[&str] = &[
    "-type",
    "-xtype",
    "-maxdepth",
    "-mindepth",
    "-depth",
    "-d",
    "-xdev",
    "-mount",
    "-follow",
    "-prune",
    "-true",
    "-daystart",
    "-noleaf",
    "-regextype",
    "-readable",
    "-writable",
    "-user",
    "-uid",
    "-group",
    "-gid",
    "-ls",
    "-printf",
    "-fprint",
    "-fprint0",
    "-fprintf",
    "-fls",
    "-a",
    "-and",
    "-ignore_readdir_race",
];

/// What `find` does beyond the paths in its [`Arguments`].
#[derive(Default)]
pub struct Actions {
    /// The commands that it runs, with `{}` filled in.
    pub commands: Vec<Vec<Spanned>>,
    /// The paths that it prints, one a line.
    pub printed: String,
}

/// One way for a path to get this far in the expression.
#[derive(Clone, PartialEq)]
enum Choice {
    Everything,
    /// Picked by age, size or the like.
    Some,
    Name(String),
    Path(String),
}

/// Reads `words`, which come after the program's name.
pub fn parse(entry: Entry, words: &[Spanned], budget: &Budget) -> Limited<(Arguments, Actions)> {
    let is_switch = |word: &&Spanned| {
        matches!(word.text.as_str(), "-H" | "-L" | "-P" | "-E" | "-X" | "-d" | "-s" | "-x" | "-f" | "--")
            || word.text.starts_with("-O")
    };
    let (switches, words) = words.split_at(words.iter().take_while(is_switch).count());
    let is_root = |word: &&Spanned| !word.text.starts_with('-') && !matches!(word.text.as_str(), "(" | "!");
    let (roots, words) = words.split_at(words.iter().take_while(is_root).count());
    let found = Arguments {
        entry,
        flags: switches.iter().map(|word| flag(&word.text, None, &word.span)).collect(),
        operands: roots.iter().map(|word| operand(word, false)).collect(),
        ..Arguments::default()
    };
    let shallow = words.windows(2).any(|pair| pair[0].text == "-maxdepth" && pair[1].text == "1");
    let itself = words.windows(2).any(|pair| pair[0].text == "-maxdepth" && pair[1].text == "0");
    let mut find =
        Find { words, roots, shallow, itself, found, actions: Actions::default(), acted: false, budget };
    let mut chosen = Vec::new();
    while !find.words.is_empty() || chosen.is_empty() {
        chosen = find.alternatives(&[Choice::Everything])?;
    }
    if !find.acted {
        find.print(&chosen)?;
    }
    Ok((find.found, find.actions))
}

/// What is left of `entering` after a test that picks `picked`.
fn narrowed(entering: &[Choice], picked: &Choice) -> Vec<Choice> {
    let narrower = |choice: &Choice| match (choice, picked) {
        (Choice::Everything, _) | (Choice::Some, Choice::Name(_) | Choice::Path(_)) => picked.clone(),
        _ => choice.clone(),
    };
    entering.iter().map(narrower).collect()
}

/// The names that a regex such as `.*\.\(o\|a\)$` picks, if it ends in extensions.
fn extensions(regex: &str) -> Option<Vec<Choice>> {
    let (stem, end) = regex.rsplit_once(r"\.")?;
    let end = end.replace(['\\', '(', ')', '$'], "");
    let name = |extension: &str| {
        let is_plain = !extension.is_empty() && extension.chars().all(char::is_alphanumeric);
        is_plain.then(|| Choice::Name(sentinels::pattern(&format!("*.{extension}"))))
    };
    (!stem.contains('|')).then(|| end.split('|').map(name).collect())?
}

struct Find<'a> {
    /// The words not yet read.
    words: &'a [Spanned],
    roots: &'a [Spanned],
    /// It looks no deeper than the roots' own entries.
    shallow: bool,
    /// It looks at the roots alone.
    itself: bool,
    found: Arguments,
    actions: Actions,
    acted: bool,
    budget: &'a Budget,
}

impl Find<'_> {
    /// Reads to the end of a group, and returns which of the `entering` paths pass it.
    fn alternatives(&mut self, entering: &[Choice]) -> Limited<Vec<Choice>> {
        let _level = self.budget.descend()?;
        let mut passed = Vec::new();
        let mut current = entering.to_vec();
        let mut negated = false;
        while let Some(word) = self.words.split_off_first() {
            self.budget.spend(STEP * (current.len() + entering.len()))?;
            let next = match word.text.as_str() {
                ")" => break,
                "!" | "-not" => {
                    negated = !negated;
                    continue;
                }
                "-o" | "-or" | "," => {
                    passed.append(&mut current);
                    entering.to_vec()
                }
                "(" => self.alternatives(&current)?,
                _ => self.primary(word, &current)?,
            };
            // All but some is as good as all.
            if !std::mem::take(&mut negated) {
                current = next;
            }
        }
        passed.append(&mut current);
        passed.dedup();
        Ok(passed)
    }

    fn primary(&mut self, word: &Spanned, entering: &[Choice]) -> Limited<Vec<Choice>> {
        let name = word.text.as_str();
        let table = &self.found.entry.program;
        let role = table.values.iter().find(|(_, names)| names.contains(name)).map(|(role, _)| *role);
        let value =
            (role.is_some() || name.starts_with("-newer")).then(|| self.words.split_off_first()).flatten();
        self.found.flags.push(flag(name, value.map(|value| value.text.as_str()), &word.span));
        self.found.values.extend(role.zip(value.cloned()));
        let text = value
            .map(|value| sentinels::escape_sentinels(&sentinels::decode(&value.text)))
            .unwrap_or_default();
        let picked = match name {
            "-delete" => return self.delete(word, entering).map(|()| entering.to_vec()),
            _ if COMMAND_ACTIONS.contains(&name) => return self.run(entering).map(|()| entering.to_vec()),
            _ if PRINT_ACTIONS.contains(&name) => return self.print(entering).map(|()| entering.to_vec()),
            "--help" | "-help" | "--version" => {
                self.found.inert = true;
                Choice::Everything
            }
            "-printf" | "-ls" => {
                self.acted = true;
                self.actions.printed.push_str("\0\n");
                Choice::Everything
            }
            "-type" | "-xtype" if text == "l" => Choice::Some,
            // What is empty holds nothing to read or lose, so it stands under a name that no rule guards.
            "-empty" | "-size" if matches!(text.as_str(), "" | "0" | "0c") => {
                Choice::Name("(empty)".to_owned())
            }
            "-regex" | "-iregex" if let Some(names) = extensions(&text) => {
                return Ok(names.iter().flat_map(|name| narrowed(entering, name)).collect());
            }
            _ if WIDE_TESTS.contains(&name) || !name.starts_with('-') => Choice::Everything,
            _ if matches!(text.as_str(), "*" | "**" | ".*" | "./*") && !NAME_TESTS.contains(&name) => {
                Choice::Everything
            }
            _ if NAME_TESTS.contains(&name) && matches!(text.as_str(), "*" | "**" | "?*") => {
                Choice::Everything
            }
            _ if NAME_TESTS.contains(&name) => Choice::Name(sentinels::pattern(&text)),
            _ if PATH_TESTS.contains(&name) => Choice::Path(sentinels::pattern(&text)),
            _ => Choice::Some,
        };
        Ok(narrowed(entering, &picked))
    }

    /// The patterns for `chosen` below every root, each with its root's span if it has one.
    fn paths(&mut self, chosen: &[Choice]) -> Limited<Vec<(String, Option<&Spanned>)>> {
        self.acted = true;
        let roots = self.roots.iter().map(Some).chain(self.roots.is_empty().then_some(None));
        let mut paths = Vec::new();
        for (root, choice) in roots.flat_map(|root| chosen.iter().map(move |choice| (root, choice))) {
            let path = self.path(root.map_or(".", |root| &root.text), choice);
            self.budget.spend(STEP + path.len())?;
            paths.push((path, root));
        }
        Ok(paths)
    }

    fn path(&self, root: &str, choice: &Choice) -> String {
        let directory = root.trim_end_matches('/');
        let any_depth = if self.shallow { String::new() } else { format!("{STAR}{STAR}/") };
        match choice {
            _ if self.itself => root.to_owned(),
            Choice::Everything if self.shallow => format!("{directory}/{DOTGLOB}{STAR}"),
            Choice::Everything => format!("{directory}/{SUBTREE}"),
            Choice::Some => format!("{directory}/{DOTGLOB}{any_depth}{SOME_NAMES}"),
            Choice::Name(name) => format!("{directory}/{DOTGLOB}{any_depth}{name}"),
            Choice::Path(path) => match path.strip_prefix(STAR) {
                Some(end) => {
                    format!("{directory}/{DOTGLOB}{any_depth}{}", end.strip_prefix('/').unwrap_or(path))
                }
                None => format!("{path}{DOTGLOB}"),
            },
        }
    }

    fn delete(&mut self, action: &Spanned, chosen: &[Choice]) -> Limited {
        let paths = self.paths(chosen)?.into_iter();
        let deleted: Vec<_> = paths
            .map(|(text, root)| (Role::Delete, Spanned { text, span: root.unwrap_or(action).span.clone() }))
            .collect();
        self.found.values.extend(deleted);
        Ok(())
    }

    fn print(&mut self, chosen: &[Choice]) -> Limited {
        let lines: String = self.paths(chosen)?.into_iter().map(|(path, _)| path + "\n").collect();
        self.actions.printed.push_str(&lines);
        Ok(())
    }

    fn run(&mut self, chosen: &[Choice]) -> Limited {
        let words = self.words;
        let ends = |at: &usize| {
            words[*at].text == ";" || (words[*at].text == "+" && *at > 0 && words[at - 1].text == "{}")
        };
        let length = (0..words.len()).find(ends).unwrap_or(words.len());
        self.words = words.get(length + 1..).unwrap_or_default();
        let paths: Vec<_> = self.paths(chosen)?.into_iter().map(|(path, _)| path).collect();
        for path in paths {
            self.actions.commands.push(fill(&words[..length], "{}", &path, self.budget)?);
        }
        Ok(())
    }
}

/// `words`, with `item` in the place of each `placeholder`.
pub fn fill(words: &[Spanned], placeholder: &str, item: &str, budget: &Budget) -> Limited<Vec<Spanned>> {
    let filled = words.iter().map(|word| {
        budget.spend(STEP + word.text.len() + word.text.matches(placeholder).count() * item.len())?;
        Ok(word.with_text(word.text.replace(placeholder, item)))
    });
    filled.collect()
}
