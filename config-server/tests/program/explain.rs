use std::fs;

use serde_json::{Value, json};
use teto_tests::eventually;

use crate::app::App;
use crate::rig::*;

const POLICY: &str = r#"schema = 1
policy.max_attempts = 3
[[rules]]
when = { app = "shop", version = "<2.4", platform = "android", path_prefix = "/pay" }
set = { deadline_ms = 5000 }
[[rules]]
when = { method = "POST", partner = "acme", operation = "checkout", priority = "critical" }
set = { max_attempts = 2 }
"#;

fn explain(site: &Site, flags: &str) -> Ran {
    let usual = "explain --json --app shop --platform android --url https://api.example.com/pay/1";
    site.run(&usual.split(' ').chain(flags.split(' ')).collect::<Vec<_>>())
}

fn setting(settings: &Value, name: &str) -> String {
    let found = settings.as_array().unwrap().iter().find(|setting| setting["name"] == name).unwrap();
    format!("{} from {}", found["value"].as_str().unwrap(), found["source"].as_str().unwrap())
}

#[test]
fn it_agrees_with_a_real_client_before_during_and_after_serving() {
    let site = Site::new();
    site.json(&["init"]);
    fs::write(site.path("policy.toml"), POLICY).unwrap();
    let of = |flags: &str, name| setting(&explain(&site, flags).json()["settings"], name);
    assert_eq!(of("--app-version 2.3.1", "deadline_ms"), "5000 from document rules[0]");
    assert_eq!(of("--app-version 2.10", "deadline_ms"), "20000 from default");
    let checkout = "--app-version 3 --method post --partner acme --operation checkout --priority critical";
    assert_eq!(of(checkout, "max_attempts"), "2 from document rules[1]");

    let server = site.serve();
    site.json(&["throttle", "--min-delay", "2s", "--for", "1h", "--reason", "x", "--platform", "android"]);
    let app = App::new("2.3.1", &server.config_url(), &server.keys);
    app.refresh().unwrap();
    let (real, told) = (
        app.0.explain(app.0.get("https://api.example.com/pay/1")).unwrap(),
        explain(&site, "--app-version 2.3.1").json(),
    );
    for it in real.settings.iter().filter(|it| it.source != teto::Source::App) {
        assert_eq!(setting(&told["settings"], it.name), format!("{} from {}", it.value, it.source));
    }
    assert_eq!(told["revision"], json!(real.revision));

    fs::write(site.path("policy.toml"), "broken").unwrap();
    eventually("the file is refused", || site.json(&["status"])["policy_file"]["published"] == false);
    drop(server);
    assert_eq!(explain(&site, "--app-version 2.3.1").json(), told);
    let file = site.path("policy.toml").display().to_string();
    explain(&site, &format!("--app-version 1 --file {file}")).refused_with("policy.toml:1");
    let bare_host =
        ["explain", "--app", "a", "--app-version", "1", "--platform", "ios", "--url", "example.com"];
    site.run(&bare_host).refused_with("absolute http or https URL");
}

#[test]
fn what_holds_only_some_installs_is_shown_apart() {
    let site = Site::new();
    let _server = site.serve();
    let rare = site.json(&[&BRAKE[..], &["--percent", "0.1"]].concat());
    site.json(&[&BRAKE[..], &["--percent", "50", "--app", "bank"]].concat());
    let leaving = site.json(&["throttle", "--max-attempts", "2", "--for", "1h", "--reason", "x"]);
    site.json(&["lift", leaving["id"].as_str().unwrap(), "--over", "10m"]);

    let told = explain(&site, "--app-version 1").json();
    assert_eq!(setting(&told["settings"], "max_attempts"), "4 from default");
    let [first, second] = &told["exceptions"].as_array().unwrap()[..] else { panic!("{told}") };
    for (exception, installs, attempts, by) in
        [(first, "0.1% of installs", 1, rare), (second, "not released yet", 2, leaving)]
    {
        assert!(exception["installs"].as_str().unwrap().contains(installs));
        let id = by["id"].as_str().unwrap();
        assert_eq!(setting(&exception["settings"], "max_attempts"), format!("{attempts} from throttle {id}"));
    }
}
