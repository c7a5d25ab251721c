//! Reads a settings file as strictly as its host does.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::document::Document;
use super::layout::Layout;
use crate::text::printable;

/// An error in updating a settings file. The file is left unchanged.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{} is left as it was: {cause}", printable(&path.to_string_lossy()))]
pub struct Error {
    path: PathBuf,
    pub cause: String,
    #[help]
    help: Option<&'static str>,
}

impl Error {
    pub fn malformed(path: &Path, cause: String) -> Self {
        let help = Some("The agent can't load it either. Correct it, then run this command again.");
        Self { path: path.to_owned(), cause: printable(&cause).into_owned(), help }
    }

    pub fn io(path: &Path, error: &io::Error) -> Self {
        Self { path: path.to_owned(), cause: error.to_string(), help: None }
    }
}

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io(path, &error)),
        Err(_) if path.is_symlink() => Err(Error::io(path, &io::Error::other("it links to a missing file"))),
        Err(_) => Ok(None),
    }
}

/// Fails if the file exists and its host could not load it.
pub fn check_syntax(layout: &Layout, path: &Path) -> Result<(), Error> {
    let text = read(path)?.filter(|_| layout.script.is_none()).unwrap_or_default();
    let parsed = Document::parse(&text, layout.comments).err();
    let cause = parsed.or_else(|| load_error(layout, &text).map(str::to_owned));
    cause.map_or(Ok(()), |cause| Err(Error::malformed(path, cause)))
}

/// What keeps a host from loading a file that parses.
pub fn load_error(layout: &Layout, text: &str) -> Option<&'static str> {
    let refused = !layout.byte_order_mark && text.starts_with('\u{feff}');
    refused.then_some("it starts with a byte order mark; save it as UTF-8 without one")
}
