//! Uses the package as a partner would: in a new environment, outside the checkout.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::environment::Environment;
use crate::shell::{Run, root};
use crate::{install, runtime};

const SAMPLE: &str = "teto_call.py";
const ONE_CALL: &str = "import teto
print(teto.Client('app', '1').run('GET', 'http://127.0.0.1/', lambda _: teto.Reply(200, None))[1])";

/// The sample passes strict type checking against the wheel, and obeys a brake.
pub fn sample_from_wheel(tools: &Environment, wheel: &Path) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let app = tools.empty(&outside.path().join("venv"))?;
    tools.install_into(&app, &format!("{}[httpx]", wheel.display())).run()?;
    fs::copy(root().join("examples/python").join(SAMPLE), outside.path().join(SAMPLE))?;
    let mut mypy = tools.python(&format!("-m mypy --strict {SAMPLE} --python-executable"));
    mypy.arg(app.interpreter()).current_dir(&outside).run()?;
    runtime::obeys_a_brake(|| {
        let mut sample = app.python(SAMPLE);
        sample.current_dir(&outside);
        sample
    })
}

/// pip builds the package from a git URL, and it works with no other package.
pub fn from_git(tools: &Environment) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let url = install::snapshot(&outside.path().join("repository"))?;
    let app = tools.empty(&outside.path().join("venv"))?;
    let mut pip = tools.install_into(&app, &format!("teto @ git+{url}#subdirectory=bindings/python"));
    // Only the project's own crates are compiled again.
    pip.env("CARGO_TARGET_DIR", root().join("target")).current_dir(&outside).run()?;
    let printed = app.python("-c").arg(ONE_CALL).current_dir(&outside).text()?;
    ensure!(printed.trim() == "success after 1 attempt", "the package from git printed: {printed}");
    Ok(())
}
