//! Resolves symlinks in paths that need not exist.
//!
//! `canonicalize` does not suit: a call often names a file that it is about to create, perhaps through a dangling link.
//! Also, the paths of one call share most of their directories, so each lookup is cached.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;

use crate::paths;

/// As many links as the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// No system takes a longer path.
const MAX_PATH_BYTES: usize = 32 << 10;

/// If a path gives one of these errors, nothing below that path can be looked at either.
const UNREACHABLE: [ErrorKind; 4] =
    [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidFilename, ErrorKind::PermissionDenied];

/// The links in these directories have different targets for different processes.
const PER_PROCESS: [&str; 2] = ["/dev", "/proc"];

#[derive(Debug, Default)]
pub struct Links {
    cache: RefCell<BTreeMap<String, Component>>,
}

#[derive(Debug, Clone)]
enum Component {
    Plain,
    Link(String),
    Absent,
}

impl Links {
    pub fn resolve(&self, path: &str) -> String {
        let is_native = paths::is_absolute(path) && paths::has_drive(path) == cfg!(windows);
        if is_native { self.follow(path, &mut { MAX_LINKS }) } else { paths::tidy(path) }
    }

    fn follow(&self, path: &str, links_left: &mut usize) -> String {
        let (root, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let mut real = root.to_owned();
        // How many names at the end of `real` are not on the disk.
        let mut absent = 0_usize;
        for name in rest.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let parent = real.len();
            if name == ".." {
                real.truncate(real.rfind('/').unwrap_or(parent));
                absent = absent.saturating_sub(1);
                continue;
            }
            real.extend(["/", name]);
            match if absent > 0 { Component::Absent } else { self.component(&real) } {
                Component::Absent => absent += 1,
                Component::Link(target) if *links_left > 0 => {
                    *links_left -= 1;
                    real = self.follow(&paths::join(&format!("{}/", &real[..parent]), &target), links_left);
                    real.truncate(real.trim_end_matches('/').len());
                }
                _ => {}
            }
        }
        if real.contains('/') { real } else { real + "/" }
    }

    fn component(&self, path: &str) -> Component {
        if let Some(component) = self.cache.borrow().get(path) {
            return component.clone();
        }
        let component = match fs::read_link(path) {
            _ if PER_PROCESS.contains(&path) => Component::Absent,
            Ok(target) => Component::Link(paths::from_native(&target)),
            Err(error) if UNREACHABLE.contains(&error.kind()) || path.len() > MAX_PATH_BYTES => {
                Component::Absent
            }
            Err(_) => Component::Plain,
        };
        self.cache.borrow_mut().insert(path.to_owned(), component.clone());
        component
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_even_when_they_dangle_or_loop() {
        let directory = tempfile::tempdir().unwrap();
        let root = paths::from_native(&directory.path().canonicalize().unwrap());
        fs::create_dir_all(format!("{root}/a/b")).unwrap();
        for (link, target) in [("deep", "a/b"), ("dangling", "a/new"), ("loop", "loop"), ("top", "/")] {
            symlink(target, format!("{root}/{link}")).unwrap();
        }
        let resolve = |path: &str| Links::default().resolve(&format!("{root}/{path}"));
        assert_eq!(resolve("deep/../c"), format!("{root}/a/c"));
        assert_eq!(resolve("absent/../deep/file"), format!("{root}/a/b/file"));
        assert_eq!(resolve("dangling"), format!("{root}/a/new"));
        assert_eq!(resolve("loop/x"), format!("{root}/loop/x"));
        assert_eq!(resolve("top"), "/");

        fs::write(format!("{root}/file"), "").unwrap();
        let (links, long) = (Links::default(), format!("{root}/file{}", "/x".repeat(1000)));
        assert_eq!(links.resolve(&long), long);
        assert!(links.cache.borrow().len() < 100);
    }
}
