//! A row a second: bars on a terminal, plain numbers anywhere else.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use crate::api::Counts;

const PER_CELL: usize = 25;
/// Room for the requests' bar. With the rest, a row fits in 80 columns.
const CELLS: usize = 40;
const BLUE: &str = "34";
const RED: &str = "31";
const GREEN: &str = "32";
const BOLD: &str = "1";

pub struct Chart {
    terminal: bool,
    colour: bool,
}

impl Chart {
    pub fn new() -> Self {
        let terminal = io::stdout().is_terminal();
        Self {
            terminal,
            colour: terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    fn paint(&self, style: &str, text: impl Display) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_string() }
    }

    pub fn line(&self, text: impl Display) -> io::Result<()> {
        writeln!(io::stdout(), "{text}")
    }

    pub fn heading(&self) -> io::Result<()> {
        let [calls, retries, successes] = [(BLUE, "█ calls"), (RED, "▒ retries"), (GREEN, "■ successes")]
            .map(|(style, name)| self.paint(style, name));
        match self.terminal {
            true => {
                self.line(format_args!("  s calls retries  ok queue  {calls} {retries}{:24}{successes}", ""))
            }
            false => Ok(()),
        }
    }

    pub fn event(&self, text: &str) -> io::Result<()> {
        self.line(self.paint(BOLD, format_args!("--- {text}")))
    }

    pub fn row(
        &self,
        second: u32,
        Counts { calls, retries, successes }: Counts,
        queued: usize,
    ) -> io::Result<()> {
        if !self.terminal {
            return self.line(format_args!("{second:>3}s  calls {calls:>4}  retries {retries:>4}  successes {successes:>4}  queued {queued:>4}"));
        }
        let call_cells = calls.div_ceil(PER_CELL).min(CELLS);
        let retry_cells = retries.div_ceil(PER_CELL).min(CELLS - call_cells);
        self.line(format_args!(
            "{second:>3} {calls:>5} {retries:>7} {successes:>3} {queued:>5}  {}{}{} {}",
            self.paint(BLUE, "█".repeat(call_cells)),
            self.paint(RED, "▒".repeat(retry_cells)),
            " ".repeat(CELLS - call_cells - retry_cells),
            self.paint(GREEN, "■".repeat(successes.div_ceil(PER_CELL).min(10))),
        ))
    }
}
