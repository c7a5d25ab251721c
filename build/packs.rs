//! Lists the packs in `rules/`, for the binary to embed.

use std::path::PathBuf;
use std::{env, fs};

use super::{Result, toml_files};

pub fn write_list() -> Result<()> {
    let mut list = String::new();
    for path in toml_files("rules")? {
        let name = path.file_stem().unwrap_or_default();
        list += &format!("({name:?}, include_str!({:?})),", std::path::absolute(&path)?);
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("packs.rs"), format!("&[{list}]"))?)
}
