//! Runs suites, and says how each went.
//!
//! The packages' suites spend much of their time waiting, so they come last and run in two lanes, side by side.
//! The suites before them often leave a core idle, which fetches their tools and builds their library.

use std::io::{self, Seek};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, thread};

use anyhow::{Result, ensure};

use crate::Task;
use crate::shell::command;
use crate::suites::FETCHES;
use crate::tools::Unavailable;

/// Suites that build into the same folder share a lane.
const LANES: [&[&str]; 2] =
    [&["swift", "kotlin", "hosting", "guard", "install", "python"], &["node", "browser", "console"]];

/// These only build, so they run before the lanes, at a priority too low to disturb a test that keeps time.
const BACKGROUND: &[&str] = &["mobile"];

/// For a process that runs one suite of a lane: the file for its line of the summary.
const SUMMARY_FILE: &str = "TETO_SUITE_SUMMARY";

pub fn run(suites: &[Task]) -> Result<()> {
    let program = env::current_exe()?;
    let chosen = |names: &[&'static str]| -> Vec<_> {
        names.iter().copied().filter(|name| suites.iter().any(|suite| suite.0 == *name)).collect()
    };
    let lanes = LANES.map(chosen);
    let (lanes, background) =
        if lanes.iter().any(Vec::is_empty) { (&[][..], vec![]) } else { (&lanes[..], chosen(BACKGROUND)) };

    let in_lanes = lanes.concat();
    let first = suites.iter().filter(|(name, _)| !in_lanes.contains(name) && !background.contains(name));
    let run_gently = |name: &&str| run_apart(command("nice", "-n 19").arg(&program), name);
    let mut lines = thread::scope(|threads| {
        threads.spawn(|| fetch_tools(&in_lanes));
        let gentle = threads.spawn(|| background.iter().map(run_gently).collect::<Vec<_>>());
        let mut lines: Vec<_> = first.map(run_here).collect();
        lines.extend(gentle.join().expect("a lane does not panic"));
        lines
    });
    thread::scope(|threads| {
        let run_lane = |lane: &[&str]| {
            lane.iter().map(|name| run_apart(&mut command(&program, ""), name)).collect::<Vec<_>>()
        };
        let running: Vec<_> = lanes.iter().map(|lane| threads.spawn(move || run_lane(lane))).collect();
        lines.extend(running.into_iter().flat_map(|lane| lane.join().expect("a lane does not panic")));
    });

    if let Some(file) = env::var_os(SUMMARY_FILE) {
        return Ok(fs::write(file, lines.concat())?);
    }
    let count = |verdict: &str| lines.iter().filter(|line| line.contains(&format!(" s  {verdict}"))).count();
    let (passed, skipped) = (count("ok"), count("skipped"));
    let failed = lines.len() - passed - skipped;
    println!("\n{}\nsuites: {passed} passed, {failed} failed, {skipped} skipped", lines.concat());
    ensure!(failed == 0, "not every suite passed");
    Ok(())
}

fn fetch_tools(suites: &[&str]) {
    for (_, fetch) in FETCHES.iter().filter(|(name, _)| suites.contains(name)) {
        // The suite tries again, and reports a failure.
        let _failed = fetch();
    }
}

fn run_here((name, run): &Task) -> String {
    println!("\n==> {name}");
    let (began, in_ci) = (Instant::now(), env::var("CI").is_ok_and(|value| value == "true"));
    let verdict = match run() {
        Ok(()) => "ok".to_owned(),
        Err(error) if error.is::<Unavailable>() && !in_ci => format!("skipped: {error}"),
        Err(error) => format!("FAILED: {error:#}"),
    };
    format!("{name:<12} {:>4} s  {verdict}\n", began.elapsed().as_secs())
}

/// Its output is shown in one piece, at its end.
fn run_apart(xtask: &mut Command, name: &str) -> String {
    println!("\n{name} is running beside another suite");
    let mut run = || -> Result<String> {
        let (mut output, summary) = (tempfile::tempfile()?, tempfile::NamedTempFile::new()?);
        let suite = xtask.args(["test", name]);
        suite.env(SUMMARY_FILE, summary.path()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let status = suite.status()?;
        output.rewind()?;
        io::copy(&mut output, &mut io::stdout().lock())?;
        ensure!(status.success(), "it ended with {status}");
        Ok(fs::read_to_string(summary)?)
    };
    run().unwrap_or_else(|error| format!("{name:<20} FAILED: {error:#}\n"))
}
