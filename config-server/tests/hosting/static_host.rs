use std::fs;

use teto_tests::eventually;

use crate::nginx::Nginx;
use crate::rig::*;

fn exporting(site: &Site) -> Server {
    site.serve_with(&["--export", &site.beside("export")])
}

fn static_host(site: &Site) -> Nginx {
    Nginx::start("static.conf", &[("/srv/teto-config", &site.beside("export"))])
}

#[test]
fn it_serves_the_routes_and_nothing_else() {
    let site = Site::new();
    let (_server, nginx) = (exporting(&site), static_host(&site));
    nginx.host.passes_the_check(&site);
    site.json(&BRAKE);
    nginx.host.speaks_like_the_server();

    fs::write(site.beside("export/v1/.teto-draft-1"), "half").unwrap();
    nginx.host.get("/v1/.teto-draft-1").is_for_any_page(404, "no-store");
    fs::remove_file(site.beside("export/v1/config")).unwrap();
    nginx.host.get("/v1/config").is_for_any_page(404, "no-store");
}

#[test]
fn the_check_tells_a_host_that_is_behind_from_one_with_another_key() {
    let (site, staging) = (Site::new(), Site::new());
    let (server, nginx) = (exporting(&site), static_host(&site));
    nginx.host.passes_the_check(&site);

    drop(server);
    let _not_exporting = site.serve();
    site.json(&BRAKE);
    assert_eq!(nginx.host.check(&site).code, Some(3));

    staging.json(&["init"]);
    let refused = nginx.host.check(&staging);
    refused.refused_with("sign");
    assert_eq!(refused.code, Some(1));
}

/// nginx makes its ETag from a file's size and the second of its last change.
#[test]
fn revisions_of_one_size_in_quick_succession_all_arrive() {
    let site = Site::new();
    let (server, nginx) = (exporting(&site), static_host(&site));
    let (app, brake) = (nginx.host.app(&server.key), site.json(&BRAKE));
    let size = || fs::metadata(site.beside("export/v1/config")).unwrap().len();
    let first_size = size();
    for _ in 0..10 {
        app.gets(&site.json(&["extend", brake["id"].as_str().unwrap(), "--for", "1m"]));
        assert_eq!(size(), first_size);
    }
}

#[test]
fn the_fleet_can_be_braked_with_the_server_gone() {
    let site = Site::new();
    let (server, nginx) = (exporting(&site), static_host(&site));
    let (key, host) = (server.key.clone(), &nginx.host);
    let (app, brake) = host.carries_a_brake(&site, &server);

    drop(server);
    let newcomer = host.app(&key);
    newcomer.gets(&brake);
    assert_eq!(newcomer.attempts(), 1);
    host.passes_the_check(&site);

    let server = exporting(&site);
    app.gets(&site.json(&["lift", "--all"]));
    assert_eq!(app.attempts(), 2);
    drop(server);
    let (policy, out) = (site.path("policy.toml"), site.beside("export/v1/config"));
    let by_hand = site.json(&["sign", policy.to_str().unwrap(), "--brake", "30m", "--out", &out]);
    app.gets(&by_hand);
    assert_eq!(app.attempts(), 1);

    // It takes the brake over, so that it can be seen and lifted.
    let _back = exporting(&site);
    let status = site.json(&["status"]);
    assert_eq!(status["throttles"].as_array().unwrap().len(), 1);
    app.gets(&status);
    assert!(app.is_throttled());
    app.gets(&site.json(&["lift", "--all"]));
    assert_eq!(app.attempts(), 2);
    host.passes_the_check(&site);
}

#[test]
fn a_policy_signed_by_hand_stays_until_the_servers_next_change() {
    let site = Site::new();
    let (server, nginx) = (exporting(&site), static_host(&site));
    let app = nginx.host.app(&server.key);
    app.gets(&server.document());
    drop(server);
    let (policy, out) = (site.beside("other.toml"), site.beside("export/v1/config"));
    write_attempts(policy.as_ref(), 1);
    let by_hand = site.json(&["sign", &policy, "--out", &out]);

    let _back = exporting(&site);
    eventually("status says why it waits", || site.run(&["status"]).out.contains("signed elsewhere"));
    app.gets(&by_hand);
    assert_eq!(app.attempts(), 1);
    app.gets(&site.json(&[&BRAKE[..], &["--app", "other"]].concat()));
    assert_eq!(app.attempts(), 2);
    nginx.host.passes_the_check(&site);
}
