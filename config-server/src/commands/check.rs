use std::fs::File;
use std::path::Path;

use anyhow::Result;

use crate::output::Output;
use crate::state::State;
use crate::{clock, folder, policy_file};

pub fn run(path: &Path, output: Output) -> Result<()> {
    // Unlike the server, this may be given a pipe.
    let content = File::open(path).and_then(folder::read_bounded);
    let (document, warnings) =
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            policy_file::read_json(path, content.as_deref())?
        } else {
            let now = clock::now();
            let file = policy_file::read(path, content.as_deref(), now)?;
            let mut state = State::default();
            state.take_file(&file);
            state.drop_expired(now);
            (state.document(), file.warnings)
        };
    warnings.iter().for_each(|warning| output.note(warning));
    output.result(&document, format_args!("{document:#}"));
    Ok(())
}
