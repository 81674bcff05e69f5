use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::output::Output;
use crate::{clock, policy_file};

pub fn run(path: &Path, output: Output) -> Result<()> {
    let document = document_in(path, output)?;
    output.result(&document, format_args!("{document:#}"));
    Ok(())
}

pub fn document_in(path: &Path, output: Output) -> Result<Value> {
    let (document, warnings) = policy_file::document_in(path, clock::now())?;
    warnings.iter().for_each(|warning| output.note(warning));
    Ok(document)
}
