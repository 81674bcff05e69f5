//! Uses the package as a partner would: in a new environment, outside the checkout.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::environment::Environment;
use crate::shell::{Run, command, root};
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
    lend_the_checkouts_builds(&mut pip, &outside.path().join("bin"))?;
    pip.current_dir(&outside).run()?;
    let printed = app.python("-c").arg(ONE_CALL).current_dir(&outside).text()?;
    ensure!(printed.trim() == "success after 1 attempt", "the package from git printed: {printed}");
    Ok(())
}

/// Puts `cargo.sh` in the new folder `bin`, at the front of pip's path.
fn lend_the_checkouts_builds(pip: &mut Command, bin: &Path) -> Result<()> {
    fs::create_dir(bin)?;
    fs::write(bin.join("cargo"), include_str!("cargo.sh"))?;
    command("chmod", "+x").arg(bin.join("cargo")).run()?;
    let real = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([bin.to_owned()].into_iter().chain(env::split_paths(&real)))?;
    pip.env("PATH", path).env("TETO_REAL_PATH", real).env("TETO_CHECKOUT", root());
    Ok(())
}
