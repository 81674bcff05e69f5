//! Uses the package as an app would, from outside the checkout.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::toolchain::Toolchain;
use crate::runtime;
use crate::shell::{Run, command, copy_changes, root};

const BY_PATH: &str = r#"path: "../../dist/Teto""#;

/// Builds the sample, with the manual's code beside it, and runs it.
pub fn check(swift: &Toolchain, packaged: &Path) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let (repository, app) = (outside.path().join("Teto"), outside.path().join("app"));
    release(packaged, &repository)?;

    let example = root().join("examples/swift");
    let manifest = fs::read_to_string(example.join("Package.swift"))?;
    ensure!(manifest.contains(BY_PATH), "the sample does not depend on `{BY_PATH}`");
    copy_changes(&example.join("Sources"), &app.join("Sources"))?;
    // SwiftPM is strictest with a package that is taken by version.
    let by_version = format!(r#"url: "file://{}", from: "1.0.0""#, repository.display());
    fs::write(app.join("Package.swift"), manifest.replace(BY_PATH, &by_version))?;
    fs::write(app.join("Sources/Manual.swift"), manual_code()?)?;

    let scratch = app.join(".build");
    swift.strictly("build --disable-dependency-cache --disable-index-store", &app, &scratch).run()?;
    runtime::obeys_a_brake(|| swift.command(scratch.join("debug/teto-call"), ""))
}

fn release(packaged: &Path, repository: &Path) -> Result<()> {
    copy_changes(packaged, repository)?;
    let _someone_elses = fs::remove_dir_all(repository.join(".git"));
    let git = "-c user.name=xtask -c user.email=xtask@localhost -c commit.gpgSign=false -c tag.gpgSign=false";
    for words in ["init --quiet", "add --all --force", "commit --quiet --no-verify -m package", "tag 1.0.0"] {
        // Set inside a git hook, these would turn the commands on the real repository.
        command("git", &format!("{git} {words}"))
            .current_dir(repository)
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .run()?;
    }
    Ok(())
}

/// Each block as a function, but for the one that needs Alamofire.
fn manual_code() -> Result<String> {
    let manual = fs::read_to_string(root().join("docs/swift.md"))?;
    let blocks = manual.split("```swift\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut code = "import Foundation\nimport Teto\n".to_owned();
    code += "#if canImport(FoundationNetworking)\nimport FoundationNetworking\n#endif\n";
    for (number, block) in blocks.filter(|block| !block.contains("import Alamofire")).enumerate() {
        let (given, body) = ("teto: TetoClient, request: URLRequest", block.replace("import Teto\n", ""));
        code += &format!("func block{number}({given}) async throws {{\n{body}}}\n");
    }
    Ok(code)
}
