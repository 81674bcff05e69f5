//! Runs the targets in `tests/fuzz` under libFuzzer, one at a time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{Run, cargo, command, root};
use crate::{duration, tools};

const CARGO_FUZZ: &str = "0.13.2";

const HELP: &str = "\
usage: cargo xtask fuzz [TARGET..] [--for DURATION]

Fuzzes each TARGET, or all of them, for DURATION each: 90s, 5m or 2h (default 1m). It needs a C++ compiler.
What it learns is kept in target/fuzz, and the next run goes on from there.
An input that breaks a promise is saved, and the run fails. Once that is fixed, add it to tests/fuzz/seeds.";

pub fn run(arguments: &[String]) -> Result<()> {
    let (known, mut chosen, mut seconds) = (targets()?, Vec::new(), 60);
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--help" | "-h" => {
                println!("{HELP}\n\ntargets: {}", known.join(", "));
                return Ok(());
            }
            "--for" => {
                // To libFuzzer, 0 means for ever.
                let given = words.next().and_then(|text| duration::seconds(text)).filter(|&given| given > 0);
                seconds = given.context("`--for` takes a duration, such as 90s, 5m or 2h")?;
            }
            _ if known.contains(word) => chosen.push(word.clone()),
            _ => bail!("`{word}` is neither `--for` nor a target: {}", known.join(", ")),
        }
    }
    let (fuzzer, mut broken) = (build()?, Vec::new());
    for target in if chosen.is_empty() { known } else { chosen } {
        if !holds(&fuzzer, &target, seconds)? {
            broken.push(target);
        }
    }
    ensure!(broken.is_empty(), "an input breaks {}", broken.join(", "));
    Ok(())
}

fn targets() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for folder in fs::read_dir(root().join("tests/fuzz/seeds"))? {
        names.push(folder?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

fn build() -> Result<PathBuf> {
    let installed = tools::cache().join(format!("cargo-fuzz-{CARGO_FUZZ}"));
    let cargo_fuzz = installed.join(format!("bin/cargo-fuzz{}", std::env::consts::EXE_SUFFIX));
    if !cargo_fuzz.exists() {
        println!("fetching cargo-fuzz into {}", installed.display());
        let install = format!("install --quiet --locked --debug cargo-fuzz@{CARGO_FUZZ} --root");
        cargo(&install).arg(&installed).run()?;
    }
    let host = tools::host_target()?;
    // Sanitizers need nightly Rust, and have nothing to find in code that forbids `unsafe`.
    let flags = "--sanitizer none --release --debug-assertions --codegen-units 16";
    let places = format!("--fuzz-dir tests/fuzz --target-dir target/fuzz --target {host}");
    command(cargo_fuzz, &format!("build {flags} {places}")).run()?;
    Ok(root().join("target/fuzz").join(host).join("release/teto-fuzz"))
}

fn holds(fuzzer: &Path, target: &str, seconds: u32) -> Result<bool> {
    let work = format!("target/fuzz/{target}");
    fs::create_dir_all(root().join(&work).join("corpus"))?;
    let log_file = root().join(&work).join("log");
    // New inputs go into the first folder, so the seeds stay as they are.
    let words = format!(
        "{work}/corpus tests/fuzz/seeds/{target} -dict=tests/fuzz/dictionary -artifact_prefix={work}/ \
         -max_total_time={seconds} -max_len=4096 -timeout=10"
    );
    let status =
        command(fuzzer, &words).env("TETO_FUZZ_TARGET", target).stderr(File::create(&log_file)?).status()?;

    let log = String::from_utf8_lossy(&fs::read(log_file)?).into_owned();
    if status.success() {
        let summary = log.lines().rfind(|line| line.contains("DONE")).unwrap_or_default();
        let words: Vec<_> = summary.split_whitespace().collect();
        let [runs, _, _, edges, ..] = words[..] else { bail!("{work}/log has no summary") };
        println!("{target:<10}{:>10} runs{edges:>7} edges covered", runs.trim_start_matches('#'));
    } else {
        let cause = log.find("panicked at").or_else(|| log.find("ERROR")).unwrap_or(0);
        println!("{target} failed: {}", &log[cause..]);
        println!("To replay it: cargo run -p teto-fuzz {target} FILE\n");
    }
    Ok(status.success())
}
