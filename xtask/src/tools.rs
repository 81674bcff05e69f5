//! Finds the tools that the suites need, and fetches those that are missing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::Result;

use crate::shell::{Run, cargo, command, root};

pub const WASM: &str = "wasm32-unknown-unknown";
const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// A tool that could not be set up, with the way to get it. Its suite is skipped, except in CI.
#[derive(Debug)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

fn or_unavailable<T>(found: Option<T>, fix: &str) -> Result<T> {
    found.ok_or_else(|| Unavailable(fix.to_owned()).into())
}

/// Outside the checkout, so that clones share it. It may be deleted at any time.
fn cache() -> PathBuf {
    let home = || env::home_dir().map_or_else(|| root().join("target"), |home| home.join(".cache"));
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("teto")
}

/// The `bin` folder of a conda-forge environment with these packages. `fetch` allows making it.
fn conda(name: &str, packages: &str, fetch: bool) -> Option<PathBuf> {
    let prefix = cache().join(name);
    let complete = prefix.join(".complete");
    if fetch && !complete.exists() && command("micromamba", "--version").works() {
        println!("fetching {packages} into {}", prefix.display());
        let _half_made = fs::remove_dir_all(&prefix);
        let create =
            format!("create --yes --quiet --override-channels --channel conda-forge {packages} --prefix");
        command("micromamba", &create).arg(&prefix).run().ok()?;
        fs::write(&complete, "").ok()?;
    }
    complete.exists().then(|| prefix.join("bin"))
}

/// Makes sure that `cargo SUBCOMMAND` works.
pub fn component(subcommand: &str, component: &str) -> Result<()> {
    let works = || cargo(&format!("{subcommand} --version")).works();
    let ready = works() || command("rustup", &format!("component add {component}")).works() && works();
    or_unavailable(ready.then_some(()), &format!("install {component}: `rustup component add {component}`"))
}

/// A cargo command that can build for the browser.
pub fn wasm_cargo(words: &str) -> Result<Command> {
    let libraries = command("rustc", &format!("--print target-libdir --target {WASM}")).text()?;
    let installed = || Path::new(libraries.trim()).exists();
    let packages = format!("rust={OLDEST_RUST} rust-std-{WASM}={OLDEST_RUST}");
    let from_conda = |fetch| conda(&format!("rust-{OLDEST_RUST}"), &packages, fetch);
    if installed()
        || from_conda(false).is_none()
            && command("rustup", &format!("target add {WASM}")).works()
            && installed()
    {
        return Ok(cargo(words));
    }
    let bin =
        or_unavailable(from_conda(true), &format!("run `rustup target add {WASM}`, or install micromamba"))?;
    let mut cargo = command(bin.join("cargo"), words);
    let path = env::var_os("PATH").unwrap_or_default();
    cargo.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
    // Another compiler would spoil the usual folder's cache.
    cargo.env("CARGO_TARGET_DIR", root().join("target/conda"));
    Ok(cargo)
}

pub fn shellcheck() -> Result<PathBuf> {
    let on_path = command("shellcheck", "--version").works().then(|| PathBuf::from("shellcheck"));
    let found = on_path.or_else(|| Some(conda("shellcheck", "shellcheck", true)?.join("shellcheck")));
    or_unavailable(found, "install shellcheck, or micromamba so that it can be fetched")
}

/// The project's files, with the changes that are not committed yet.
pub fn project_files() -> Result<Vec<PathBuf>> {
    let listed = command("git", "ls-files -z --cached --others --exclude-standard").text().ok();
    let listed = or_unavailable(listed, "install git, and run this in a clone")?;
    Ok(listed.split('\0').map(PathBuf::from).filter(|file| root().join(file).is_file()).collect())
}
