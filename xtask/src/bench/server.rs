//! The config server beside nginx, and how soon its brake is felt.

use anyhow::{Result, bail};

use super::Measure;

pub fn beside_nginx() -> Result<Vec<Measure>> {
    bail!("not written yet")
}

pub fn time_to_brake() -> Result<Vec<Measure>> {
    bail!("not written yet")
}
