//! Files in the repository that the tests write: snapshots, the schema and parts of the manual.

use std::fs;
use std::path::{Path, PathBuf};

/// The absolute path of `path`, which starts at the repository's root.
pub fn repository_path(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Fails if the file at `path` does not hold `expected`. With `RULEHOOK_UPDATE` set, writes it instead.
#[track_caller]
pub fn assert_current(path: &str, expected: &str) {
    let file = repository_path(path);
    if std::env::var_os("RULEHOOK_UPDATE").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, expected).unwrap();
    }
    let stored = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
    if stored == expected {
        return;
    }
    let same = stored.lines().zip(expected.lines()).take_while(|(old, new)| old == new).count();
    let [old, new] = [&*stored, expected].map(|text| text.lines().nth(same).unwrap_or("(end of file)"));
    panic!(
        "{path}:{} is out of date:\n- {old}\n+ {new}\nRun this test with `RULEHOOK_UPDATE=1`, and read `git diff`.",
        same + 1
    );
}
