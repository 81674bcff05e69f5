//! What is particular to the Rust client, against real sockets. What every runtime shares is in `scenarios/`.

mod adapters;
mod background;
mod bodies;
mod defences;
mod hooks;
mod http2;
mod outbox;
mod privacy;
mod requests;
mod testing;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use teto::{Client, ClientBuilder, Event, Policy};

fn quick() -> Policy {
    Policy::new().base_delay(Duration::from_millis(5))
}

fn transport() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

fn builder() -> ClientBuilder {
    Client::builder("shop", "2.3.1").policy(quick()).transport(transport())
}

fn client() -> Client {
    builder().build().unwrap()
}

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<Event>>>);

impl Events {
    fn listener(&self) -> impl Fn(&Event) + use<> {
        let events = self.clone();
        move |event| events.0.lock().unwrap().push(event.clone())
    }

    fn mention(&self, text: &str) -> bool {
        self.0.lock().unwrap().iter().any(|event| event.to_string().contains(text))
    }
}
