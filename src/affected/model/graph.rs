//! What depends on what, and the shortest path from a change to each dependent.
//!
//! Each kind of link has a length. A distance orders the tests, and also tells how sure the path is.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use super::tree::{FileId, Tree};

/// A file, a part of a file, or a group such as a package. A [`FileId`] is its file's node.
pub type Node = usize;

/// The length of a link that is only a guess. It is so large that a path this long must contain such a link.
pub const GUESSED_DISTANCE: u32 = 100_000;

/// The length of a link to a file that is imported but not called. It ranks such tests after those that call the file.
pub const LOAD_ONLY_DISTANCE: u32 = 100;

/// Why one node depends on another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// Joins two nodes that represent the same thing. Explanations leave this link out.
    Same,
    Contains,
    BelongsTo,
    Imports,
    /// The file is loaded. Each function that is also called has a `Uses` link.
    ImportsForLoading,
    Uses,
    DependsOn,
    Reads,
    Names,
    SetUpBy,
    /// The code imports a module whose name is computed at run time from a known prefix.
    Loads,
    /// The code can't be read, or computes the whole name.
    MayLoad,
    /// The code starts a process, or reads source files as data.
    MayRun,
}

impl Link {
    fn length(self) -> u32 {
        match self {
            Self::Same | Self::Contains | Self::BelongsTo => 0,
            Self::Imports | Self::Uses | Self::DependsOn | Self::Reads => 1,
            Self::Names | Self::Loads => 2,
            Self::SetUpBy => 3,
            Self::ImportsForLoading => LOAD_ONLY_DISTANCE,
            Self::MayLoad | Self::MayRun => GUESSED_DISTANCE,
        }
    }

    fn verb(self) -> Option<&'static str> {
        Some(match self {
            Self::Same => return None,
            Self::Contains => "includes",
            Self::BelongsTo => "is part of",
            Self::Imports | Self::ImportsForLoading => "imports",
            Self::Uses => "uses",
            Self::DependsOn => "depends on",
            Self::Reads => "reads",
            Self::Names => "names",
            Self::SetUpBy => "is set up by",
            Self::Loads => "loads by a computed name from",
            Self::MayLoad => "may load anything in",
            Self::MayRun => "may run or read anything in",
        })
    }
}

#[derive(Debug)]
enum Label {
    File(FileId),
    Text(String),
}

#[derive(Debug, Clone, Copy)]
struct Edge {
    dependency: u32,
    dependent: u32,
    link: Link,
}

#[derive(Debug)]
pub struct Graph {
    labels: Vec<Label>,
    edges: Vec<Edge>,
    /// The edges grouped by dependency, and where each node's group starts.
    grouped: OnceLock<(Vec<Edge>, Vec<usize>)>,
}

/// The nodes that some starting nodes reach.
#[derive(Debug)]
pub struct Reach(Vec<Option<Visit>>);

#[derive(Debug, Clone, Copy)]
struct Visit {
    distance: u32,
    by: Option<Edge>,
}

impl Graph {
    pub fn new(tree: &Tree) -> Self {
        Self {
            labels: tree.below("").map(Label::File).collect(),
            edges: Vec::new(),
            grouped: OnceLock::new(),
        }
    }

    /// Adds a node for a part of `file`.
    pub fn add_part(&mut self, file: FileId) -> Node {
        self.add(Label::File(file))
    }

    /// Adds a node for a group, such as a package.
    pub fn add_group(&mut self, name: String) -> Node {
        self.add(Label::Text(name))
    }

    fn add(&mut self, label: Label) -> Node {
        self.grouped.take();
        self.labels.push(label);
        self.labels.len() - 1
    }

    pub fn link(&mut self, dependent: Node, link: Link, dependency: Node) {
        self.grouped.take();
        self.edges.push(Edge { dependency: dependency as u32, dependent: dependent as u32, link });
    }

    /// Everything that depends on one of `starts`, each of which comes with its own distance.
    pub fn reach(&self, starts: impl IntoIterator<Item = (Node, u32)>) -> Reach {
        let (edges, offsets) = self.grouped.get_or_init(|| self.group_edges());
        let mut steps: Vec<Option<Visit>> = vec![None; self.labels.len()];
        let mut queue = BinaryHeap::new();
        let mut offer = |queue: &mut BinaryHeap<_>, node: Node, step: Visit| {
            if steps[node].is_none_or(|known| step.distance < known.distance) {
                steps[node] = Some(step);
                queue.push(Reverse((step.distance, node)));
            }
        };
        for (node, distance) in starts {
            offer(&mut queue, node, Visit { distance, by: None });
        }
        while let Some(Reverse((distance, node))) = queue.pop() {
            for edge in &edges[offsets[node]..offsets[node + 1]] {
                let step = Visit { distance: distance + edge.link.length(), by: Some(*edge) };
                offer(&mut queue, edge.dependent as Node, step);
            }
        }
        Reach(steps)
    }

    /// Whether one of `dependents` depends on `node` by a path that is shorter than `limit`.
    pub fn reaches_any(&self, node: Node, mut dependents: impl Iterator<Item = Node>, limit: u32) -> bool {
        let reach = self.reach([(node, 0)]);
        dependents.any(|dependent| reach.distance(dependent).is_some_and(|distance| distance < limit))
    }

    /// The files that load `file` through an import of their own.
    pub fn importers(&self, file: FileId) -> impl Iterator<Item = FileId> {
        let (edges, offsets) = self.grouped.get_or_init(|| self.group_edges());
        let own = edges[offsets[file]..offsets[file + 1]].iter();
        own.filter(|edge| edge.link == Link::ImportsForLoading).map(|edge| edge.dependent as FileId)
    }

    fn group_edges(&self) -> (Vec<Edge>, Vec<usize>) {
        let mut offsets = vec![0; self.labels.len() + 1];
        for edge in &self.edges {
            offsets[edge.dependency as Node] += 1;
        }
        for node in 1..offsets.len() {
            offsets[node] += offsets[node - 1];
        }
        let mut grouped = self.edges.clone();
        for edge in self.edges.iter().rev() {
            offsets[edge.dependency as Node] -= 1;
            grouped[offsets[edge.dependency as Node]] = *edge;
        }
        (grouped, offsets)
    }

    pub fn name<'a>(&'a self, node: Node, tree: &'a Tree) -> &'a str {
        match &self.labels[node] {
            Label::File(file) => tree.path(*file),
            Label::Text(text) => text,
        }
    }

    /// The start from which `node` was reached, and the path from there, one sentence a link.
    pub fn explain(&self, reach: &Reach, mut node: Node, tree: &Tree) -> (Node, Vec<String>) {
        let mut sentences = Vec::new();
        while let Some(edge) = reach.0[node].and_then(|step| step.by) {
            let dependent = self.name(node, tree);
            node = edge.dependency as Node;
            let dependency = self.name(node, tree);
            if let Some(verb) = edge.link.verb().filter(|_| dependent != dependency) {
                sentences.push([dependent, verb, dependency].join(" "));
            }
        }
        sentences.reverse();
        (node, sentences)
    }
}

impl Reach {
    pub fn distance(&self, node: Node) -> Option<u32> {
        self.0[node].map(|step| step.distance)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_long_known_way_beats_a_short_guess_and_cycles_end() {
        let tree = Tree::new(
            Path::new("/"),
            ["a", "b", "c", "d"].map(crate::paths::RepoPath::new).into(),
            Vec::new(),
        );
        let mut graph = Graph::new(&tree);
        graph.link(2, Link::MayLoad, 0);
        graph.link(1, Link::Imports, 0);
        graph.link(2, Link::Uses, 1);
        graph.link(0, Link::Imports, 2);

        let reach = graph.reach([(0, 0)]);

        assert_eq!(graph.explain(&reach, 2, &tree), (0, vec!["b imports a".into(), "c uses b".into()]));
        assert_eq!(reach.distance(3), None);
    }
}
