//! `cargo xtask test` runs every check, and CI runs exactly that.

mod install;
mod shell;
mod suites;
mod tools;

use std::process::ExitCode;
use std::time::Instant;

use crate::suites::SUITES;
use crate::tools::Unavailable;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let names: Vec<_> = SUITES.iter().map(|(name, _)| *name).collect();
    match arguments.split_first() {
        Some((command, chosen))
            if command == "test" && chosen.iter().all(|name| names.contains(&name.as_str())) =>
        {
            test(chosen)
        }
        _ => {
            eprintln!("usage: cargo xtask test [SUITE...]\nsuites: {}", names.join(", "));
            ExitCode::from(2)
        }
    }
}

fn test(chosen: &[String]) -> ExitCode {
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    let (mut passed, mut failed, mut skipped, mut summary) = (0, 0, 0, String::new());
    for (name, run) in
        SUITES.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|wanted| wanted == name))
    {
        println!("\n==> {name}");
        let began = Instant::now();
        let (count, verdict) = match run() {
            Ok(()) => (&mut passed, "ok".to_owned()),
            Err(error) if error.is::<Unavailable>() && !in_ci => (&mut skipped, format!("skipped: {error}")),
            Err(error) => (&mut failed, format!("FAILED: {error:#}")),
        };
        *count += 1;
        summary += &format!("{name:<12} {:>4} s  {verdict}\n", began.elapsed().as_secs());
    }
    println!("\n{summary}\nsuites: {passed} passed, {failed} failed, {skipped} skipped");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
