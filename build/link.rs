//! Links the binary so that it starts quickly, since the agent waits for the binary on every call.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::Result;

/// The shared libraries that rustc asks for, and the archives that stand in for each.
const ARCHIVES: [(&str, &[&str]); 3] = [
    ("libc.so", &["libc.a", "libgcc.a", "libgcc_eh.a"]),
    ("libgcc_s.so", &["libgcc_eh.a"]),
    ("libm.so", &["libm.a"]),
];

pub fn configure() -> Result<()> {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static") {
        return Ok(());
    }
    // Relocating a position-independent binary would make each guard call about a quarter slower.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // A linker other than the default may not support the linker scripts that `link_statically` writes.
    let is_default_linker = env::var("HOST")? == env::var("TARGET")?
        && env::var_os("RUSTC_LINKER").is_none()
        && !env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if is_default_linker
        && ARCHIVES.iter().flat_map(|(_, archives)| *archives).all(|archive| is_installed(archive))
    {
        link_statically()?;
    }
    Ok(())
}

/// Loading shared libraries doubles the time of a call. A crate can't turn on `crt-static` for `cargo install`, so this
/// writes linker scripts that are named like the shared libraries but link the static archives.
fn link_statically() -> Result<()> {
    let directory = PathBuf::from(env::var("OUT_DIR")?).join("static");
    fs::create_dir_all(&directory)?;
    for (shared, archives) in ARCHIVES {
        fs::write(directory.join(shared), format!("GROUP(-l:{})\n", archives.join(" -l:")))?;
    }
    println!("cargo::rustc-link-arg-bins=-L{}", directory.display());
    println!("cargo::rustc-link-arg-bins=-static");
    Ok(())
}

fn is_installed(archive: &str) -> bool {
    let located = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
    located.is_ok_and(|located| Path::new(String::from_utf8_lossy(&located.stdout).trim()).is_absolute())
}
