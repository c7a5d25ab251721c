//! Finds the files that a specifier means: by Node's and TypeScript's rules, by the runner's aliases,
//! and where those lead to built output or to nothing, by wider and wider guesses.

use std::collections::{BTreeSet, HashMap};

use oxc_resolver::{ResolveError, ResolveOptions, Resolver, TsconfigDiscovery};
use rayon::prelude::*;
use regex::Regex;

use super::Sources;
use super::invocation::LOADING_OPTIONS;
use super::packages::{self, Package};
use super::plan::Plan;
use super::settings::Setting;
use crate::affected::model::path;
use crate::affected::model::tree::{FileId, Tree};
use crate::paths::RepoPath;
use crate::paths::file_name;

const EXTENSIONS: &[&str] =
    &[".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json", ".vue", ".svelte", ".d.ts"];

/// The sources that an import of compiled output may mean.
const COMPILED: &[(&str, &[&str])] = &[
    (".js", &[".js", ".ts", ".tsx", ".jsx", ".d.ts"]),
    (".jsx", &[".jsx", ".tsx"]),
    (".mjs", &[".mjs", ".mts"]),
    (".cjs", &[".cjs", ".cts"]),
];

const CONDITIONS: &[&str] = &["source", "development", "test", "node", "default"];

/// What a specifier may mean. Nothing at all, for a module from outside the repository.
#[derive(Debug, Default)]
pub struct Meaning {
    pub files: Vec<FileId>,
    /// It may be anything in this package.
    pub package: Option<usize>,
    /// What really loads is that package's built output.
    pub is_built: bool,
}

#[derive(Debug, Default)]
pub struct Resolved {
    /// For each source, the meaning of each of its imports.
    pub imports: HashMap<FileId, Vec<Meaning>>,
    /// For each plan, the files that its configuration names.
    pub setup: Vec<Vec<FileId>>,
    /// Those of them that the runner may load for itself, and not for each test file.
    pub runner_setup: Vec<Vec<FileId>>,
}

impl Resolved {
    /// `starts`, and all that they import at any depth.
    pub fn with_imports(&self, starts: impl IntoIterator<Item = FileId>) -> BTreeSet<FileId> {
        let mut pending: Vec<FileId> = starts.into_iter().collect();
        let mut found = BTreeSet::new();
        while let Some(file) = pending.pop() {
            if found.insert(file) {
                pending.extend(self.imports.get(&file).into_iter().flatten().flat_map(|it| &it.files));
            }
        }
        found
    }
}

struct Alias {
    pattern: Regex,
    /// May refer to the pattern's groups.
    target: Setting,
    /// Jest replaces the whole specifier, and Vite the part that matched.
    replaces_whole: bool,
}

struct Finder<'a> {
    tree: &'a Tree,
    packages: &'a [Package],
    /// For `import` and for `require`; then the same without `tsconfig.json`, in case it is broken.
    resolvers: [[Resolver; 2]; 2],
    aliases: Vec<Alias>,
    deleted: Vec<FileId>,
}

pub fn all(tree: &Tree, packages: &[Package], plans: &[Plan], sources: &Sources) -> Resolved {
    let settings = || plans.iter().flat_map(|plan| &plan.settings);
    let conditions =
        settings().filter(|it| it.key().to_lowercase().ends_with("conditions")).map(|it| it.value.as_str());
    let conditions: Vec<&str> =
        conditions.chain(plans.iter().flat_map(|it| it.invocation.values(&["--conditions"]))).collect();
    let first = Resolver::new(ResolveOptions::default());
    let resolver = |kind, tsconfig| first.clone_with_options(options(kind, &conditions, tsconfig));
    let finder = Finder {
        tree,
        packages,
        resolvers: [Some(TsconfigDiscovery::Auto), None]
            .map(|it| ["import", "require"].map(|kind| resolver(kind, it.clone()))),
        aliases: plans.iter().flat_map(|plan| aliases(&plan.settings)).collect(),
        deleted: tree.edits.keys().copied().filter(|file| tree.is_deleted(*file)).collect(),
    };
    let meanings = |(&file, facts): (&FileId, &super::facts::Facts)| {
        (
            file,
            facts.imports.iter().map(|import| finder.meaning(tree.path(file), &import.specifier)).collect(),
        )
    };
    Resolved {
        imports: sources.par_iter().map(meanings).collect(),
        setup: plans.iter().map(|plan| finder.setup(plan, &[])).collect(),
        runner_setup: plans
            .iter()
            .map(|plan| finder.setup(plan, &["setupFiles", "snapshotSerializers"]))
            .collect(),
    }
}

fn options(kind: &str, conditions: &[&str], tsconfig: Option<TsconfigDiscovery>) -> ResolveOptions {
    let strings = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
    ResolveOptions {
        tsconfig,
        condition_names: strings(&[conditions, CONDITIONS, &[kind]].concat()),
        extensions: strings(EXTENSIONS),
        extension_alias: COMPILED
            .iter()
            .map(|(written, meant)| ((*written).to_owned(), strings(meant)))
            .collect(),
        main_fields: strings(if kind == "import" { &["source", "module", "main"] } else { &["main"] }),
        builtin_modules: true,
        ..ResolveOptions::default()
    }
}

fn aliases(settings: &[Setting]) -> Vec<Alias> {
    let prefix = |name: &str| format!("^{}(?<slash>/|$)", regex::escape(name.trim_end_matches('/')));
    let alias = |(place, target): (usize, &Setting)| {
        let replaces_whole = target.is_under(&["moduleNameMapper"]);
        let pattern = match target.key() {
            _ if replaces_whole => target.key().to_owned(),
            _ if !target.is_under(&["alias"]) => return None,
            "find" => return None,
            "replacement" => {
                let find = settings.get(place.checked_sub(1)?).filter(|it| it.key() == "find")?;
                if find.is_regex { find.value.replace(r"\/", "/") } else { prefix(&find.value) }
            }
            name => prefix(name),
        };
        Some(Alias { pattern: Regex::new(&pattern).ok()?, target: target.clone(), replaces_whole })
    };
    settings.iter().enumerate().filter_map(alias).collect()
}

/// The source file that `path` means, with or without its extension.
pub fn source_at(tree: &Tree, path: &str) -> Option<FileId> {
    let bare = COMPILED.iter().find_map(|(written, _)| path.strip_suffix(written)).unwrap_or(path);
    let index = path::child(path, "index");
    let guesses = [bare, &index]
        .into_iter()
        .flat_map(|start| EXTENSIONS.iter().map(move |end| format!("{start}{end}")));
    tree.find(path).or_else(|| guesses.into_iter().find_map(|guess| tree.find(&guess)))
}

impl Finder<'_> {
    fn meaning(&self, importer: &str, specifier: &str) -> Meaning {
        let specifier = specifier.split('?').next().unwrap_or(specifier);
        let mut meaning = Meaning { files: self.aliased(importer, specifier), ..Meaning::default() };
        let is_relative = specifier.starts_with('.');
        let mut is_outside = false;
        for kind in 0..if is_relative { 1 } else { 2 } {
            let resolve = |resolvers: &[Resolver; 2]| {
                resolvers[kind].resolve_file(self.tree.locate(importer), specifier)
            };
            match resolve(&self.resolvers[0]).or_else(|_| resolve(&self.resolvers[1])) {
                Ok(found) => match self
                    .tree
                    .relative(found.path())
                    .filter(|it| !path::passes_through(it, &["node_modules"]))
                {
                    Some(path) => match self.tree.find(&path) {
                        Some(file) => meaning.files.push(file),
                        None => meaning.is_built = true,
                    },
                    None => is_outside = true,
                },
                Err(ResolveError::Builtin { .. }) if meaning.files.is_empty() => return meaning,
                Err(_) => {}
            }
        }
        // An import can't find a deleted file, and may now find another in its place.
        let could_be = |file: &&FileId| {
            let path = self.tree.path(**file);
            let names = [path::stem(path), file_name(path::parent(path))];
            let wanted = path::follow(path::parent(importer), specifier)
                .filter(|_| is_relative)
                .unwrap_or_else(|| RepoPath::new(specifier));
            names[..1 + usize::from(names[0] == "index")].contains(&path::stem(&wanted))
                && (!is_relative || path::within(path, path::parent(&wanted)).is_some())
        };
        meaning.is_built &= meaning.files.is_empty();
        meaning.files.extend(self.deleted.iter().filter(could_be));
        if meaning.files.is_empty() || meaning.is_built {
            self.guess(importer, specifier, is_outside, &mut meaning);
        }
        meaning.files.dedup();
        meaning
    }

    fn aliased(&self, importer: &str, specifier: &str) -> Vec<FileId> {
        let apply = |alias: &Alias| {
            let found = alias.pattern.captures(specifier)?;
            let mut target = String::new();
            found.expand(&alias.target.value, &mut target);
            if !alias.replaces_whole {
                target = [
                    target.as_str(),
                    found.name("slash").map_or("", |it| it.as_str()),
                    &specifier[found.get(0)?.end()..],
                ]
                .concat();
            }
            let from_importer = || source_at(self.tree, &path::follow(path::parent(importer), &target)?);
            let from_root = Setting { value: target.clone(), ..alias.target.clone() }.path();
            from_root.and_then(|path| source_at(self.tree, &path)).or_else(from_importer)
        };
        self.aliases.iter().filter_map(apply).collect()
    }

    fn guess(&self, importer: &str, specifier: &str, is_outside: bool, meaning: &mut Meaning) {
        let own = packages::owner(self.packages, importer);
        if specifier.starts_with('.') {
            // Built output, or a file that is generated or missing.
            let target = path::follow(path::parent(importer), specifier).unwrap_or_default();
            meaning.package = Some(packages::owner(self.packages, &path::child(&target, "-")));
            return;
        }
        let named = |(place, package): (usize, &Package)| {
            Some((place, crate::paths::below(specifier, &package.name).filter(|_| !package.name.is_empty())?))
        };
        if let Some((place, subpath)) = self.packages.iter().enumerate().find_map(named) {
            let homes = ["src", "source", "lib", ""]
                .map(|home| path::child(&path::child(&self.packages[place].directory, home), subpath));
            match homes.iter().find_map(|home| source_at(self.tree, home)) {
                Some(file) => meaning.files.push(file),
                None => meaning.package = Some(place),
            }
            return;
        }
        let is_declared =
            |package: &Package| path::upward(specifier).any(|name| package.dependencies.contains(name));
        if is_outside || specifier.contains(':') || self.packages.iter().any(is_declared) {
            return;
        }
        // An alias that is set up in a way that can't be read. Its end is likely the end of a path.
        let tail = specifier
            .split_once('/')
            .filter(|_| !specifier.starts_with(char::is_alphabetic))
            .map_or(specifier, |(_, tail)| tail);
        let directory = &self.packages[own].directory;
        let starts = path::ancestors(importer)
            .map(str::to_owned)
            .chain(["src", "lib", "app"].map(|it| path::child(directory, it)));
        meaning.files.extend(starts.filter_map(|start| source_at(self.tree, &path::child(&start, tail))));
        let is_package_name = specifier.starts_with(char::is_alphabetic) && !specifier.contains('/');
        if meaning.files.is_empty() && !is_package_name {
            meaning.package = Some(own);
        }
    }

    /// The files that a plan's options and settings name for loading, such as setup files, except under `other_keys`.
    fn setup(&self, plan: &Plan, other_keys: &[&str]) -> Vec<FileId> {
        const LOADING: &[&str] = &[
            "setup",
            "globalSetup",
            "globalTeardown",
            "snapshot",
            "environment",
            "testEnvironment",
            "transform",
            "preset",
            "resolver",
            "runner",
            "testRunner",
            "testSequencer",
            "reporters",
            "require",
            "preload",
            "file",
            "extends",
            "diff",
            "execArgv",
        ];
        let directory = &self.packages[plan.package].directory;
        let options = plan.invocation.values(LOADING_OPTIONS);
        let options = options.map(|value| (directory, value));
        let settings = plan
            .settings
            .iter()
            .filter(|it| it.is_under(LOADING) && !it.is_under(other_keys))
            .map(|it| (&it.directory, it.value.as_str()));
        let find = |(directory, value): (&RepoPath, &str)| {
            let value = value.trim_start_matches("<rootDir>").trim_start_matches('/');
            let starts = [directory.to_string(), path::child(directory, "src")]
                .into_iter()
                .chain(plan.files.iter().map(|file| path::parent(self.tree.path(*file)).to_owned()));
            let mut files: Vec<_> =
                starts.filter_map(|start| source_at(self.tree, &path::follow(&start, value)?)).collect();
            if files.is_empty() && value.starts_with('@') {
                files = self.meaning(&path::child(directory, "package.json"), value).files;
            }
            files
        };
        options.chain(settings).filter(|(_, value)| value.len() > 2).flat_map(find).collect()
    }
}
