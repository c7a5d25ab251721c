//! Compiles the files of one layer into rules, and collects all the mistakes in those files.

mod action;
mod conditions;
mod messages;
mod node;
mod patterns;
mod reader;
mod requires;
mod rule;

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::node::Node;
use self::reader::FileReader;
use super::raw::{self, Many, Sample, field_names};
use super::{Layer, LayerSettings, Problem, Rule, Scope, Source, packs};
use crate::paths;

#[derive(Debug, Default)]
pub struct Compilation {
    /// The rules in force, in the order in which they act.
    pub rules: Vec<Rule>,
    /// The examples of the rules that no override changed.
    pub examples: Vec<Example>,
    pub settings: LayerSettings,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Example {
    pub rule: String,
    /// The example is listed under `match`, so the rule must match it.
    pub should_match: bool,
    pub sample: Sample,
    pub file: Arc<Source>,
    pub span: Range<usize>,
}

/// Gives the bytes of a file, or `None` if it is missing.
pub type ReadFile<'a> = dyn FnMut(&Path) -> io::Result<Option<Vec<u8>>> + 'a;

/// What a compilation depends on, besides the contents of files.
#[derive(Debug, Clone, Copy)]
pub struct CompileInputs<'a> {
    /// The layer's rules files. A later file may change the rules of an earlier one.
    pub files: &'a [PathBuf],
    /// The layers around this one. This layer may refer to their rules by id.
    pub outer: &'a [Layer],
    /// What `~` means in the path of a pack file.
    pub home: Option<&'a Path>,
}

struct Compiler<'a> {
    read: &'a mut ReadFile<'a>,
    inputs: CompileInputs<'a>,
    used_packs: HashSet<String>,
    ids: HashSet<String>,
    /// The top-level `observe` of the layer's own files.
    observe: Option<bool>,
    output: Compilation,
}

pub fn compile<'a>(inputs: CompileInputs<'a>, read: &'a mut ReadFile<'a>) -> Compilation {
    let mut compiler = Compiler {
        read,
        inputs,
        used_packs: HashSet::new(),
        ids: HashSet::new(),
        observe: None,
        output: Compilation::default(),
    };
    for path in inputs.files {
        if let Some(source) = compiler.read_source(path) {
            compiler.compile_file(&source, None);
        }
    }
    compiler.apply_observe();
    compiler.output
}

impl Compiler<'_> {
    /// Applies a layer's `observe` setting. A layer that only observes must not turn off the rules of the projects
    /// around it.
    fn apply_observe(&mut self) {
        let Compilation { rules, settings, .. } = &mut self.output;
        for rule in rules.iter_mut() {
            rule.observe = rule.observe.or(self.observe);
        }
        settings.hidden.retain(|id| match rules.iter().find(|rule| rule.id == *id) {
            Some(rule) => !rule.only_observes(),
            None => self.observe != Some(true),
        });
    }

    /// Reads a rules file, or returns `None` if it is missing. An unreadable file is reported, and counts as empty.
    fn read_source(&mut self, path: &Path) -> Option<Arc<Source>> {
        let text = match (self.read)(path) {
            Ok(bytes) => String::from_utf8(bytes?).map_err(|error| format!("{error}; save it as UTF-8")),
            Err(error) => Err(error.to_string()),
        };
        let source = Arc::new(Source::new(&path.to_string_lossy(), text.as_deref().unwrap_or_default()));
        if let Err(error) = text {
            let message = format!("can't read {}: {error}", path.display());
            self.output.problems.push(Problem::new(&source, 0..0, message));
        }
        Some(source)
    }

    fn compile_file(&mut self, source: &Arc<Source>, pack: Option<&str>) {
        let mut reader = FileReader::new(source);
        if let Some(parsed) = reader.parse()
            && reader.meets_required_version(Node::root(&parsed))
        {
            let node = Node::root(&parsed);
            reader.refuse_unknown_keys(node, &[field_names::<raw::Settings>(), &["rule", "override"]]);
            let settings: raw::Settings = reader.read(node);
            let first_rule = self.output.rules.len();
            self.use_packs(&mut reader, &settings.packs, node.key("use"));
            if let Some(rules) = node.get("rule") {
                self.add_rules(&mut reader, rules, pack);
            }
            if pack.is_none() {
                self.observe = settings.observe.or(self.observe);
            } else {
                for rule in self.output.rules.iter_mut().skip(first_rule) {
                    rule.observe = rule.observe.or(settings.observe);
                }
            }
            if let Some(overrides) = node.get("override") {
                self.apply_overrides(&mut reader, overrides);
            }
            self.disable(&mut reader, &settings.disable, node.key("disable"));
            let merged = &mut self.output.settings;
            merged.attempts = settings.attempts.or(merged.attempts);
            merged.unattended = settings.unattended.or(merged.unattended);
            merged.tests = settings.tests.or(merged.tests.take());
            merged.undo.extend(&settings.undo.unwrap_or_default());
            merged.programs.extend(settings.program);
        }
        reader.problems.sort_by_key(|problem| problem.span.start);
        self.output.problems.append(&mut reader.problems);
    }

    fn use_packs(&mut self, reader: &mut FileReader, names: &Many<String>, node: Node) {
        for (index, name) in names.0.iter().enumerate() {
            let source = if name.ends_with(".toml") {
                self.read_pack_file(reader.source, name)
            } else {
                packs::source(name)
            };
            match source {
                Some(source) if self.used_packs.insert(source.name().to_owned()) => {
                    self.compile_file(&source, Path::new(name).file_stem().and_then(|stem| stem.to_str()));
                }
                Some(_) => {}
                None if name.ends_with(".toml") => {
                    reader
                        .report(node.item(index).span(), format!("there is no file `{name}`"))
                        .help("the path starts from this file's directory");
                }
                None => {
                    reader
                        .report(node.item(index).span(), format!("unknown pack `{name}`"))
                        .suggest(name, packs::names());
                }
            }
        }
    }

    /// Reads a pack file. A relative `name` is looked for beside the `importer` file, then one directory up.
    fn read_pack_file(&mut self, importer: &Source, name: &str) -> Option<Arc<Source>> {
        let path = match self.inputs.home {
            Some(home) => paths::expand_tilde(name, &paths::from_native(home)),
            None => name.to_owned(),
        };
        Path::new(importer.name()).ancestors().skip(1).take(2).find_map(|directory| {
            self.read_source(Path::new(&paths::tidy(&paths::from_native(&directory.join(&path)))))
        })
    }

    fn add_rules(&mut self, reader: &mut FileReader, list: Node, pack: Option<&str>) {
        let Some(tables) = list.items() else {
            reader
                .report(list.span(), "`rule` is a list of tables")
                .help("write `[[rule]]`, with double brackets, above each rule");
            return;
        };
        for node in tables {
            let Some(id) = reader.rule_id(node, pack) else { continue };
            if !self.ids.insert(id.clone()) {
                reader
                    .report(node.key("id").span(), format!("there is already a rule `{id}`"))
                    .help(format!("rename this one, or change that one with [override.{id:?}]"));
            }
            self.output.rules.extend(reader.rule(id, node, &mut self.output.examples));
        }
    }

    fn apply_overrides(&mut self, reader: &mut FileReader, table: Node) {
        if !table.is_table() {
            reader
                .report(table.key_span(), "`override` is a table of rule ids")
                .help(r#"write [override."git/force-push"]"#);
        }
        for (id, node) in table.entries() {
            match self.output.rules.iter_mut().find(|rule| rule.id == id) {
                Some(rule) => reader.apply_override(rule, node),
                None => self.require_own_id(reader, id, node.key_span()),
            }
            self.output.examples.retain(|example| example.rule != id);
            self.output.settings.hidden.push(id.to_owned());
        }
    }

    fn disable(&mut self, reader: &mut FileReader, ids: &Many<String>, node: Node) {
        for (index, id) in ids.0.iter().enumerate() {
            let is_in_outer_project =
                self.inputs.outer.iter().any(|layer| layer.scope == Scope::Project && layer.defines(id));
            if !is_in_outer_project {
                self.require_own_id(reader, id, node.item(index).span());
            }
            self.output.rules.retain(|rule| rule.id != *id);
            self.output.examples.retain(|example| example.rule != *id);
            self.output.settings.hidden.push(id.clone());
        }
    }

    /// Reports `id` unless this layer defines it.
    fn require_own_id(&self, reader: &mut FileReader, id: &str, span: Range<usize>) {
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
            (Some(Scope::Managed), _) => {
                reader
                    .report(span, format!("`{id}` is a managed rule, which no other layer can weaken"))
                    .is_warning = true;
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
