use anyhow::{Result, bail};

pub fn run(_arguments: &[String]) -> Result<()> {
    bail!("not written yet")
}
