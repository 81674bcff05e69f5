//! Types the manual's own commands, in its order, against real clients.

use std::collections::VecDeque;
use std::fs;

use serde_json::Value;
use teto::Priority::{Critical, Normal, Sheddable};
use teto_tests::{Reply, eventually};

use crate::app::App;
use crate::pages::blocks;
use crate::rig::*;

const RUNBOOK: &str = "docs/runbook.md";

struct OnCall {
    lines: VecDeque<String>,
    server: String,
    token: String,
}

impl OnCall {
    /// The next command, which must be a `name`, with `blanks` filled in.
    #[track_caller]
    fn words(&mut self, name: &str, blanks: &[(&str, &str)]) -> Vec<String> {
        let line = self.lines.pop_front().unwrap();
        let words = shlex::split(line.strip_prefix("teto-config ").unwrap()).unwrap();
        assert_eq!(words[0], name);
        let filled = |word: String| blanks.iter().find(|it| it.0 == word).map_or(word, |it| it.1.to_owned());
        words.into_iter().map(filled).collect()
    }

    #[track_caller]
    fn types(&mut self, name: &str, blanks: &[(&str, &str)]) -> Value {
        let mut command = program();
        command.args(self.words(name, blanks)).args(["--json", "--server", &self.server]);
        // There is no terminal to confirm at.
        run(command.args((name == "throttle").then_some("--yes")).env("TETO_TOKEN", &self.token)).json()
    }
}

#[test]
fn the_runbook_ends_a_storm() {
    let (site, api) = (Site::new(), teto_tests::Server::new([Reply::status(503)]));
    let export = site.beside("export");
    let server = site.serve_with(&["--export", &export]);
    let mut on_call = OnCall {
        lines: blocks(RUNBOOK, "sh").concat().lines().map(str::to_owned).collect(),
        server: format!("http://{}", server.admin),
        token: site.json(&["token", "add", "on-call"])["token"].as_str().unwrap().to_owned(),
    };
    let [faulty, fixed] =
        ["2.3.1", "2.4.0"].map(|version| App::new(version, &server.config_url(), &server.keys));
    let all_hear =
        |changed: &Value| [&faulty, &fixed].map(|app| app.comes_to_hold(changed["revision"].as_u64()));
    // An app's own loop: three tries of one call. Returns the requests that the API got, and the last stop.
    let looped = |app: &App, priority| {
        let (before, url) = (api.count(), format!("{}/pay/{}", api.url(), getrandom::u64().unwrap()));
        let [.., stop] = [(); 3].map(|()| app.call(&url, priority));
        (api.count() - before, stop)
    };
    assert_eq!(looped(&faulty, Normal), (12, "attempts_exhausted"));
    assert_eq!(api.header("x-tentativa")[..4], ["0", "1", "2", "3"]);

    let brake = on_call.types("brake", &[]);
    let id = brake["id"].as_str().unwrap();
    all_hear(&brake);
    assert_eq!(looped(&faulty, Normal), (1, "repeated"));
    assert!(api.header("x-teto").pop().unwrap().contains(&format!("rev={}", brake["revision"])));

    assert_eq!(on_call.types("status", &[])["delivery"]["up_to_date"], true);
    let host = on_call.types("status", &[("https://config.example.com/v1/config", &server.config_url())]);
    assert_eq!((&host["revision"], &host["up_to_date"]), (&brake["revision"], &true.into()));
    assert_eq!(on_call.types("explain", &[])["settings"][0]["source"], format!("throttle {id}"));

    all_hear(&on_call.types("throttle", &[]));
    assert_eq!([Sheddable, Normal].map(|priority| looped(&fixed, priority).0), [0, 1]);
    all_hear(&on_call.types("throttle", &[]));
    let sent = |priority| {
        (0..60).filter(|n| fixed.call(&format!("{}/{priority}/{n}", api.url()), priority) != "shed").count()
    };
    assert!((1..60).contains(&sent(Normal)) && sent(Critical) == 60);

    all_hear(&on_call.types("extend", &[("ID", id)]));
    let left = |app: &App| app.0.status().throttles.iter().map(|held| held.remaining.as_secs()).max();
    assert!(left(&faulty) > Some(80 * 60));

    let lifted = on_call.types("lift", &[]);
    let fleet: Vec<_> = (0..12).map(|_| App::new("2.3.1", &server.config_url(), &server.keys)).collect();
    fleet.iter().for_each(|app| app.comes_to_hold(lifted["revision"].as_u64()));
    let waits: Vec<_> = fleet.iter().map(|app| left(app).unwrap_or(0)).collect();
    let (first, last) = (waits.iter().min().unwrap(), waits.iter().max().unwrap());
    assert!(*last <= 300 && last - first > 10, "{waits:?}");
    drop(fleet);
    all_hear(&site.json(&["lift", "--all"]));
    assert_eq!(looped(&faulty, Normal).0, 12);

    let mut policies = Vec::new();
    for (rule, wanted) in blocks(RUNBOOK, "toml").iter().zip([(1, "repeated"), (0, "upgrade_required")]) {
        let before = server.document();
        fs::write(site.path("policy.toml"), site.read("policy.toml") + rule).unwrap();
        eventually("the rule is published", || server.document() != before);
        all_hear(&server.document());
        assert_eq!((looped(&faulty, Normal), looped(&fixed, Normal).0), (wanted, 12));
        policies.push(server.document()["revision"].to_string());
    }

    let history = on_call.types("history", &[]);
    let by_on_call = history["revisions"].as_array().unwrap().iter().filter(|it| it["author"] == "on-call");
    assert_eq!(by_on_call.count(), 5);
    all_hear(&on_call.types("rollback", &[("REVISION", &policies[0])]));
    assert_eq!(looped(&faulty, Normal), (1, "repeated"));

    let (keys, laptop) = (server.keys.clone(), tempfile::tempdir().unwrap());
    drop(server);
    fs::copy(format!("{export}/v1/config"), laptop.path().join("config")).unwrap();
    fs::copy(site.path("spare-key"), laptop.path().join("spare-key")).unwrap();
    let file = |path: &std::path::Path| Reply::status(200).body(fs::read_to_string(path).unwrap());
    let host = teto_tests::Server::new([file(format!("{export}/v1/config").as_ref())]);
    let stranded = App::new("2.4.0", &host.url(), &keys);
    stranded.refresh().unwrap();
    assert_eq!(looped(&stranded, Normal).0, 12);
    let signed = run(program().args(on_call.words("sign", &[])).arg("--json").current_dir(&laptop)).json();
    host.play([file(&laptop.path().join("config"))]);
    stranded.comes_to_hold(signed["revision"].as_u64());
    assert_eq!(looped(&stranded, Normal), (1, "repeated"));
    assert_eq!(on_call.lines, [""; 0]);
}
