//! rulehook's entries in the hosts' settings files.

pub(super) mod entries;
pub(super) mod layout;
pub(super) mod read;
