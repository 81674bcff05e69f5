//! Running other programs, and copying files.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A command that runs in the project's root. `words` is split at spaces.
pub fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(root()).stdin(Stdio::null());
    // `cargo run` sets these for xtask itself. Build scripts that watch them would run again and again.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    // It adds its build folder to these too, where JNA would find a stale debug build of our library.
    for name in ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"] {
        let Some(path) = std::env::var_os(name) else { continue };
        let others = std::env::split_paths(&path).filter(|folder| !folder.starts_with(root()));
        command.env(name, std::env::join_paths(others).unwrap_or(path));
    }
    command
}

pub fn cargo(words: &str) -> Command {
    command("cargo", words)
}

pub trait Run {
    /// Shows the output.
    fn run(&mut self) -> Result<()>;
    /// Returns standard output.
    fn text(&mut self) -> Result<String>;
    /// Shows nothing.
    fn works(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).text().map(drop)
    }

    fn text(&mut self) -> Result<String> {
        let words: Vec<_> =
            [self.get_program()].into_iter().chain(self.get_args()).map(OsStr::to_string_lossy).collect();
        let line = words.join(" ");
        let output =
            self.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed");
        Ok(String::from_utf8(output.stdout)?)
    }

    fn works(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

/// Copies a folder's files, but not those that are the same already, so that other build tools see no change.
pub fn copy_changes(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_changes(&source, &copy)?;
        } else if fs::read(&copy).ok() != Some(fs::read(&source)?) {
            // A library that some process has loaded must not change under it.
            let _older = fs::remove_file(&copy);
            fs::copy(source, copy)?;
        }
    }
    Ok(())
}
