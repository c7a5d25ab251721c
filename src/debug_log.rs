//! The debug log. With `RULEHOOK_LOG=FILE`, `debug_log!` appends lines to that file.
//!
//! Hosts read both outputs of a hook, so a file is the only place for errors that have no better one.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fmt, process};

use crate::mask::mask;
use crate::store::files::open_to_append;
use crate::text::{printable, shorten};

const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// The open log, if one is asked for and can be written.
pub static FILE: LazyLock<Option<File>> =
    LazyLock::new(|| open_to_append(Path::new(&env::var_os("RULEHOOK_LOG")?)).ok());

/// Logs a line, formatted as by `format!`. The arguments are evaluated only if the log is on.
/// It is in scope in every module.
macro_rules! debug_log {
    ($($argument:tt)+) => {
        if let Some(file) = &*$crate::debug_log::FILE {
            $crate::debug_log::write(file, module_path!(), format_args!($($argument)+));
        }
    };
}

#[cold]
pub fn write(mut file: &File, module: &str, message: fmt::Arguments) {
    // Masking comes first, since shortening could cut off the name that marks a secret.
    let message = message.to_string();
    let masked = mask(&message);
    let line = format!(
        "{:.6} [{}] {}: {}\n",
        jiff::Timestamp::now(),
        process::id(),
        module.trim_start_matches("rulehook::"),
        printable(&shorten(&masked, MAX_MESSAGE_BYTES).replace('\n', "\\n")),
    );
    // A single write keeps the lines of parallel hooks from mixing. If it fails, there is nowhere to report that.
    let _ = file.write_all(line.as_bytes());
}
