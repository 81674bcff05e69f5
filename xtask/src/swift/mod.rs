use anyhow::{Result, bail};
pub fn package_swift() -> Result<()> {
    bail!("not written yet")
}
pub fn package_ios() -> Result<()> {
    bail!("not written yet")
}
pub fn build_driver() -> Result<()> {
    bail!("not written yet")
}
pub fn test() -> Result<()> {
    bail!("not written yet")
}
