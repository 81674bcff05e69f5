use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;

use crate::app::App;
use crate::rig::*;

#[test]
fn a_fleet_that_has_moved_on_since_the_backup_follows_the_restored_server() {
    let (site, fresh) = (Site::new(), Site::new());
    let server = site.serve();
    write_attempts(&site.path("policy.toml"), 2);
    server.publishes_attempts(2);
    let (brake, token) = (site.json(&BRAKE), site.json(&["token", "add", "on-call"]));
    let (backup, history) = (site.beside("backups/monday"), site.json(&["history"]));
    assert_eq!(site.json(&["backup", &backup])["revision"], brake["revision"]);
    assert!(
        fs::metadata(&backup).unwrap().mode() & 0o077 == 0 && !Path::new(&backup).join("spare-key").exists()
    );

    let app = App::new("1", &server.config_url(), &server.keys);
    app.comes_to_hold(site.json(&["lift", "--all"])["revision"].as_u64());
    let address = server.public.clone();
    drop(server);
    let restored = fresh.json(&["restore", &backup]);
    assert_eq!((&restored["throttles"], &restored["tokens"]), (&json!([brake["id"]]), &json!(["on-call"])));
    let server =
        fresh.start(&mut fresh.command(&["serve", "--listen", &address, "--admin-listen", "127.0.0.1:0"]));

    app.comes_to_hold(restored["revision"].as_u64());
    assert_eq!(
        (app.0.status().throttles.len(), &server.document()["policy"]["max_attempts"]),
        (1, &json!(2))
    );
    assert_eq!(
        fresh.json(&["history"])["revisions"].as_array().unwrap()[1..],
        history["revisions"].as_array().unwrap()[..]
    );
    let header = format!("authorization: Bearer {}\r\n", token["token"].as_str().unwrap());
    assert_eq!(http(&server.admin, "GET /v1/status", &header, "").status, 200);
}

#[test]
fn neither_command_replaces_anything_or_passes_on_damage() {
    let (site, fresh) = (Site::new(), Site::new());
    let backup = site.beside("backup");
    site.run(&["backup", &backup]).refused_with("not a data folder");
    let server = site.serve();
    site.json(&["backup", &backup]);
    site.run(&["backup", &backup]).refused_with("replaces nothing");
    site.run(&["restore", &backup]).refused_with("already running");
    drop(server);
    site.run(&["restore", &backup]).refused_with("replaces nothing");

    for name in ["history.db", "signing-key"] {
        let path = Path::new(&backup).join(name);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() / 2]).unwrap();
        fresh.run(&["restore", &backup]).refused_with(name);
        fs::write(&path, whole).unwrap();
    }
    fresh.run(&["restore", &site.beside("nowhere")]).refused_with("not a data folder");
    fresh.json(&["restore", &backup]);
}
