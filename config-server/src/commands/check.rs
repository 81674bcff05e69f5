use std::path::Path;

use anyhow::Result;

use crate::output::Output;
use crate::{clock, policy_file};

pub fn run(path: &Path, output: Output) -> Result<()> {
    let (document, warnings) = policy_file::document_in(path, clock::now())?;
    warnings.iter().for_each(|warning| output.note(warning));
    output.result(&document, format_args!("{document:#}"));
    Ok(())
}
