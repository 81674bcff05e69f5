use std::process::Command;
use std::time::{Instant, SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use reqwest::Method;
use teto_tests::eventually;

use crate::fleet::BRIEFLY;
use crate::nginx::Nginx;
use crate::parts::{Port, output_of};
use crate::rig::*;

/// The port stays ours once the server is dead, so nginx cannot reach another test's.
fn cached(site: &Site) -> (Server, Nginx, Port) {
    let port = Port::new();
    let serve = ["serve", "--listen", &port.address(), "--admin-listen", "127.0.0.1:0"];
    let server = site.start(&mut site.command(&serve));
    let changes = [("127.0.0.1:7070", &*server.public), ("/var/cache/teto-nginx", "cache")];
    let nginx = Nginx::start("cache.conf", &changes);
    (server, nginx, port)
}

#[test]
fn it_compresses_and_a_weak_etag_revalidates() {
    let site = Site::new();
    let (server, nginx, _port) = cached(&site);
    nginx.host.passes_the_check(&site);
    nginx.host.speaks_like_the_server();

    let gzip = ("accept-encoding", "gzip");
    let fetched = nginx.host.send(Method::GET, "/v1/config", &[gzip]);
    assert_eq!([fetched.header("content-encoding"), fetched.header("vary")], ["gzip", "Accept-Encoding"]);
    fs::write(site.beside("config.gz"), &fetched.body).unwrap();
    let unpacked = output_of(Command::new("gzip").arg("-dc").arg(site.beside("config.gz")));
    assert_eq!(unpacked, http(&server.public, "GET /v1/config", "", "").body);

    let etag = fetched.header("etag");
    assert!(etag.starts_with("W/"), "{etag}");
    let revalidate = || nginx.host.send(Method::GET, "/v1/config", &[gzip, ("if-none-match", &etag)]);
    revalidate().is_for_any_page(304, BRIEFLY);
    site.json(&BRAKE);
    eventually("the old ETag no longer matches", || revalidate().status == 200);
}

#[test]
fn a_crowd_reaches_the_server_about_once_a_second() {
    let site = Site::new();
    let (server, nginx, _port) = cached(&site);
    let (host, began) = (&nginx.host, Instant::now());
    thread::scope(|crowd| {
        for reader in 0..16 {
            let fetch = move |n| assert_eq!(host.get(&format!("/v1/config?{reader}-{n}")).status, 200);
            crowd.spawn(move || (0..20).for_each(fetch));
        }
    });
    let metrics = http(&server.admin, "GET /metrics", "", "").body;
    let counts = metrics.lines().filter_map(|line| line.strip_prefix("teto_config_fetches_total"));
    let reached: u64 = counts.map(|line| line.split_once(' ').unwrap().1.parse::<u64>().unwrap()).sum();
    assert!((1..=began.elapsed().as_secs() + 2).contains(&reached), "{reached} in {:?}", began.elapsed());
}

#[test]
fn a_brake_arrives_and_outlives_the_server() {
    let site = Site::new();
    let (server, nginx, _port) = cached(&site);
    let (key, host) = (server.key.clone(), &nginx.host);
    let (_app, brake) = host.carries_a_brake(&site, &server);

    drop(server);
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let killed = now();
    eventually("the cached copy is stale", || now() > killed + 3);
    let newcomer = host.app(&key);
    newcomer.gets(&brake);
    assert!(newcomer.is_throttled() && newcomer.attempts() == 1);
    host.passes_the_check(&site);
    host.get("/v1/keys").is_for_any_page(502, "no-store");

    // Clients set their clocks by Date plus Age. If that stood still, the brake would never end.
    let (asked, stale) = (now(), host.get("/v1/config"));
    stale.is_for_any_page(200, BRIEFLY);
    let date = output_of(Command::new("date").args(["+%s", "--date", &stale.header("date")]));
    let told = date.trim().parse::<u64>().unwrap() + stale.header("age").parse().unwrap_or(0);
    assert!((asked - 1..=now()).contains(&told), "told {told} at {asked}");
}
