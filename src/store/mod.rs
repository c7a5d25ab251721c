//! Everything that rulehook keeps on disk: where it lives and how it is written.
//!
//! Files here are private to the user, survive a kill at any moment, and are shared by hooks that
//! run at the same time. `docs/reference/state.md` describes them.

pub mod cache_file;
pub mod dirs;
mod display;
pub(crate) mod files;
pub(crate) mod lock;
mod scratch;
mod sweep;

pub use display::display_path;
pub use files::{append_line, copy_atomically, key, write_atomically, write_or_log};
pub use lock::{Lock, Locked, peek};
pub use scratch::ScratchDirectory;
pub use sweep::sweep;
