//! Rust's own tools, and the pinned compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{conda, installers_turn, or_unavailable, path_with};
use crate::shell::{Run, cargo, command, root};

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// Makes sure that `cargo SUBCOMMAND` works.
pub fn component(subcommand: &str, component: &str) -> Result<()> {
    let works = || cargo(&format!("{subcommand} --version")).works();
    let ready = works() || command("rustup", &format!("component add {component}")).works() && works();
    or_unavailable(ready.then_some(()), &format!("install {component}: `rustup component add {component}`"))
}

/// A cargo command of exactly our oldest Rust, with the standard library's source, and its target folder.
///
/// It takes unstable switches, which is safe only because the compiler is pinned.
pub fn pinned_cargo(words: &str) -> Result<(Command, PathBuf)> {
    let install =
        format!("toolchain install {OLDEST_RUST} --profile minimal --component rust-src --no-self-update");
    let from_conda = |fetch| {
        conda(
            &format!("rust-src-{OLDEST_RUST}"),
            &format!("rust={OLDEST_RUST} rust-src={OLDEST_RUST}"),
            fetch,
        )
    };
    let installed = || {
        let mut which = command("rustup", &format!("which --toolchain {OLDEST_RUST} cargo"));
        let cargo = which.works().then(|| which.text().ok())??;
        Some(Path::new(cargo.trim()).parent()?.to_owned())
            .filter(|bin| bin.join("../lib/rustlib/src").exists())
    };
    let from_rustup = || {
        let _turn = installers_turn();
        command("rustup", &install).works().then(installed)?
    };
    let bin = from_conda(false).or_else(installed).or_else(from_rustup).or_else(|| from_conda(true));
    let bin = or_unavailable(bin, &format!("run `rustup {install}`, or install micromamba"))?;

    // Another compiler would spoil the usual folder's cache.
    let (mut cargo, built) = (command(bin.join("cargo"), words), root().join("target/oldest"));
    cargo.env("PATH", path_with(&bin)?).env("CARGO_TARGET_DIR", &built);
    cargo.env("RUSTC_BOOTSTRAP", "1").env_remove("RUSTFLAGS");
    Ok((cargo, built))
}

/// This machine, as a Rust target.
pub fn host_target() -> Result<String> {
    Ok(command("rustc", "--print host-tuple").text()?.trim().to_owned())
}
