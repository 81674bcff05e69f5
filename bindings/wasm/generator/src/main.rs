mod split;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [verb, module, folder] if verb == "bind" => bind(module, Path::new(folder)),
        [verb, module, folder] if verb == "split" => {
            let [main, outbox] = split::split(&fs::read(module)?)?;
            fs::write(Path::new(folder).join("teto.wasm"), main)?;
            Ok(fs::write(Path::new(folder).join("teto-outbox.wasm"), outbox)?)
        }
        _ => bail!("usage: teto-wasm-bindgen bind|split MODULE.wasm FOLDER"),
    }
}

/// The package takes the module and the types of its exports, and has shorter glue of its own.
fn bind(module: &str, folder: &Path) -> Result<()> {
    Bindgen::new()
        .input_path(module)
        .out_name("engine")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate(folder)?;
    Ok(())
}
