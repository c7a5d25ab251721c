//! The shell text that entries run.
//!
//! A committed entry is also run by teammates who have no rulehook. Where that would make a host refuse
//! calls, the entry first looks for the binary.

use serde_json::Value;

/// The command in an ordinary hook entry. It has no quotes or variables, since hosts differ in how they handle those.
pub const COMMAND: &str = "rulehook hook";

/// An entry sets this variable if it should answer only when no plain entry gets the same event.
pub const FALLBACK_VARIABLE: &str = "RULEHOOK_FALLBACK";

/// What a teammate without the binary is told. It has no character that a shell or JSON would need escaped.
pub const HINT: &str = "rulehook is not on PATH, so the hook entries of this project do nothing. \
                        Install it from the package that your team uses, or build it from source with cargo.";

/// The start of [`HINT`], by which its entry is known.
const HINT_MARK: &str = "rulehook is not on PATH, so";

const POSIX_TEST: &str = "command -v rulehook >/dev/null";
const POWERSHELL_TEST: &str = "Get-Command rulehook -ErrorAction Ignore";

/// One script, written for both a POSIX shell and PowerShell.
pub struct EntryScript {
    pub posix: String,
    pub powershell: String,
}

impl EntryScript {
    /// Runs the hook if it is installed.
    pub fn if_installed() -> Self {
        Self {
            posix: format!("{POSIX_TEST} || exit 0; exec {COMMAND}"),
            powershell: format!("if ({POWERSHELL_TEST}) {{ {COMMAND}; exit $LASTEXITCODE }}; exit 0"),
        }
    }

    /// Like [`Self::if_installed`], but the hook stays silent if a plain entry gets the same event.
    pub fn fallback() -> Self {
        let Self { posix, powershell } = Self::if_installed();
        Self {
            posix: format!("export {FALLBACK_VARIABLE}=1; {posix}"),
            powershell: format!("Set-Item Env:{FALLBACK_VARIABLE} 1; {powershell}"),
        }
    }

    /// Prints an object of these keys and texts, unless rulehook is installed.
    pub fn hint(fields: &[(&str, &str)]) -> Self {
        let json = Value::from_iter(fields.iter().copied());
        let table: Vec<String> = fields.iter().map(|(key, text)| format!("{key}='{text}'")).collect();
        let table = table.join("; ");
        Self {
            posix: format!("{POSIX_TEST} || echo '{json}'"),
            powershell: format!(
                "if (!({POWERSHELL_TEST})) {{ ConvertTo-Json -Compress @{{{table}}} }}; exit 0"
            ),
        }
    }

    /// One line for a host that gives the same text to either shell.
    ///
    /// The line starts with `set`, which is harmless in both shells. A POSIX shell reads `\"` as an escaped quote, so
    /// it sees the PowerShell part as a string. PowerShell reads it as the end of the string, and `#` then comments out
    /// the POSIX part.
    pub fn for_either_shell(&self) -> String {
        format!(r#"set _ "\"; {} #"; {}"#, self.powershell, self.posix)
    }
}

/// Whether `command` is one of ours that looks for the binary before it runs it.
pub fn is_conditional(command: &str) -> bool {
    command.contains(POSIX_TEST)
        && (command == EntryScript::if_installed().posix
            || command == EntryScript::fallback().for_either_shell())
}

pub fn is_hint(command: &str) -> bool {
    command.contains(POSIX_TEST) && command.contains(HINT_MARK)
}
