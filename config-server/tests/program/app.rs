//! A real client, for tests that are not async.

use std::sync::LazyLock;
use std::time::Duration;

use teto::{Client, ClientBuilder, FetchError, Policy, Priority};
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct App(pub Client);

impl App {
    /// It polls each second, and retries without waiting long.
    pub fn new(version: &str, config_url: &str, keys: &[String]) -> Self {
        let (second, moment) = (Duration::from_secs(1), Duration::from_millis(1));
        let builder = Client::builder("shop", version)
            .platform("android")
            .policy(Policy::new().budget_enabled(false).base_delay(moment).max_delay(moment))
            .transport(reqwest::Client::builder().no_proxy())
            .config_url(config_url)
            .refresh_interval(second)
            .stale_after(second);
        Self::pinning(builder, keys)
    }

    pub fn pinning(builder: ClientBuilder, keys: &[impl AsRef<str>]) -> Self {
        let _entered = RUNTIME.enter();
        Self(keys.iter().fold(builder, |builder, key| builder.public_key(key.as_ref())).build().unwrap())
    }

    pub fn refresh(&self) -> Result<Option<u64>, FetchError> {
        RUNTIME.block_on(self.0.refresh())
    }

    #[track_caller]
    pub fn comes_to_hold(&self, revision: Option<u64>) {
        teto_tests::eventually("the client holds the revision", || self.0.status().revision >= revision);
    }

    /// Returns why the call stopped.
    pub fn call(&self, url: &str, priority: Priority) -> &'static str {
        let sent = RUNTIME.block_on(self.0.get(url).priority(priority).send());
        sent.map_or_else(|error| error.outcome().stop, |response| response.outcome().stop).as_str()
    }
}
