//! Whether a directory may choose the programs that rulehook starts for its own purposes.
//!
//! A repository can name programs in many places: a git filter, a toolchain file, a virtual
//! environment. Merely looking at a stranger's repository must start none of them. The answer is
//! the same throughout a process, which serves one event or one command.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

type Consent = Box<dyn Fn(&Path) -> bool + Send>;

static GIVEN: Mutex<Vec<Consent>> = Mutex::new(Vec::new());

/// Gives consent for the directories that `covers` accepts.
pub fn give(covers: impl Fn(&Path) -> bool + Send + 'static) {
    GIVEN.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(covers));
}

/// Gives consent for every directory. The user has asked for tests to run, and tests can start anything anyway.
pub fn give_for_test_run() {
    give(|_| true);
}

pub fn covers(directory: &Path) -> bool {
    // Unit tests skip the start-up code that gives consent, and use only repositories that they create.
    cfg!(test) || GIVEN.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|covers| covers(directory))
}
