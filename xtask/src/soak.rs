//! Builds the drivers, and runs `tests/soak` against each.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::runtime::WORKSPACE;
use crate::shell::{Run, cargo};
use crate::{DRIVERS, duration};

const HELP: &str = "\
usage: cargo xtask soak [RUNTIME..] [--for DURATION] [--seed N]

Drives each runtime in turn with 40 calls a second (20 in a browser) against a faulty server, while a signed document
keeps changing. On the way it stops the driver for longer than any deadline, and moves its wall clock by days.
It needs Linux, and a core to itself.

It fails if a call passes its cap, is answered over 1 s after its deadline or never, or is sent after sleeping
through it; or if memory, descriptors or threads grow between a window after warm-up and the last one.
Garbage is collected before each sample, and the JVM's heap is fixed. tests/soak/platform.rs has the allowances.

  RUNTIME          rust, kotlin, swift, python, node or browser. By default, all
  --for DURATION   For each runtime, such as 90s, 10m or 2h. By default 3m. Under that, a warm-up may pass for a leak
  --seed N         Chooses the calls, the faults and the documents. By default 1";

const HEADINGS: [&str; 12] = [
    "runtime",
    "calls",
    "requests",
    "at cap",
    "documents",
    "overrun, ms",
    "memory, MiB",
    "live heap, MiB",
    "descriptors",
    "threads",
    "clock jumps",
    "verdict",
];

struct Options {
    runtimes: Vec<&'static str>,
    seconds: u32,
    seed: u64,
}

pub fn run(arguments: &[String]) -> Result<()> {
    if arguments.iter().any(|word| word == "--help" || word == "-h") {
        println!("{HELP}");
        return Ok(());
    }
    let options = parse(arguments)?;
    ensure!(cfg!(target_os = "linux"), "the soak reads /proc, so it runs only on Linux");
    let faketime = faketime();
    if faketime.is_none() {
        println!("libfaketime could not be fetched, so the wall clock will not jump");
    }

    let (mut rows, mut failed) = (vec![HEADINGS.map(str::to_owned).to_vec()], Vec::new());
    for &runtime in &options.runtimes {
        println!("\n==> {runtime}, for {} s with seed {}", options.seconds, options.seed);
        let cells = tempfile::NamedTempFile::new()?;
        let result = soak(runtime, &options, faketime.as_deref(), cells.path());
        let mut row = vec![runtime.to_owned()];
        row.extend(fs::read_to_string(&cells)?.split('\t').map(str::to_owned));
        row.resize(HEADINGS.len() - 1, String::new());
        row.push(if result.is_ok() { "ok" } else { "FAILED" }.to_owned());
        rows.push(row);
        if let Err(error) = result {
            eprintln!("{runtime}: {error:#}");
            failed.push(runtime);
        }
    }
    print_table(&rows);
    ensure!(failed.is_empty(), "the soak failed on {}; the causes are above", failed.join(", "));
    Ok(())
}

fn parse(arguments: &[String]) -> Result<Options> {
    let all: Vec<_> = ["rust"].into_iter().chain(DRIVERS.iter().map(|(name, _)| *name)).collect();
    let (mut options, mut words) =
        (Options { runtimes: Vec::new(), seconds: 180, seed: 1 }, arguments.iter());
    while let Some(word) = words.next() {
        let mut value = || words.next().with_context(|| format!("{word} needs a value"));
        match word.as_str() {
            "--for" => options.seconds = seconds(value()?)?,
            "--seed" => options.seed = value()?.parse().context("--seed takes a whole number")?,
            _ => match all.iter().find(|name| *name == word) {
                Some(name) => options.runtimes.push(name),
                None => bail!("`{word}` is neither an option nor one of {}", all.join(", ")),
            },
        }
    }
    if options.runtimes.is_empty() {
        options.runtimes = all;
    }
    Ok(options)
}

fn seconds(text: &str) -> Result<u32> {
    let seconds = duration::seconds(text).filter(|seconds| (60..=168 * 3600).contains(seconds));
    seconds.with_context(|| format!("--for takes from 1m to 168h, such as 90s or 10m, and not `{text}`"))
}

fn soak(runtime: &str, options: &Options, faketime: Option<&Path>, cells: &Path) -> Result<()> {
    // Cargo builds the Rust driver with the test.
    DRIVERS.iter().filter(|(name, _)| *name == runtime).try_for_each(|(_, build)| build())?;
    cargo(&format!("test {WORKSPACE} --quiet --test soak -- --exact soak --nocapture"))
        .env("TETO_RUNTIME", runtime)
        .env("TETO_SOAK_SECONDS", options.seconds.to_string())
        .env("TETO_SOAK_SEED", options.seed.to_string())
        .env("TETO_SOAK_ROW", cells)
        .envs(faketime.map(|library| ("TETO_SOAK_FAKETIME", library)))
        .run()
}

#[cfg(target_os = "linux")]
fn faketime() -> Option<PathBuf> {
    let architectures = fs::read_dir(crate::tools::unpack_debian("libfaketime")?.join("usr/lib")).ok()?;
    architectures.flatten().map(|it| it.path().join("faketime/libfaketimeMT.so.1")).find(|file| file.exists())
}

#[cfg(not(target_os = "linux"))]
fn faketime() -> Option<PathBuf> {
    None
}

fn print_table(rows: &[Vec<String>]) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    println!();
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}", width(column)));
        println!("{}", cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}
