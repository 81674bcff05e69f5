use anyhow::{Context, Result};

pub fn resident_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context("memory is measured on Linux only")?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Ok(kib.context("the system does not say how much memory is resident")?.parse()?)
}
