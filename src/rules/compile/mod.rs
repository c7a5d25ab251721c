//! Turns the files of one layer into rules, or into all of their mistakes.

mod action;
mod conditions;
mod reader;
mod rule;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::reader::{At, Reader};
use super::raw::{self, Many, Sample, field_names};
use super::{Layer, Problem, Rule, Scope, Source, packs};
use crate::rules::test_settings::TestSettings;
use crate::shell;

/// What the files of one layer come to.
#[derive(Debug, Default)]
pub struct Compilation {
    /// The rules in force, in the order in which they act.
    pub rules: Vec<Rule>,
    /// The examples of those that no override changed.
    pub examples: Vec<Example>,
    /// Ids that the layer disables or overrides, which hide the same ids in the projects around it.
    pub hidden: Vec<String>,
    /// The `attempts` key.
    pub attempts: Option<u32>,
    /// The `[tests]` table.
    pub tests: Option<TestSettings>,
    /// The `[program]` tables.
    pub programs: BTreeMap<String, shell::Program>,
    /// Mistakes and warnings.
    pub problems: Vec<Problem>,
}

/// One of a rule's `examples`.
#[derive(Debug, Clone)]
pub struct Example {
    /// The rule's id.
    pub rule: String,
    /// It is listed under `match`.
    pub should_match: bool,
    /// The call or prompt.
    pub sample: Sample,
    /// The file that it is in.
    pub file: Arc<Source>,
    /// Its place there.
    pub span: Range<usize>,
}

/// Gives the bytes of a file, or `None` if it is missing.
pub type ReadFile<'a> = dyn FnMut(&Path) -> io::Result<Option<Vec<u8>>> + 'a;

/// What a compilation depends on, besides the contents of files.
#[derive(Debug, Clone, Copy)]
pub struct CompileInputs<'a> {
    /// A later file may change the rules of an earlier one.
    pub files: &'a [PathBuf],
    /// The layers around this one, whose ids it may name.
    pub outer: &'a [Layer],
    /// What `~` means in the path of a pack file.
    pub home: Option<&'a Path>,
}

struct Compiler<'a> {
    read: &'a mut ReadFile<'a>,
    inputs: CompileInputs<'a>,
    used_packs: HashSet<String>,
    ids: HashSet<String>,
    output: Compilation,
}

pub fn compile<'a>(inputs: CompileInputs<'a>, read: &'a mut ReadFile<'a>) -> Compilation {
    let mut compiler = Compiler {
        read,
        inputs,
        used_packs: HashSet::new(),
        ids: HashSet::new(),
        output: Compilation::default(),
    };
    for path in inputs.files {
        if let Some(source) = compiler.source(path) {
            compiler.file(&source, None);
        }
    }
    compiler.output
}

impl Compiler<'_> {
    /// The text of a file that is there. One that can't be read is reported, and counts as empty.
    fn source(&mut self, path: &Path) -> Option<Arc<Source>> {
        let text = (self.read)(path).transpose()?.and_then(|bytes| {
            String::from_utf8(bytes).map_err(|error| io::Error::other(format!("{error}; save it as UTF-8")))
        });
        let failure = text.as_ref().err().map(|error| format!("can't read {}: {error}", path.display()));
        let source = Arc::new(Source::new(&path.to_string_lossy(), &text.unwrap_or_default()));
        self.output.problems.extend(failure.map(|message| Problem::new(&source, 0..0, message)));
        Some(source)
    }

    fn file(&mut self, source: &Arc<Source>, pack: Option<&str>) {
        let mut reader = Reader::new(source);
        if let Some(parsed) = reader.parse() {
            let at = At::root(&parsed);
            reader.refuse_other_keys(at, &[field_names::<raw::Settings>(), &["rule", "override"]]);
            let settings: raw::Settings = reader.read(at);
            self.use_packs(&mut reader, &settings.packs, at.key("use"));
            if let Some(rules) = at.get("rule") {
                self.rules(&mut reader, rules, pack);
            }
            if let Some(overrides) = at.get("override") {
                self.overrides(&mut reader, overrides);
            }
            self.disable(&mut reader, &settings.disable, at.key("disable"));
            self.output.attempts = settings.attempts.or(self.output.attempts);
            self.output.tests = settings.tests.or(self.output.tests.take());
            self.output.programs.extend(settings.program);
        }
        reader.problems.sort_by_key(|problem| problem.span.start);
        self.output.problems.append(&mut reader.problems);
    }

    fn use_packs(&mut self, reader: &mut Reader, names: &Many<String>, at: At) {
        for (index, name) in names.0.iter().enumerate() {
            let source = if name.ends_with(".toml") {
                self.pack_file(reader.source, name)
            } else {
                packs::source(name)
            };
            match source {
                Some(source) if self.used_packs.insert(source.name().to_owned()) => {
                    self.file(&source, Path::new(name).file_stem().and_then(|stem| stem.to_str()));
                }
                Some(_) => {}
                None if name.ends_with(".toml") => {
                    reader
                        .report(at.item(index).span(), format!("there is no file `{name}`"))
                        .help("the path starts from this file's directory");
                }
                None => drop(
                    reader
                        .report(at.item(index).span(), format!("unknown pack `{name}`"))
                        .suggest(name, packs::names()),
                ),
            }
        }
    }

    /// A pack file lies beside the file that uses it, or is named from the directory above that.
    fn pack_file(&mut self, user: &Source, name: &str) -> Option<Arc<Source>> {
        let path = match name.strip_prefix("~/") {
            Some(rest) => self.inputs.home?.join(rest),
            None => PathBuf::from(name),
        };
        let directories = Path::new(user.name()).ancestors().skip(1).take(2);
        let mut candidates = directories
            .map(|directory| crate::paths::tidy(&crate::paths::from_native(&directory.join(&path))));
        candidates.find_map(|candidate| self.source(Path::new(&candidate)))
    }

    fn rules(&mut self, reader: &mut Reader, list: At, pack: Option<&str>) {
        let Some(tables) = list.items() else {
            reader
                .report(list.span(), "`rule` is a list of tables")
                .help("write `[[rule]]`, with double brackets, above each rule");
            return;
        };
        for at in tables {
            let Some(id) = reader.id(at, pack) else { continue };
            if !self.ids.insert(id.clone()) {
                reader
                    .report(at.key("id").span(), format!("there is already a rule `{id}`"))
                    .help(format!("rename this one, or change that one with [override.{id:?}]"));
            }
            self.output.rules.extend(reader.rule(id, at, &mut self.output.examples));
        }
    }

    fn overrides(&mut self, reader: &mut Reader, table: At) {
        if !table.is_table() {
            reader
                .report(table.key_span(), "`override` is a table of rule ids")
                .help(r#"write [override."git/force-push"]"#);
        }
        for (id, at) in table.entries() {
            match self.output.rules.iter_mut().find(|rule| rule.id == id) {
                Some(rule) => reader.amend(rule, at),
                None => self.report_foreign_id(reader, id, at.key_span()),
            }
            self.output.examples.retain(|example| example.rule != id);
            self.output.hidden.push(id.to_owned());
        }
    }

    fn disable(&mut self, reader: &mut Reader, ids: &Many<String>, at: At) {
        for (index, id) in ids.0.iter().enumerate() {
            let is_around =
                self.inputs.outer.iter().any(|layer| layer.scope == Scope::Project && layer.defines(id));
            if !is_around {
                self.report_foreign_id(reader, id, at.item(index).span());
            }
            self.output.rules.retain(|rule| rule.id != *id);
            self.output.examples.retain(|example| example.rule != *id);
            self.output.hidden.push(id.clone());
        }
    }

    /// Reports `id` unless this layer defines it.
    fn report_foreign_id(&self, reader: &mut Reader, id: &str, span: Range<usize>) {
        if self.ids.contains(id) {
            return;
        }
        let owner = self.inputs.outer.iter().find(|layer| layer.defines(id));
        let unused_pack = id
            .split_once('/')
            .and_then(|(pack, _)| packs::source(pack))
            .filter(|pack| !self.used_packs.contains(pack.name()));
        match (owner.map(|layer| layer.scope), unused_pack) {
            (Some(Scope::Project), _) => {
                reader
                    .report(span, format!("`{id}` belongs to the rules of a directory above"))
                    .help("override it there, or `use` its pack here too");
            }
            (Some(Scope::User), _) => {
                reader
                    .report(
                        span,
                        format!("`{id}` is one of the user's own rules, which a project can't weaken"),
                    )
                    .is_warning = true;
            }
            (None, Some(_)) => {
                reader
                    .report(span, format!("this has no effect, as the pack of `{id}` is not in `use`"))
                    .is_warning = true
            }
            (None, None) => {
                let mut known: Vec<&str> = self.ids.iter().map(String::as_str).collect();
                known.sort_unstable();
                reader.report(span, format!("there is no rule `{id}`")).suggest(id, known);
            }
        }
    }
}
