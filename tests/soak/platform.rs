//! How the runtimes differ under a soak.

use anyhow::{Result, bail};

use crate::growth::Allowance;

const KIB: u64 = 1024;

pub struct Platform {
    pub name: String,
    pub calls_per_second: u32,
    /// How often the server may see one attempt. Above 1, the HTTP stack re-sends by itself.
    pub copies: usize,
    pub allowance: Allowance,
    pub environment: Vec<(&'static str, String)>,
}

impl Platform {
    pub fn named(name: &str) -> Result<Self> {
        let mut platform = Self {
            name: name.to_owned(),
            calls_per_second: 40,
            copies: 1,
            // Some 4,300 calls lie between the windows of a three-minute run, so this is 250 bytes a call, and a
            // descriptor or a thread for every 250.
            allowance: Allowance { memory: 1024 * KIB, heap: 1024 * KIB, descriptors: 17, threads: 17 },
            // With an arena for each thread, glibc's use of memory depends on which thread ran what.
            environment: vec![("MALLOC_ARENA_MAX", "1".to_owned())],
        };
        let mut set = |name, value: &str| platform.environment.push((name, value.to_owned()));
        match name {
            "rust" | "python" => {}
            "swift" => platform.copies = 2,
            // The heap is resident from the start, so that any growth of the process is native.
            "kotlin" => set("JAVA_TOOL_OPTIONS", "-Xms64m -Xmx64m -XX:+AlwaysPreTouch"),
            "node" => set("NODE_OPTIONS", "--expose-gc --max-semi-space-size=1"),
            "browser" => {
                set("NODE_OPTIONS", "--expose-gc --max-semi-space-size=1");
                platform.copies = 2;
            }
            _ => bail!("there is no runtime called `{name}`"),
        }
        Ok(platform)
    }
}
