//! Compiles `rules/programs/*.toml`, so that a call decodes only the programs that it meets.
//!
//! The result is a sorted index of offsets into one string of names and one run of postcard blobs.
//! It holds no pointers, which the loader would have to relocate on every start.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use program::{Program, Style};

#[path = "src/shell/program.rs"]
mod program;

#[path = "build/build_id.rs"]
mod build_id;
#[path = "build/link.rs"]
mod link;
#[path = "build/packs.rs"]
mod packs;

const TABLES: &str = "rules/programs";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    program: BTreeMap<String, Program>,
}

fn main() {
    for input in build_id::INPUTS {
        println!("cargo::rerun-if-changed={input}");
    }
    // `program.rs` derives its JSON Schema in the crate, but not here.
    println!("cargo::rustc-cfg=json_schema");
    if let Err(error) = build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn build() -> Result<()> {
    write_index(&read_tables()?)?;
    packs::write_list()?;
    let sources = build_id::hash_sources(Path::new("."))?;
    println!("cargo::rustc-env=RULEHOOK_BUILD={}+{sources:x}", env::var("CARGO_PKG_VERSION")?);
    link::configure()
}

/// The TOML files directly in `directory`, in order of name.
fn toml_files(directory: &str) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    Ok(paths)
}

fn read_tables() -> Result<BTreeMap<String, Program>> {
    let mut programs = BTreeMap::new();
    for path in toml_files(TABLES)? {
        let text = fs::read_to_string(&path)?;
        let file: File = toml::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))?;
        for (name, program) in file.program {
            if programs.insert(name.clone(), program).is_some() {
                return Err(format!("{}: `{name}` is described in another file too", path.display()).into());
            }
        }
    }
    // A subcommand is found through its parents, which need no table of their own.
    for name in programs.keys().cloned().collect::<Vec<_>>() {
        for (end, _) in name.match_indices(' ') {
            programs.entry(name[..end].to_owned()).or_default();
        }
    }
    Ok(programs)
}

fn write_index(programs: &BTreeMap<String, Program>) -> Result<()> {
    let mut blobs = Vec::new();
    let mut offsets = BTreeMap::new();
    for (name, program) in programs {
        let parent = &name[..name.rfind(' ').map_or(0, |space| space + 1)];
        let others = program.also.iter().map(|other| format!("{parent}{other}"));
        for spelling in others.chain([name.clone()]) {
            // Windows has an `rm` and a `type` of its own, so its names are kept apart.
            let key = match program.style {
                Style::Windows => format!("/{}", spelling.to_lowercase()),
                _ => spelling,
            };
            if offsets.insert(key.clone(), blobs.len()).is_some() {
                return Err(format!("{TABLES}: two programs are called `{key}`").into());
            }
        }
        blobs.extend(postcard::to_stdvec(&(name, program))?);
    }

    let mut keys = String::new();
    let mut index = Vec::new();
    for (key, blob) in offsets {
        index.push([keys.len(), keys.len() + key.len(), blob]);
        keys.push_str(&key);
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("programs.index"), format!("{index:?}"))?;
    fs::write(out.join("programs.keys"), keys)?;
    Ok(fs::write(out.join("programs.blobs"), blobs)?)
}
