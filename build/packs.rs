//! Lists the packs in `rules/`, and names this build for the cache of compiled rules.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::Result;

/// Everything that decides what a rules file compiles to.
const INPUTS: [&str; 5] = ["rules", "src/event", "src/host", "src/pattern", "src/rules"];

pub fn embed() -> Result<()> {
    let mut list = String::from("&[");
    for path in entries(Path::new("rules"))?
        .iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
    {
        let name = path.file_stem().unwrap_or_default();
        list += &format!("({name:?}, include_str!({:?})),", std::path::absolute(path)?);
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("packs.rs"), list + "]")?;

    let mut hasher = DefaultHasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        hash_tree(Path::new(input), &mut hasher)?;
    }
    println!("cargo::rustc-env=RULEHOOK_BUILD={}+{:x}", env::var("CARGO_PKG_VERSION")?, hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        return entries(path)?.iter().try_for_each(|entry| hash_tree(entry, hasher));
    }
    fs::read(path).map(|content| content.hash(hasher))
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
