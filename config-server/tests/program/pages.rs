//! The code blocks of the manual.

use std::fs;
use std::path::{Path, PathBuf};

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Each block's language and text.
pub fn all_blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(in_project(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, code)| (language.to_owned(), code.to_owned())).collect()
}

/// It is an error if there is none, so that no test passes for lack of them.
#[track_caller]
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let found: Vec<_> = all_blocks(page).into_iter().filter(|it| it.0 == language).map(|it| it.1).collect();
    assert!(!found.is_empty(), "{page} has no {language} block");
    found
}
