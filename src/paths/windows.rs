//! Normalises the many ways in which Windows and its shells can spell the path of one file.

use super::{has_drive, standard};

/// Normalises `path` as Windows would read it in `directory`. The result is absolute, or relative to `directory`.
pub(super) fn respell(directory: &str, path: &str) -> String {
    let path = with_drive(directory, path).replace('\\', "/");
    let (drive, names) = path.split_at(if has_drive(&path) { 2 } else { 0 });
    let names: Vec<&str> = names.split('/').map(file_of).collect();
    format!("{drive}{}", names.join("/"))
}

fn with_drive(directory: &str, path: &str) -> String {
    // Git Bash spells `c:/Users` as `/c/Users`, and Cygwin as `/cygdrive/c/Users`.
    let mounted = path.strip_prefix("/cygdrive").unwrap_or(path);
    if let [b'/', letter] | [b'/', letter, b'/' | b'\\', ..] = *mounted.as_bytes()
        && letter.is_ascii_alphabetic()
    {
        return standard(&format!("{}:/{}", char::from(letter), mounted.get(3..).unwrap_or_default()));
    }
    let own_drive = if has_drive(directory) { &directory[..2] } else { "" };
    match *path.as_bytes() {
        [b'\\', ..] => format!("{own_drive}{path}"),
        // `c:name` starts at the current directory of drive `c:`, which is known only for the drive of `directory`.
        [letter, b':', ..] if letter.is_ascii_alphabetic() && !has_drive(path) => {
            let (drive, rest) = path.split_at(2);
            if drive.eq_ignore_ascii_case(own_drive) {
                rest.to_owned()
            } else {
                standard(&format!("{drive}/{rest}"))
            }
        }
        _ => path.to_owned(),
    }
}

/// The file that `name` refers to. Windows drops trailing dots and spaces, and `file:stream` is a part of `file`.
fn file_of(name: &str) -> &str {
    let file = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
    if file.is_empty() { name } else { file }
}
