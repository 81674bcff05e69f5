//! The checks, quickest first.

use std::fs;

use anyhow::{Result, ensure};

use crate::install;
use crate::shell::{Run, cargo, command, root};
use crate::tools::{self, WASM};

type Suite = fn() -> Result<()>;

pub const SUITES: [(&str, Suite); 7] = [
    ("format", format),
    ("scripts", scripts),
    ("lint", lint),
    ("engine", engine_alone),
    ("docs", docs),
    ("rust", rust),
    ("install", install::from_git),
];

fn format() -> Result<()> {
    tools::component("fmt", "rustfmt")?;
    cargo("fmt --all --check").run()
}

fn scripts() -> Result<()> {
    let mut scripts = tools::project_files()?;
    scripts.retain(|file| fs::read(root().join(file)).is_ok_and(|text| text.starts_with(b"#!/bin/sh")));
    command(tools::shellcheck()?, "").args(scripts).run()
}

fn lint() -> Result<()> {
    tools::component("clippy", "clippy")?;
    cargo("clippy --locked --workspace --all-targets --all-features -- --deny warnings").run()?;
    cargo("clippy --locked --package teto --no-default-features -- --deny warnings").run()
}

/// Without its default features the core must be fit for a browser or a phone.
fn engine_alone() -> Result<()> {
    let tree =
        cargo("tree --locked --package teto --no-default-features --edges normal --prefix none").text()?;
    let does_io = ["getrandom", "hyper", "mio", "reqwest", "rustix", "socket2", "tokio"];
    let found = tree.split_whitespace().find(|word| does_io.contains(word));
    ensure!(found.is_none(), "the engine depends on {}", found.unwrap_or_default());
    tools::wasm_cargo(&format!("build --locked --package teto --no-default-features --target {WASM}"))?.run()
}

fn docs() -> Result<()> {
    cargo("doc --locked --package teto --all-features --no-deps").env("RUSTDOCFLAGS", "--deny warnings").run()
}

fn rust() -> Result<()> {
    cargo("test --locked --workspace --all-features --no-fail-fast").run()
}
