use anyhow::{Result, bail};
pub fn package_jar() -> Result<()> {
    bail!("not written yet")
}
pub fn package_android() -> Result<()> {
    bail!("not written yet")
}
pub fn build_driver() -> Result<()> {
    bail!("not written yet")
}
pub fn bench() -> Result<()> {
    bail!("not written yet")
}
pub fn test() -> Result<()> {
    bail!("not written yet")
}
