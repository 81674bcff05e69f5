//! The Swift package: its checks, its driver and its two forms.

mod package;
mod sample;
mod toolchain;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use self::toolchain::Toolchain;
use crate::runtime;
use crate::shell::{Run, root};

const HAND_WRITTEN: &str = "bindings/swift/Package.swift bindings/swift/Sources/Teto bindings/swift/Tests \
                            tests/drivers/swift/Package.swift tests/drivers/swift/Sources \
                            examples/swift/Package.swift examples/swift/Sources";

pub fn package_swift() -> Result<()> {
    println!("{}", package::for_this_machine()?.display());
    Ok(())
}

pub fn package_ios() -> Result<()> {
    println!("{}", package::for_apple()?.display());
    Ok(())
}

pub fn build_driver() -> Result<()> {
    let swift = Toolchain::find()?;
    package::for_this_machine()?;
    driver(&swift)
}

pub fn test() -> Result<()> {
    let swift = Toolchain::find()?;
    let lint = "format lint --strict --recursive --parallel --configuration bindings/swift/.swift-format";
    swift.command("swift", &format!("{lint} {HAND_WRITTEN}")).run()?;

    let packaged = package::for_this_machine()?;
    let mut tests = swift.strictly("test", &package::sources(), &scratch("tests")?);
    tests.env("TETO_SCRIPTED_SERVER", runtime::servers()?.join("teto-scripted-server"));
    tests.env("NO_PROXY", "127.0.0.1").run()?;

    driver(&swift)?;
    runtime::scenarios("swift")?;
    sample::check(&swift, &packaged)
}

/// SwiftPM does not link again when only the library has changed, so its programs are removed first.
fn scratch(name: &str) -> Result<PathBuf> {
    let folder = root().join("target/swift").join(name);
    fs::create_dir_all(&folder)?;
    for program in ["teto-driver", "TetoPackageTests.xctest"] {
        let program = folder.join("debug").join(program);
        let _absent = fs::remove_file(&program).or_else(|_| fs::remove_dir_all(&program));
    }
    Ok(folder)
}

fn driver(swift: &Toolchain) -> Result<()> {
    let scratch = scratch("driver")?;
    swift.strictly("build", &root().join("tests/drivers/swift"), &scratch).run()?;
    let words = swift.words(scratch.join("debug/teto-driver"));
    runtime::install_driver("swift", &words.iter().map(OsString::as_os_str).collect::<Vec<_>>())
}
