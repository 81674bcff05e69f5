//! Uses the tarball as a newcomer would, from outside the checkout.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::folder;
use super::toolbox::{Browser, Toolbox};
use crate::runtime;
use crate::shell::{Run, copy_changes, root};

const VITE: [(&str, &[&str]); 2] = [("vite@8.4.5", &["dev", "build"]), ("vite@7.3.8", &["dev"])];

pub fn node_script(tools: &Toolbox, tarball: &Path) -> Result<()> {
    let app = install(tools, &root().join("examples/node"), tarball, "")?;
    runtime::obeys_a_brake(|| {
        let mut script = tools.node("call.js");
        script.current_dir(&app);
        script
    })
}

pub fn compat_program(tools: &Toolbox, tarball: &Path) -> Result<()> {
    let app = install(tools, &root().join("tests/compat/js"), tarball, "")?;
    let node_types = folder().join("node_modules/@types");
    tools.program("tsc", "--typeRoots").arg(node_types).current_dir(&app).run()?;
    tools.node("api.js").current_dir(&app).run()
}

pub fn vite_app(tools: &Toolbox, tarball: &Path) -> Result<()> {
    let chromium = Browser::CHROMIUM.find()?;
    for (vite, modes) in VITE {
        let app = install(tools, &folder().join("test/vite-app"), tarball, vite)?;
        for mode in modes {
            runtime::obeys_a_brake(|| {
                let mut visit = tools.node("test/visit-vite-app.js");
                visit.env("TETO_BROWSER", &chromium).arg(app.path()).arg(mode);
                visit
            })?;
        }
    }
    Ok(())
}

fn install(tools: &Toolbox, sample: &Path, tarball: &Path, more: &str) -> Result<TempDir> {
    let app = tempfile::tempdir()?;
    copy_changes(sample, app.path())?;
    fs::write(app.path().join("package.json"), r#"{ "private": true, "type": "module" }"#)?;
    let install = format!("install --silent --no-audit --no-fund --ignore-scripts {more}");
    tools.npm(&install).arg(tarball).current_dir(&app).run()?;
    Ok(app)
}
