//! The project's files, and throwaway repositories for installing from.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::shell::{Run, command, root};
use crate::tools::or_unavailable;

const UNSIGNED: &str =
    "-c user.name=xtask -c user.email=xtask@localhost -c commit.gpgSign=false -c tag.gpgSign=false";

/// The project's files, with the changes that are not committed yet.
pub fn project_files() -> Result<Vec<PathBuf>> {
    let listed = command("git", "ls-files -z --cached --others --exclude-standard").text().ok();
    let listed = or_unavailable(listed, "install git, and run this in a clone")?;
    Ok(listed.split('\0').map(PathBuf::from).filter(|file| root().join(file).is_file()).collect())
}

/// Commits the project's files, as they are now, to a new repository, and returns its URL.
pub fn snapshot(repository: &Path) -> Result<String> {
    let _older = fs::remove_dir_all(repository);
    for file in project_files()? {
        let copy = repository.join(&file);
        fs::create_dir_all(copy.parent().unwrap_or(repository))?;
        fs::copy(root().join(file), copy)?;
    }
    release(repository)
}

/// Makes `folder` a new repository with one commit, tagged `1.0.0`, and returns its URL.
pub fn release(folder: &Path) -> Result<String> {
    let _someone_elses = fs::remove_dir_all(folder.join(".git"));
    let commit = "commit --quiet --no-verify --message release";
    for words in ["init --quiet --initial-branch main", "add --all --force", commit, "tag 1.0.0"] {
        // Set inside a git hook, these would turn the commands on the real repository.
        command("git", &format!("{UNSIGNED} {words}"))
            .current_dir(folder)
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .run()?;
    }
    Ok(format!("file://{}", folder.display()))
}
