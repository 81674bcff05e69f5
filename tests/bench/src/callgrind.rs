//! Counts instructions, which do not depend on what else the machine is doing.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Of this program with these arguments, in all its threads.
pub fn instructions(arguments: &[&str]) -> Result<f64> {
    let profile = tempfile::NamedTempFile::new()?;
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", &format!("--callgrind-out-file={}", profile.path().display())])
        .arg(env::current_exe()?)
        .args(arguments)
        .env("NO_PROXY", "127.0.0.1")
        .status()
        .context("cannot run valgrind")?;
    ensure!(status.success(), "`{}` failed under callgrind", arguments.join(" "));
    let profile = fs::read_to_string(profile)?;
    let total = profile.lines().find_map(|line| line.strip_prefix("summary:"));
    Ok(total.context("callgrind gave no total")?.trim().parse()?)
}
