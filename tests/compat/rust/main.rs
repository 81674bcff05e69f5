//! An app written against the first release's public API, which names every item of it. Later versions may add to
//! it, and never edit it.

mod client;
mod engine;
mod guard;
mod policy;
#[path = "../stored/open.rs"]
mod stored;

use std::time::Duration;

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

fn transport() -> teto::reqwest::ClientBuilder {
    teto::reqwest::Client::builder().no_proxy().tls_certs_only([])
}

fn builder() -> teto::ClientBuilder {
    let quick = teto::Policy::new().base_delay(ms(1)).outbox_gap(ms(0));
    teto::Client::builder("shop", "2.3.1").policy(quick).transport(transport()).config_transport(transport())
}
