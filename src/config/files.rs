//! Reads rules files, whose paths and links a stranger may have chosen.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use bstr::ByteSlice;

use crate::rules::raw::{self, field_names};
use crate::rules::{DIRECTORY, Location, Scope};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The text of the rules file at `path`. A missing file reads as empty.
pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read(path)?.unwrap_or_default()).map_err(io::Error::other)
}

/// Appends `text` to the file, which keeps the file's existing bytes, links and permissions.
pub fn append(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

/// The bytes of a rules file, or `None` if it is missing.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        // A dangling link is an error. Treating it as a missing file would turn the rules off.
        Ok(link) if link.is_symlink() => fs::metadata(path)?,
        other => other?,
    };
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is not a plain file of at most {limit} MB")));
    }
    let mut content = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
    Ok(Some(content))
}

/// As [`read`], for compiling the layer at `location`.
///
/// Refuses a file outside `.rulehook` that does not look like rules. Otherwise a project could link to a secret file,
/// and have its lines quoted to the agent as mistakes.
pub fn read_for(location: &Location, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(content) = read(path)? else { return Ok(None) };
    if location.scope == Scope::Project && !has_rules(&content) {
        let real = path.canonicalize()?;
        let is_own = |file: &Path| {
            let project = file.ancestors().nth(2).and_then(|project| project.canonicalize().ok());
            project.is_some_and(|project| real.starts_with(project.join(DIRECTORY)))
        };
        let is_blank = real.extension().is_some_and(|extension| extension == "toml")
            && content.lines().all(|line| matches!(line.trim().first(), None | Some(b'#')));
        if !is_blank && !location.files.iter().any(|file| is_own(file)) {
            return Err(io::Error::other(format!(
                "it leads out of {DIRECTORY}, to a file that holds no rules"
            )));
        }
    }
    Ok(Some(content))
}

/// Whether some line sets a top-level key of a rules file.
fn has_rules(content: &[u8]) -> bool {
    let keys = [field_names::<raw::Settings>(), &["rule", "override"]].concat();
    content.to_str_lossy().lines().any(|line| {
        let key = line.trim_start_matches(['\u{feff}', '[']).split_once(['=', '.', ']']);
        key.is_some_and(|(key, _)| keys.contains(&key.trim()))
    })
}
