use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;

use crate::cli::Addresses;
use crate::folder::Folder;
use crate::history::History;
use crate::http::{self, admin::Door};
use crate::output::Output;
use crate::publisher::Publisher;
use crate::watcher::{TICK, Watcher};

const ADMIN_CONNECTIONS: u64 = 256;
/// Descriptors that a flood of the public listener must leave for the database and the policy file.
const SPARE_FILES: u64 = 64;

pub fn run(folder: Folder, addresses: &Addresses, output: Output) -> Result<()> {
    let _ = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .try_init();
    let is_new = folder.is_missing_or_empty()?;
    ensure!(
        !is_new || addresses.listen.ip().is_loopback() && addresses.admin_listen.ip().is_loopback(),
        "{} is missing or empty, and a new key would be refused by every client pinned to the old one; \
         restore the folder, or run `teto-config init {}` if this server is new",
        folder.path().display(),
        folder.flag()
    );
    let lock = folder.lock()?;
    if is_new {
        tracing::info!("created {} in {}", folder.fill(None)?.join(", "), folder.path().display());
    }
    folder.guard_secrets();
    let signer = folder.signer()?;
    let door = Door::new(folder.clone())?;

    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let stop_asked = stop_signal()?;
    let (public, admin) =
        (bind(addresses.listen, "--listen")?, bind(addresses.admin_listen, "--admin-listen")?);
    let publisher = Arc::new(Publisher::new(History(folder.clone()), signer)?);
    let mut watcher = Watcher::start(folder.policy(), publisher.clone());

    let (public_url, admin_url) = (url(public.local_addr()?), url(admin.local_addr()?));
    folder.write_admin_url(&lock, &admin_url)?;
    if !addresses.admin_listen.ip().is_loopback() {
        tracing::warn!("the admin listener is not on loopback and has no TLS of its own: put some in front");
    }
    announce(&folder, &public_url, &admin_url, &publisher.signer.public_key(), output);

    let public_connections =
        http::raise_open_file_limit().saturating_sub(ADMIN_CONNECTIONS + SPARE_FILES).max(16);
    let (stop, stopped) = watch::channel(());
    let serving = [
        http::serve(
            public,
            http::public::routes(publisher.clone()),
            public_connections as usize,
            stopped.clone(),
        ),
        http::serve(admin, http::admin::routes(publisher, door), ADMIN_CONNECTIONS as usize, stopped),
    ];
    let serving = serving.map(|listener| runtime.spawn(listener));
    let (stop_watching, watching) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while watching.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                watcher.tick();
            }
        });
        runtime.block_on(stop_asked);
        tracing::info!("stopping: finishing the requests in progress");
        drop((stop, stop_watching));
    });
    serving.into_iter().try_for_each(|listener| runtime.block_on(listener))?;
    Ok(())
}

fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        // When an API fails, a whole fleet connects in the same second.
        socket.listen(4096)
    };
    listen().with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}

/// How this machine reaches `address`.
fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}

fn announce(folder: &Folder, public_url: &str, admin_url: &str, public_key: &str, output: Output) {
    let config_url = format!("{public_url}/v1/config");
    let (dir, policy) = (folder.flag(), folder.policy());
    output.result(
        &json!({ "config_url": config_url, "admin_url": admin_url, "public_key": public_key }),
        format_args!(
            "Config URL  {config_url}
Public key  {public_key}
Admin URL   {admin_url}
Policy      {}

In your app:

    let client = teto::Client::builder(\"my-app\", env!(\"CARGO_PKG_VERSION\"))
        .config_url(\"{config_url}\")
        .public_key(\"{public_key}\")
        .build()?;

To stop its retries:

    teto-config brake {dir} --for 30m --reason \"why\"
",
            policy.display()
        ),
    );
}

/// Listens from now on, not from the first poll, so that an early signal still drains.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
