//! Interprets `find`'s expression, to learn which paths reach which actions.

use super::limits::{Budget, Limited, STEP_COST};
use super::options::{Arguments, flag, operand};
use super::program::Role;
use super::sentinels::{self, DOTGLOB, SOME_NAMES, STAR, SUBTREE};
use super::spanned::Spanned;
use super::table::NamedProgram;

const NAME_TESTS: &[&str] = &["-name", "-iname"];
const PATH_TESTS: &[&str] = &["-path", "-ipath", "-wholename", "-iwholename"];
const COMMAND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];
const PRINT_ACTIONS: &[&str] = &["-print", "-print0"];
/// The parts of a `find` expression that exclude few files or none. So `find . -type f -delete` deletes everything.
const UNSELECTIVE: &str = "-type -xtype -maxdepth -mindepth -depth -d -xdev -mount -follow -prune -true \
    -daystart -noleaf -regextype -readable -writable -user -uid -group -gid -ls -printf -fprint -fprint0 \
    -fprintf -fls -a -and -ignore_readdir_race";

/// What `find` does beyond the paths in its [`Arguments`].
#[derive(Default)]
pub struct FindActions {
    /// The commands that `find` runs, with `{}` filled in.
    pub commands: Vec<Vec<Spanned>>,
    /// The paths that `find` prints, one per line.
    pub printed: String,
}

/// The paths that have passed the tests of the `find` expression so far.
#[derive(Clone, PartialEq)]
enum Selection {
    Everything,
    /// Some of the paths, selected by a test such as age or size that no pattern can express.
    Some,
    Name(String),
    Path(String),
}

/// Reads `words`, which come after the program's name.
pub fn parse(entry: NamedProgram, words: &[Spanned], budget: &Budget) -> Limited<(Arguments, FindActions)> {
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
    let depths = words.windows(2).filter(|pair| pair[0].text == "-maxdepth");
    let max_depth = depths.filter_map(|pair| pair[1].text.parse().ok()).filter(|depth| *depth <= 1).min();
    let mut find = FindParser {
        words,
        roots,
        max_depth,
        found,
        actions: FindActions::default(),
        has_action: false,
        budget,
    };
    let mut selected = Vec::new();
    while !find.words.is_empty() || selected.is_empty() {
        selected = find.alternatives(&[Selection::Everything])?;
    }
    if !find.has_action {
        find.print(&selected)?;
    }
    Ok((find.found, find.actions))
}

/// Narrows `incoming` to what `test` selects. If both are patterns, the incoming pattern is kept.
fn narrowed(incoming: &[Selection], test: &Selection) -> Vec<Selection> {
    let narrower = |selection: &Selection| match (selection, test) {
        (Selection::Everything, _) | (Selection::Some, Selection::Name(_) | Selection::Path(_)) => {
            test.clone()
        }
        _ => selection.clone(),
    };
    incoming.iter().map(narrower).collect()
}

/// The name patterns for a `-regex` that ends in file extensions, such as `.*\.\(o\|a\)$`.
fn extensions(regex: &str) -> Option<Vec<Selection>> {
    let (stem, end) = regex.rsplit_once(r"\.")?;
    let end = end.replace(['\\', '(', ')', '$'], "");
    let name = |extension: &str| {
        let is_plain = !extension.is_empty() && extension.chars().all(char::is_alphanumeric);
        is_plain.then(|| Selection::Name(sentinels::pattern(&format!("*.{extension}"))))
    };
    if stem.contains('|') { None } else { end.split('|').map(name).collect() }
}

struct FindParser<'a> {
    /// The words not yet read.
    words: &'a [Spanned],
    roots: &'a [Spanned],
    /// The value of `-maxdepth`, if that is 0 or 1. Any greater depth counts as unlimited.
    max_depth: Option<u8>,
    found: Arguments,
    actions: FindActions,
    /// Whether the expression has an action. Without one, `find` prints its matches.
    has_action: bool,
    budget: &'a Budget,
}

impl FindParser<'_> {
    /// Reads to the end of a group, and returns which of the `incoming` paths pass it.
    fn alternatives(&mut self, incoming: &[Selection]) -> Limited<Vec<Selection>> {
        let _depth = self.budget.descend()?;
        let mut passed = Vec::new();
        let mut current = incoming.to_vec();
        let mut negated = false;
        while let Some(word) = self.words.split_off_first() {
            self.budget.spend(STEP_COST * (current.len() + incoming.len()))?;
            let next = match word.text.as_str() {
                ")" => break,
                "!" | "-not" => {
                    negated = !negated;
                    continue;
                }
                "-o" | "-or" | "," => {
                    passed.append(&mut current);
                    incoming.to_vec()
                }
                "(" => self.alternatives(&current)?,
                _ => self.primary(word, &current)?,
            };
            // A negated test may let nearly everything pass, so it narrows nothing.
            if !std::mem::take(&mut negated) {
                current = next;
            }
        }
        passed.append(&mut current);
        passed.dedup();
        Ok(passed)
    }

    /// Reads one test or action, and returns which of the `incoming` paths pass it.
    fn primary(&mut self, word: &Spanned, incoming: &[Selection]) -> Limited<Vec<Selection>> {
        let name = word.text.as_str();
        let table = &self.found.entry.program;
        let role = table.values.iter().find(|(_, names)| names.contains(name)).map(|(role, _)| *role);
        let takes_value = role.is_some() || name.starts_with("-newer");
        let value = if takes_value { self.words.split_off_first() } else { None };
        self.found.flags.push(flag(name, value.map(|value| value.text.as_str()), &word.span));
        self.found.values.extend(role.zip(value.cloned()));
        let text = value
            .map(|value| sentinels::escape_sentinels(&sentinels::decode(&value.text)))
            .unwrap_or_default();
        let test = match name {
            "-delete" => return self.delete(word, incoming).map(|()| incoming.to_vec()),
            _ if COMMAND_ACTIONS.contains(&name) => return self.run(incoming).map(|()| incoming.to_vec()),
            _ if PRINT_ACTIONS.contains(&name) => return self.print(incoming).map(|()| incoming.to_vec()),
            "--help" | "-help" | "--version" => {
                self.found.inert = true;
                Selection::Everything
            }
            "-printf" | "-ls" => {
                self.has_action = true;
                self.actions.printed.push_str("\0\n");
                Selection::Everything
            }
            "-type" | "-xtype" if text == "l" => Selection::Some,
            // Empty files hold nothing to read or lose, so select a made-up name that no rule guards.
            "-empty" | "-size" if matches!(text.as_str(), "" | "0" | "0c") => {
                Selection::Name("(empty)".to_owned())
            }
            "-regex" | "-iregex" if let Some(names) = extensions(&text) => {
                return Ok(names.iter().flat_map(|name| narrowed(incoming, name)).collect());
            }
            _ if UNSELECTIVE.split(' ').any(|listed| listed == name) || !name.starts_with('-') => {
                Selection::Everything
            }
            _ if matches!(text.as_str(), "*" | "**" | ".*" | "./*") && !NAME_TESTS.contains(&name) => {
                Selection::Everything
            }
            _ if NAME_TESTS.contains(&name) && matches!(text.as_str(), "*" | "**" | "?*") => {
                Selection::Everything
            }
            _ if NAME_TESTS.contains(&name) => Selection::Name(sentinels::pattern(&text)),
            _ if PATH_TESTS.contains(&name) => Selection::Path(sentinels::pattern(&text)),
            _ => Selection::Some,
        };
        Ok(narrowed(incoming, &test))
    }

    /// The path patterns that `action` is applied to. If `find` was given no root, they get the action's span.
    fn paths(&mut self, selected: &[Selection], action: &Spanned) -> Limited<Vec<Spanned>> {
        self.has_action = true;
        let current_directory = [action.with_text(".")];
        let mut paths = Vec::new();
        for root in if self.roots.is_empty() { &current_directory } else { self.roots } {
            for selection in selected {
                let path = self.path(&root.text, selection);
                self.budget.spend(STEP_COST + path.len())?;
                paths.push(root.with_text(path));
            }
        }
        Ok(paths)
    }

    fn path(&self, root: &str, selection: &Selection) -> String {
        let directory = root.trim_end_matches('/');
        let any_depth = if self.max_depth == Some(1) { String::new() } else { format!("{STAR}{STAR}/") };
        match selection {
            _ if self.max_depth == Some(0) => root.to_owned(),
            Selection::Everything if self.max_depth == Some(1) => format!("{directory}/{DOTGLOB}{STAR}"),
            Selection::Everything => format!("{directory}/{SUBTREE}"),
            Selection::Some => format!("{directory}/{DOTGLOB}{any_depth}{SOME_NAMES}"),
            Selection::Name(name) => format!("{directory}/{DOTGLOB}{any_depth}{name}"),
            Selection::Path(path) => match path.strip_prefix(STAR) {
                Some(end) => {
                    format!("{directory}/{DOTGLOB}{any_depth}{}", end.strip_prefix('/').unwrap_or(path))
                }
                None => format!("{path}{DOTGLOB}"),
            },
        }
    }

    fn delete(&mut self, action: &Spanned, selected: &[Selection]) -> Limited {
        for path in self.paths(selected, action)? {
            self.found.values.push((Role::Delete, path));
        }
        Ok(())
    }

    fn print(&mut self, selected: &[Selection]) -> Limited {
        for path in self.paths(selected, &Spanned::default())? {
            self.actions.printed += &(path.text + "\n");
        }
        Ok(())
    }

    /// Reads the command of `-exec`, up to `;` or `{} +`.
    fn run(&mut self, selected: &[Selection]) -> Limited {
        let words = self.words;
        let ends = |at: &usize| {
            words[*at].text == ";" || (words[*at].text == "+" && *at > 0 && words[at - 1].text == "{}")
        };
        let length = (0..words.len()).find(ends).unwrap_or(words.len());
        self.words = words.get(length + 1..).unwrap_or_default();
        for path in self.paths(selected, &Spanned::default())? {
            self.actions.commands.push(fill(&words[..length], "{}", &path.text, self.budget)?);
        }
        Ok(())
    }
}

/// `words`, with `item` in the place of each `placeholder`.
pub fn fill(words: &[Spanned], placeholder: &str, item: &str, budget: &Budget) -> Limited<Vec<Spanned>> {
    let filled = words.iter().map(|word| {
        budget.spend(STEP_COST + word.text.len() + word.text.matches(placeholder).count() * item.len())?;
        Ok(word.with_text(word.text.replace(placeholder, item)))
    });
    filled.collect()
}
