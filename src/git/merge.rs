//! Three-way merges of one file's versions.

use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::version::{Version, hash};
use super::{FileVersion, Objects, Repo};

impl Repo {
    /// Applies `change`, a pair of versions of `path`, to the version `onto` by a three-way merge. Conflicting lines
    /// stay as they are in `onto`.
    pub fn carry_over(
        &self,
        objects: &Objects,
        path: &str,
        change: [&FileVersion; 2],
        onto: &FileVersion,
    ) -> FileVersion {
        match change {
            [from, to] if from == onto => to.clone(),
            [Some(from), Some(to)] if from != to => {
                let merged = onto.as_ref().and_then(|onto| self.merge(objects, path, [from, onto, to]));
                merged.or_else(|| onto.clone())
            }
            _ => onto.clone(),
        }
    }

    /// Merges in memory, since libgit2's merges of trees write to the repository.
    fn merge(&self, objects: &Objects, path: &str, versions: [&String; 3]) -> Option<String> {
        let [ancestor, ours, theirs] = versions.map(|version| Version::parse(version, self.settings.format));
        let (ancestor, ours, theirs) = (ancestor?, ours?, theirs?);
        let text = |version| self.content_of(objects, path.as_bytes(), version).filter(|it| !it.contains(&0));
        let texts = [text(ancestor)?, text(ours)?, text(theirs)?];
        let inputs = texts.each_ref().map(|text| {
            let mut input = MergeFileInput::new();
            input.content(text);
            input
        });
        let mut options = MergeFileOptions::new();
        options.favor(FileFavor::Ours);
        let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options)).ok()?;
        let id = hash(merged.content(), self.settings.format).ok()?;
        objects.write(id, merged.content()).ok()?;
        let mode = if ours.mode == ancestor.mode { theirs.mode } else { ours.mode };
        Some(Version { id, mode }.to_string())
    }
}
