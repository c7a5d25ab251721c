//! Asks Cargo about each workspace, and remembers the answer until a manifest or a target changes.

use std::collections::BTreeSet;

use cargo_metadata::{DependencyKind, Metadata, TargetKind};
use serde::{Deserialize, Serialize};

use super::NO_TOOLCHAIN_INSTALL;
use crate::affected::model::tree::{FileId, Tree};
use crate::affected::model::{index, path};
use crate::paths::RepoPath;
use crate::process::{Job, consent};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workspace {
    pub directory: RepoPath,
    /// Empty if Cargo could not describe it.
    pub packages: Vec<Package>,
    pub has_default_members: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub directory: RepoPath,
    /// Whether a plain `cargo test` at the workspace's root tests this package.
    pub is_default: bool,
    pub dependencies: Vec<Dependency>,
    /// The features that are on when the whole workspace is built.
    pub features: Vec<String>,
    pub targets: Vec<CargoTarget>,
}

/// A dependency that lies in the repository.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dependency {
    pub directory: RepoPath,
    pub is_for_tests: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CargoTarget {
    pub name: String,
    pub kind: Kind,
    /// The target's root source file, such as `src/lib.rs`.
    pub path: String,
    /// Whether all of the target's `required-features` are enabled.
    pub is_enabled: bool,
    pub requires_features: bool,
    /// `cargo test` runs its tests. An example is usually only built.
    pub is_run: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Lib,
    Doc,
    Bin,
    Test,
    Example,
    Bench,
}

impl CargoTarget {
    pub fn unit_name(&self) -> String {
        if self.kind == Kind::Doc { format!("{} (doc)", self.path) } else { self.path.clone() }
    }

    /// The options that select this target in Cargo, such as `--test name`.
    pub fn filter(&self) -> Vec<String> {
        let name = (!matches!(self.kind, Kind::Lib | Kind::Doc)).then(|| self.name.clone());
        [format!("--{}", self.kind)].into_iter().chain(name).collect()
    }
}

pub fn find(tree: &Tree, sources: &[FileId]) -> Vec<Workspace> {
    let directories = tree.directories_with(&["Cargo.toml"]);
    let manifests: Vec<_> = directories.iter().map(|it| (it, tree.read_in(it, "Cargo.toml"))).collect();
    let present: Vec<_> =
        sources.iter().filter(|file| !tree.is_deleted(**file)).map(|file| tree.path(*file)).collect();
    let key = index::hash_of((&manifests, present));
    let (known, workspaces): (u64, Vec<Workspace>) = index::load(tree, "cargo");
    if known == key {
        return workspaces;
    }

    let mut workspaces: Vec<Workspace> = Vec::new();
    for (&directory, manifest) in manifests {
        let outer =
            workspaces.iter().rev().find_map(|it| Some((it, path::within(directory, &it.directory)?)));
        let is_member = workspaces.iter().flat_map(|it| &it.packages).any(|it| it.directory == directory);
        if is_member
            || outer.is_some_and(|(outer, inside)| outer.packages.is_empty() || path::is_among_tests(inside))
        {
            continue;
        }
        let has_default_members = manifest
            .as_ref()
            .is_some_and(|text| text.lines().any(|line| line.trim().starts_with("default-members")));
        let patches = manifest.is_some_and(|text| text.contains("[patch") || text.contains("[replace"));
        let packages = metadata(tree, directory).map(|metadata| packages(tree, &metadata, patches));
        // Skip a package that lies inside a workspace without being a member, since Cargo refuses to build it.
        if packages.is_some() || outer.is_none() {
            workspaces.push(Workspace {
                directory: RepoPath::new(directory),
                packages: packages.unwrap_or_default(),
                has_default_members,
            });
        }
    }
    if workspaces.iter().all(|workspace| !workspace.packages.is_empty()) {
        index::save(tree, "cargo", &(key, &workspaces));
    }
    workspaces
}

fn metadata(tree: &Tree, directory: &str) -> Option<Metadata> {
    let job = Job::program("cargo").args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let job = job.env(NO_TOOLCHAIN_INSTALL.0, NO_TOOLCHAIN_INSTALL.1);
    let directory = tree.locate(directory);
    // The current directory picks the toolchain and Cargo's configuration, and both can name programs.
    let current = if consent::covers(&directory) { &directory } else { directory.ancestors().last()? };
    let job = job.args(["--manifest-path"]).args([directory.join("Cargo.toml")]).cwd(current);
    serde_json::from_slice(&job.read().ok()?).ok()
}

fn packages(tree: &Tree, metadata: &Metadata, patches: bool) -> Vec<Package> {
    let directory =
        |package: &cargo_metadata::Package| tree.relative(package.manifest_path.parent()?.as_std_path());
    let enabled = enabled_features(metadata);
    let describe = |package: &cargo_metadata::Package| {
        let is_on = |feature: &String| enabled.contains(&(package.name.as_str(), feature.as_str()));
        let dependencies = package.dependencies.iter().filter_map(|dependency| {
            let namesake = metadata.packages.iter().find(|other| patches && *other.name == dependency.name);
            let own = dependency.path.as_ref().and_then(|place| tree.relative(place.as_std_path()));
            let is_for_tests = dependency.kind == DependencyKind::Development;
            Some(Dependency { directory: own.or_else(|| directory(namesake?))?, is_for_tests })
        });
        let targets = package.targets.iter().flat_map(|target| {
            kinds(target).into_iter().filter_map(|kind| {
                let path = path::follow("", &tree.relative(target.src_path.as_std_path())?)?;
                Some(CargoTarget {
                    name: target.name.clone(),
                    kind,
                    path: path.into(),
                    is_enabled: target.required_features.iter().all(is_on),
                    requires_features: !target.required_features.is_empty(),
                    is_run: target.test || kind == Kind::Doc,
                })
            })
        });
        Some(Package {
            name: package.name.to_string(),
            directory: directory(package)?,
            is_default: !metadata.workspace_default_members.is_available()
                || metadata.workspace_default_members.contains(&package.id),
            dependencies: dependencies.collect(),
            features: package
                .features
                .keys()
                .filter(|name| *name != "default" && is_on(name))
                .cloned()
                .collect(),
            targets: targets.collect(),
        })
    };
    metadata.packages.iter().filter_map(describe).collect()
}

/// The kinds of unit that `cargo test` builds from `target`. Examples count, since one that does not compile fails the
/// run.
fn kinds(target: &cargo_metadata::Target) -> Vec<Kind> {
    let kind = match target.kind.first() {
        Some(TargetKind::CustomBuild) | None => return Vec::new(),
        Some(TargetKind::Example) => return vec![Kind::Example],
        Some(TargetKind::Bin) => Kind::Bin,
        Some(TargetKind::Test) => Kind::Test,
        Some(TargetKind::Bench) => Kind::Bench,
        Some(_) => Kind::Lib,
    };
    [(kind, target.test), (Kind::Doc, target.doctest)]
        .into_iter()
        .filter_map(|(kind, is_on)| is_on.then_some(kind))
        .collect()
}

/// The default features of each workspace member, and the features that members turn on in one another.
///
/// Cargo merges these features under `--workspace` but not under `-p`. A run with `-p` must pass them, or it would skip
/// tests that need them.
fn enabled_features(metadata: &Metadata) -> BTreeSet<(&str, &str)> {
    let mut pending: Vec<(&str, &str)> = Vec::new();
    for package in &metadata.packages {
        pending.push((&package.name, "default"));
        for dependency in
            package.dependencies.iter().filter(|it| it.path.is_some() && !it.optional && it.target.is_none())
        {
            pending.extend(
                dependency.features.iter().map(|feature| (dependency.name.as_str(), feature.as_str())),
            );
        }
    }
    let mut enabled = BTreeSet::new();
    while let Some((name, feature)) = pending.pop() {
        let package = metadata.packages.iter().find(|package| package.name.as_str() == name);
        let implied = package
            .and_then(|package| package.features.get(feature))
            .filter(|_| enabled.insert((name, feature)));
        pending.extend(implied.into_iter().flatten().map(|it| it.split_once('/').unwrap_or((name, it))));
    }
    enabled
}
