//! Finds the tools that the suites need, and fetches those that are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::Result;

use crate::shell::{Run, cargo, command, root};

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");
const FROM_CONDA_FORGE: &str = "--yes --quiet --override-channels --channel conda-forge";

/// A tool that could not be set up, with the way to get it. Its suite is skipped, except in CI.
#[derive(Debug)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

pub fn or_unavailable<T>(found: Option<T>, fix: &str) -> Result<T> {
    found.ok_or_else(|| Unavailable(fix.to_owned()).into())
}

/// Outside the checkout, so that clones share it. It may be deleted at any time.
pub fn cache() -> PathBuf {
    let home = || env::home_dir().map_or_else(|| root().join("target"), |home| home.join(".cache"));
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("teto")
}

/// The `bin` folder of a conda-forge environment with these packages. `fetch` allows making it.
pub fn conda(name: &str, packages: &str, fetch: bool) -> Option<PathBuf> {
    let prefix = cache().join(name);
    let complete = prefix.join(".complete");
    let _turn = (fetch && !complete.exists()).then(installers_turn);
    if fetch && !complete.exists() && command("micromamba", "--version").works() {
        println!("fetching {packages} into {}", prefix.display());
        let _half_made = fs::remove_dir_all(&prefix);
        let create = format!("create {FROM_CONDA_FORGE} {packages} --prefix");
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

/// `PATH`, with `folder` in front.
pub fn path_with(folder: &Path) -> Result<OsString> {
    let path = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([folder.to_owned()].into_iter().chain(env::split_paths(&path)))?)
}

pub fn shellcheck() -> Result<PathBuf> {
    let on_path = command("shellcheck", "--version").works().then(|| PathBuf::from("shellcheck"));
    let found = on_path.or_else(|| Some(conda("shellcheck", "shellcheck", true)?.join("shellcheck")));
    or_unavailable(found, "install shellcheck, or micromamba so that it can be fetched")
}

pub fn valgrind() -> Result<()> {
    let found = command("valgrind", "--version").works() || apt_install("valgrind");
    or_unavailable(found.then_some(()), "install valgrind")
}

/// The project's files, with the changes that are not committed yet.
pub fn project_files() -> Result<Vec<PathBuf>> {
    let listed = command("git", "ls-files -z --cached --others --exclude-standard").text().ok();
    let listed = or_unavailable(listed, "install git, and run this in a clone")?;
    Ok(listed.split('\0').map(PathBuf::from).filter(|file| root().join(file).is_file()).collect())
}

/// Installs Debian packages, which takes root. Returns whether it worked.
pub fn apt_install(packages: &str) -> bool {
    let apt = |words: &str| command("apt-get", words).env("DEBIAN_FRONTEND", "noninteractive").works();
    let _turn = installers_turn();
    println!("installing {packages}");
    apt("update") && apt(&format!("install --yes --no-install-recommends {packages}"))
}

/// The files of a Debian package, in the cache. Installing a server's package would start the server.
#[cfg(target_os = "linux")]
pub fn unpack_debian(package: &str) -> Option<PathBuf> {
    let (folder, _turn) = (cache().join(package), installers_turn());
    if !folder.exists() {
        println!("fetching {package} into {}", folder.display());
        let work = tempfile::tempdir_in(cache()).ok()?;
        let download = || command("apt-get", &format!("download {package}")).current_dir(&work).works();
        (download() || command("apt-get", "update").works() && download()).then_some(())?;
        let archive = fs::read_dir(&work).ok()?.next()?.ok()?.path();
        command("dpkg-deb", "--extract").arg(archive).arg("files").current_dir(&work).run().ok()?;
        fs::rename(work.path().join("files"), &folder).ok()?;
    }
    Some(folder)
}

/// Gives the folder that it has put a program in.
#[cfg(target_os = "linux")]
type Fetch<'a> = &'a dyn Fn() -> Option<PathBuf>;

/// A `PATH` with all these programs on it, having fetched those that were not.
#[cfg(target_os = "linux")]
pub fn path_to(programs: &[(&str, Fetch<'_>)]) -> Result<OsString> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.push("/usr/sbin".into());
    for (program, fetch) in programs {
        if !folders.iter().any(|folder| folder.join(program).is_file()) {
            let fetched = fetch().filter(|folder| folder.join(program).is_file());
            let fix = format!("install {program}, or apt and micromamba so that it can be fetched");
            folders.push(or_unavailable(fetched, &fix)?);
        }
    }
    Ok(env::join_paths(folders)?)
}

#[cfg(target_os = "linux")]
pub fn promtool() -> Option<PathBuf> {
    Some(unpack_debian("prometheus")?.join("usr/bin"))
}

/// Suites run side by side, and installers cannot. The turn ends when the file is dropped.
fn installers_turn() -> Option<fs::File> {
    fs::create_dir_all(cache()).ok()?;
    fs::File::create(cache().join("installing")).ok().filter(|file| file.lock().is_ok())
}
