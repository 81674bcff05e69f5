//! The config server among real outside parts: nginx, an S3 endpoint, a full disk, Prometheus and systemd.

use std::path::PathBuf;

use anyhow::Result;

use crate::runtime::WORKSPACE;
use crate::shell::{Run, cargo, command};
use crate::tools::{self, or_unavailable};

pub fn test() -> Result<()> {
    for (program, words, package) in
        [("openssl", "version", "openssl"), ("systemd-analyze", "--version", "systemd")]
    {
        or_unavailable(command(program, words).works().then_some(()), &format!("install {package}"))?;
    }
    let can_mount = ["-m", "-rm"]
        .iter()
        .any(|how| command("unshare", &format!("{how} mount -t tmpfs tmpfs /tmp")).works());
    or_unavailable(
        can_mount.then_some(()),
        "allow `unshare -rm`, or run as root, so that a tmpfs can be filled",
    )?;

    let s3 = || tools::conda("s3", "seaweedfs=4.18 rclone", true);
    let path =
        tools::path_to(&[("nginx", &nginx), ("promtool", &tools::promtool), ("weed", &s3), ("rclone", &s3)])?;
    // The tests mostly wait, so they can outnumber the cores.
    let mut tests = cargo(&format!("test {WORKSPACE} --test hosting -- --test-threads 4"));
    tests.env("PATH", path).run()
}

/// Fetches nginx, and gives the folder that it is in.
pub fn nginx() -> Option<PathBuf> {
    Some(tools::unpack_debian("nginx")?.join("usr/sbin"))
}
