use std::fs;
use std::os::unix::fs::symlink;

use teto_tests::{eventually, in_an_hour};

use crate::rig::*;

#[test]
fn every_way_of_saving_is_published_as_one_revision() {
    let site = Site::new();
    let (server, policy) = (site.serve(), site.path("policy.toml"));

    fs::write(&policy, "").unwrap();
    write_attempts(&policy, 1);
    server.publishes_attempts(1);

    write_attempts(&site.path("draft"), 2);
    fs::rename(site.path("draft"), &policy).unwrap();
    server.publishes_attempts(2);

    // As Kubernetes does it: the file is a link through a link to a folder, and that second link is swapped.
    for attempts in [3, 4] {
        let version = site.path(&format!("v{attempts}"));
        fs::create_dir(&version).unwrap();
        write_attempts(&version.join("policy.toml"), attempts);
        symlink(&version, site.path("next")).unwrap();
        fs::rename(site.path("next"), site.path("current")).unwrap();
        if attempts == 3 {
            fs::remove_file(&policy).unwrap();
            symlink("current/policy.toml", &policy).unwrap();
        }
        server.publishes_attempts(attempts);
    }
    let published = || fs::read_to_string(site.log_path()).unwrap().matches("published revision").count();
    eventually("the log catches up", || published() >= 5);
    assert_eq!(published(), 5);
}

#[test]
fn a_bad_or_missing_file_is_reported_and_the_last_good_one_stays() {
    let site = Site::new();
    let server = site.serve();
    write_attempts(&site.path("policy.toml"), 2);
    server.publishes_attempts(2);
    let good = server.document();

    write_attempts(&site.path("policy.toml"), 0);
    eventually("status reports it", || site.run(&["status"]).out.contains("policy.toml:3:16: error"));
    fs::remove_file(site.path("policy.toml")).unwrap();
    eventually("status reports it", || site.run(&["status"]).out.contains("cannot read the file"));
    drop(server);
    let server = site.serve();
    assert_eq!(
        (server.document(), &site.json(&["status"])["policy_file"]["published"]),
        (good.clone(), &false.into())
    );

    write_attempts(&site.path("policy.toml"), 2);
    eventually("status is clean again", || site.json(&["status"])["policy_file"]["published"] == true);
    assert_eq!(server.document(), good, "nothing changed, so there is no new revision");
}

#[test]
fn with_no_good_policy_ever_it_publishes_nothing_but_a_brake() {
    let site = Site::new();
    site.json(&["init"]);
    fs::write(site.path("policy.toml"), "schema =").unwrap();
    let server = site.serve();
    let statuses = || {
        ["GET /healthz", "GET /readyz", "GET /v1/config"]
            .map(|request| http(&server.public, request, "", "").status)
    };
    assert_eq!(statuses(), [200, 503, 503]);
    assert!(site.run(&BRAKE).err.contains("no good policy.toml"));
    assert_eq!(statuses(), [200; 3]);
}

#[test]
fn a_throttle_in_the_file_keeps_its_reason_private_and_stays_lifted() {
    let site = Site::new();
    let server = site.serve();
    let throttle = format!(
        "[[throttles]]\nid = \"sale\"\nreason = \"big sale\"\nlimit.max_attempts = 1\nexpires_at = {}\n",
        in_an_hour()
    );
    let save = |attempts| {
        fs::write(
            site.path("policy.toml"),
            format!("schema = 1\npolicy.max_attempts = {attempts}\n{throttle}"),
        )
        .unwrap();
        server.publishes_attempts(attempts);
        server.document()
    };
    let document = save(2);
    assert!(
        document["throttles"][0]["id"] == "sale" && !document.to_string().contains("big sale"),
        "{document}"
    );
    assert_eq!(site.json(&["status"])["throttles"][0]["reason"], "big sale");
    site.json(&["lift", "sale"]);
    assert_eq!(save(3)["throttles"], serde_json::json!([]));
}

#[test]
fn a_file_nested_as_deeply_as_toml_allows_is_only_a_bad_file() {
    let site = Site::new();
    let _server = site.serve();
    let level = format!("{{{}=", ["a"; 78].join("."));
    fs::write(site.path("policy.toml"), format!("schema = 1\na = {}1{}\n", level.repeat(78), "}".repeat(78)))
        .unwrap();
    eventually("status reports it", || site.run(&["status"]).out.contains("nested too deeply"));
    site.run(&["check"]).refused_with("nested too deeply");
}

#[test]
fn a_save_that_is_under_way_at_start_is_not_published_in_halves() {
    let site = Site::new();
    site.json(&["init"]);
    fs::write(site.path("policy.toml"), "schema = 1\npolicy.deadline_ms = 200").unwrap();
    let server = std::thread::scope(|scope| {
        let starting = scope.spawn(|| site.serve());
        eventually("the server has taken the folder", || site.path("server.lock").exists());
        std::thread::sleep(std::time::Duration::from_millis(150));
        fs::write(site.path("policy.toml"), "schema = 1\npolicy.deadline_ms = 20000\n").unwrap();
        starting.join().unwrap()
    });
    assert_eq!(server.document()["policy"]["deadline_ms"], 20_000);
}
