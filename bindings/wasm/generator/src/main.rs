mod split;

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use walrus::{ExportItem, Module, ValType};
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
    check_results(&Module::from_file(folder.join("engine_bg.wasm"))?)
}

/// `Held`, in the module's `output.rs`, has the reason.
fn check_results(module: &Module) -> Result<()> {
    for export in module.exports.iter() {
        let ExportItem::Function(id) = export.item else { continue };
        let results = module.types.results(module.funcs.get(id).ty());
        let is_reference = matches!(results, [ValType::Ref(_)]);
        ensure!(
            !is_reference,
            "`{}` returns a JavaScript value, which can crash Node: use `Held`",
            export.name
        );
    }
    Ok(())
}
