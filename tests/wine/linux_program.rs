//! Lets a program under Wine run Linux's program of this one's name, such as `git`.
//!
//! Wine can start a Linux program, but can't wait for it or read its output. So a shell script runs it
//! and leaves the results in files.

use std::error::Error;
use std::io::{self, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

const SCRIPT: &str = r#"files=$1; shift; env "$@" <"$files/in" >"$files/out" 2>"$files/err"
echo $? >"$files/code" && mv "$files/code" "$files/done""#;

/// Linux's spelling of the paths in `text`. Wine's drive `Z:` is the root directory.
fn for_linux(text: &str) -> String {
    let drives = [r"\\?\Z:", "Z:", "z:"];
    if !drives.iter().any(|drive| text.contains(drive)) {
        return text.to_owned();
    }
    drives.iter().fold(text.to_owned(), |text, drive| text.replace(drive, "")).replace('\\', "/")
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let files = tempfile::tempdir()?;
    let file = |name| files.path().join(name);
    fs::write(file("in"), io::read_to_string(io::stdin())?)?;

    let mut words = vec![files.path().display().to_string()];
    words.push(format!("--chdir={}", env::current_dir()?.display()));
    for (name, value) in env::vars().filter(|(name, _)| name == "HOME" || name.starts_with("GIT_")) {
        words.push(format!("{name}={value}"));
    }
    words.push(env::current_exe()?.file_stem().unwrap_or_default().display().to_string());
    words.extend(env::args().skip(1));
    let words: Vec<String> = words.iter().map(|word| for_linux(word)).collect();
    fs::write(
        file("run"),
        format!("set -- {}\n{SCRIPT}", shlex::try_join(words.iter().map(String::as_str))?),
    )?;

    let script = for_linux(&file("run").display().to_string());
    let mut shell = Command::new(r"Z:\bin\sh");
    shell.arg(script).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while !file("done").exists() {
        thread::sleep(Duration::from_millis(2));
    }
    io::stdout().write_all(&fs::read(file("out"))?)?;
    io::stderr().write_all(&fs::read(file("err"))?)?;
    Ok(ExitCode::from(fs::read_to_string(file("done"))?.trim().parse::<u8>()?))
}
