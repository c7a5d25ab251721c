//! The `rulehook` binary.

#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    rulehook::cli::main()
}

/// With glibc, Rust's own start-up parses `/proc/self/maps`, only to word a stack overflow better.
/// That is a tenth of a hook call, so this does the rest of its job without it.
#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
#[expect(unsafe_code, reason = "the C entry point, and calls that std has no wrapper for")]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    use std::ffi::{c_char, c_int};

    const PANICKED: u8 = 101;
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // Without HOME the user is looked up, and a static binary crashes in the plug-ins for that.
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        // SAFETY: both are C strings, and there is no other thread yet.
        unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr()) };
    }
    // SAFETY: ignoring a signal installs no handler. A closed pipe is then an error like any other.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let ended = std::panic::catch_unwind(rulehook::cli::main).ok();
    let code = (0..=u8::MAX).find(|code| ended == Some((*code).into()));
    std::process::exit(code.unwrap_or(PANICKED).into())
}
