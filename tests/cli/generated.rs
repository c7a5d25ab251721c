//! Files in the repository that are written by the code.

use std::fs;
use std::path::Path;

/// Fails if the file at `path`, from the repository's root, is not `expected`.
#[track_caller]
pub fn assert_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("RULEHOOK_UPDATE").is_some() {
        fs::write(&file, expected).unwrap();
    }
    let actual = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
    assert!(actual == expected, "{path} is out of date: run `RULEHOOK_UPDATE=1 cargo test`");
}
