//! Ties Python files to one another.
//!
//! What is on `sys.path` at run time can't be known, so a name stands for every file that it could
//! mean from any plausible import root.

use std::collections::{HashMap, HashSet};

use super::ECOSYSTEM;
use super::facts::{self, ModuleKey, PythonFacts};
use super::framework::Framework;
use super::projects::{self, Project};
use crate::affected::model::discovery::{Directories, Discovery};
use crate::affected::model::graph::{Link, Node};
use crate::affected::model::mentions::Mentions;
use crate::affected::model::path;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::{RepoPath, file_name};

/// Directories that are put on `sys.path` even when they are packages.
const USUAL_ROOTS: &[&str] = &["src", "lib", "tests", "test", "vendor", "_vendor", "scripts", "tools"];

/// Words in pytest's settings that show a plugin which finds tests in prose.
const PROSE_PLUGINS: &[&str] =
    &["markdown", "codeblocks", "doctest-rst", "doctest-plus", "phmdoctest", "nbval", "nbmake"];

pub fn add(
    discovery: &mut Discovery<'_>,
    projects: &[Project],
    files: &[FileId],
    facts: Vec<Option<PythonFacts>>,
) {
    let tree = discovery.tree;
    let modules = Modules::new(tree, projects, files);
    let is_test = |project: &Project| {
        project.tests.iter().filter(|test| !project.doctests.contains(test)).copied().collect::<Vec<_>>()
    };
    let tests = projects.iter().flat_map(is_test).collect();
    let nodes = projects.iter().map(|project| project_node(discovery, project, files)).collect();
    let mut linker =
        Linker { discovery, projects, modules, tests, nodes, directories: Directories::default() };
    for (&file, facts) in files.iter().zip(facts) {
        let unread = || PythonFacts { loads_anything: !tree.is_deleted(file), ..PythonFacts::default() };
        linker.link_source(file, facts.unwrap_or_else(unread));
    }
    (0..projects.len()).for_each(|project| linker.link_tests(project));
}

fn project_node(discovery: &mut Discovery<'_>, project: &Project, files: &[FileId]) -> Node {
    if !project.is_implied {
        return discovery.project(&ECOSYSTEM, &project.directory);
    }
    // Python files outside any project cover only the top-level directories that they are in, and not the whole
    // repository.
    let node = discovery.graph.add_group("the Python code".to_owned());
    let top = |file: &FileId| discovery.tree.path(*file).split_once('/').map_or("", |(top, _)| top);
    let tops: HashSet<&str> = files.iter().map(top).filter(|_| !project.tests.is_empty()).collect();
    for top in tops {
        discovery.scope(&ECOSYSTEM, top, node);
    }
    node
}

/// The files and directories that each module's name may stand for.
struct Modules<'a> {
    files: HashMap<ModuleKey, Vec<(FileId, usize)>>,
    packages: HashMap<ModuleKey, Vec<&'a str>>,
    /// Each package's `__init__.py`, by its directory.
    inits: HashMap<&'a str, FileId>,
}

impl<'a> Modules<'a> {
    fn new(tree: &'a Tree, projects: &[Project], files: &[FileId]) -> Self {
        let with_path = files.iter().map(|file| (*file, tree.path(*file)));
        let inits: HashMap<&str, FileId> =
            (with_path.clone().filter(|(_, path)| file_name(path) == "__init__.py"))
                .map(|(file, path)| (path::parent(path), file))
                .collect();
        let declared: Vec<&RepoPath> = projects
            .iter()
            .flat_map(|project| project.import_roots.iter().chain([&project.directory]))
            .collect();
        let is_root = |directory: &&str| {
            inits.get(directory).is_none_or(|init| tree.edits.contains_key(init))
                || USUAL_ROOTS.contains(&file_name(directory))
                || declared.iter().any(|root| root == directory)
        };
        let keys = |module: &str| -> Vec<ModuleKey> {
            let dotted = module.replace('/', ".");
            let from = |root: &str| ModuleKey::of_name(dotted[root.len()..].trim_start_matches('.'));
            path::ancestors(module).filter(is_root).map(from).chain([ModuleKey::of_path(module)]).collect()
        };

        let mut by_file: HashMap<ModuleKey, Vec<(FileId, usize)>> = HashMap::with_capacity(files.len() * 3);
        let mut directories = HashSet::new();
        for (file, path) in with_path {
            let module = if file_name(path) == "__init__.py" {
                path::parent(path)
            } else {
                &path[..path.len() - ".py".len()]
            };
            let owner = projects::owner(projects, path);
            keys(module).into_iter().for_each(|key| by_file.entry(key).or_default().push((file, owner)));
            path::ancestors(path).take_while(|directory| directories.insert(*directory)).for_each(drop);
        }
        let mut packages: HashMap<ModuleKey, Vec<&str>> = HashMap::new();
        for directory in directories {
            keys(directory).into_iter().for_each(|key| packages.entry(key).or_default().push(directory));
        }
        Self { files: by_file, packages, inits }
    }

    /// The files that the module `key` may refer to in `project`. Test modules of other projects are left out if this
    /// project has a module of that name.
    fn resolve(&self, key: ModuleKey, project: usize, tree: &'a Tree) -> impl Iterator<Item = FileId> {
        let found = self.files.get(&key).map_or(&[][..], Vec::as_slice);
        let has_own = found.iter().any(|(_, owner)| *owner == project);
        let is_visible = move |(file, owner): &&(FileId, usize)| {
            *owner == project || !has_own || !path::is_among_tests(tree.path(*file))
        };
        found.iter().filter(is_visible).map(|(file, _)| *file)
    }
}

struct Linker<'s, 'a> {
    discovery: &'s mut Discovery<'a>,
    projects: &'s [Project],
    modules: Modules<'a>,
    tests: HashSet<FileId>,
    /// Each project's node.
    nodes: Vec<Node>,
    directories: Directories,
}

impl Linker<'_, '_> {
    fn link_source(&mut self, file: FileId, facts: PythonFacts) {
        let tree = self.discovery.tree;
        let path = tree.path(file);
        let project = projects::owner(self.projects, path);
        self.discovery.graph.link(file, Link::BelongsTo, self.nodes[project]);
        let mut inits = path::ancestors(path).filter_map(|directory| self.modules.inits.get(directory));
        if let Some(init) = inits.find(|init| **init != file) {
            self.discovery.graph.link(file, Link::Imports, *init);
        }
        self.link_modules(file, Link::Imports, facts.imports, project);
        self.link_modules(file, Link::Names, facts.named, project);
        for key in &facts.draws_from {
            for package in self.modules.packages.get(key).cloned().unwrap_or_default() {
                self.link_directory(file, Link::Loads, package);
            }
        }
        for (applies, link) in [(facts.loads_anything, Link::MayLoad), (facts.starts_process, Link::MayRun)] {
            if applies {
                self.link_directory(file, link, &self.projects[project].directory);
            }
        }
        self.discovery.mentions.push((file, facts.mentions));
    }

    fn link_tests(&mut self, place: usize) {
        let (tree, project) = (self.discovery.tree, &self.projects[place]);
        let settings = self.discovery.graph.add_group(format!("{}'s configuration", project.framework));
        self.discovery.graph.link(settings, Link::BelongsTo, self.nodes[place]);
        let is_name = |pair: &&[String]| pair[1].contains(['.', ':']) || pair[0] == "-p";
        let named =
            project.words.windows(2).filter(is_name).map(|pair| &pair[1]).chain(project.words.first());
        // Split at colons, since a warning filter such as `ignore::pkg.Warning` ends with the dotted name of a class.
        let keys =
            named.flat_map(|word| word.trim_start_matches("-p").split(':')).flat_map(facts::dotted_keys);
        self.link_modules(settings, Link::Names, keys.collect(), place);
        if project.words.iter().any(|word| PROSE_PLUGINS.iter().any(|plugin| word.contains(plugin))) {
            let mut mentions = Mentions::default();
            [".md", ".rst", "docs"].into_iter().for_each(|kind| mentions.add(kind));
            self.discovery.mentions.push((settings, mentions));
        }
        // Django loads settings, URLs, models, template tags and much else by convention.
        if project.manage_directory.is_some()
            || project.has_django_settings
            || project.framework == Framework::Django
        {
            self.link_directory(settings, Link::Loads, &project.directory);
        }
        if project.has_rust {
            let is_rust = |file: &FileId| {
                tree.path(*file).ends_with(".rs") || file_name(tree.path(*file)).starts_with("Cargo.")
            };
            for file in tree.below("").filter(is_rust) {
                self.discovery.graph.link(self.nodes[place], Link::DependsOn, file);
            }
        }

        let conftests: HashMap<&str, FileId> = (tree.below("").map(|file| (tree.path(file), file)))
            .filter(|(path, _)| !project.tests.is_empty() && path.ends_with("conftest.py"))
            .map(|(path, file)| (path::parent(path), file))
            .collect();
        for &test in &project.tests {
            let path = tree.path(test);
            self.discovery.graph.link(test, Link::SetUpBy, settings);
            for conftest in path::ancestors(path).filter_map(|directory| conftests.get(directory)) {
                self.discovery.graph.link(test, Link::SetUpBy, *conftest);
            }
            let snapshots = path::child(path::parent(path), &format!("__snapshots__/{}", path::stem(path)));
            for snapshot in tree.below(&snapshots).chain(tree.find(&format!("{snapshots}.ambr"))) {
                self.discovery.graph.link(test, Link::Reads, snapshot);
            }
        }
        // Examples in prose can import anything.
        for &doctest in &project.doctests {
            self.link_directory(doctest, Link::MayLoad, &project.directory);
        }
    }

    fn link_modules(&mut self, dependent: Node, link: Link, keys: Vec<ModuleKey>, project: usize) {
        for module in keys.into_iter().flat_map(|key| self.modules.resolve(key, project, self.discovery.tree))
        {
            self.discovery.graph.link(dependent, link, module);
        }
    }

    fn link_directory(&mut self, dependent: Node, link: Link, directory: &str) {
        let tree = self.discovery.tree;
        let member = |file| (tree.path(file).ends_with(".py") && !self.tests.contains(&file)).then_some(file);
        let node = self.directories.node(self.discovery, directory, member);
        self.discovery.graph.link(dependent, link, node);
    }
}
