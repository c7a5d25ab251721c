//! The many ways in which Windows and its shells let a call spell one file.

use super::{has_drive, standard};

/// `path` as Windows reads it in `directory`: absolute, or relative to that directory.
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
        // `c:name` starts at that drive's current directory, which is known only for our own.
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

/// Windows drops the dots and spaces that end a name, and `name:stream` is a part of the file `name`.
fn file_of(name: &str) -> &str {
    let file = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
    if file.is_empty() { name } else { file }
}
