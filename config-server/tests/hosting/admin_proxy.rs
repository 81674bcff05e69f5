use crate::nginx::Nginx;
use crate::rig::*;

#[test]
fn commands_and_the_console_work_over_tls_and_the_metrics_stay_private() {
    let site = Site::new();
    let server = site.serve();
    let nginx = Nginx::start("admin.conf", &[("127.0.0.1:7071", &server.admin)]);
    let (host, token) = (&nginx.host, site.json(&["token", "add", "on-call"]));
    let remote = |words: &[&str]| {
        let mut command = program();
        command.args(words).args(["--json", "--server", &host.base]);
        command.env("TETO_TOKEN", token["token"].as_str().unwrap());
        command
    };

    run(&mut remote(&BRAKE)).refused_with("certificate");
    let brake = host.run(&mut remote(&BRAKE)).json();
    assert_eq!((&brake["author"], &brake["revision"]), (&"on-call".into(), &server.document()["revision"]));
    assert_eq!(host.run(&mut remote(&["lift", "--all"])).json()["lifted"][0], brake["id"]);
    host.run(remote(&BRAKE).env("TETO_TOKEN", "wrong")).refused_with("token");

    let (page, direct) = (host.get("/"), http(&server.admin, "GET /", "", ""));
    assert_eq!((page.status, &*page.body), (200, direct.body.as_bytes()));
    assert_eq!(page.header("content-security-policy"), direct.header("content-security-policy"));
    assert_eq!(page.header("strict-transport-security"), "max-age=31536000");

    assert_eq!(http(&server.admin, "GET /metrics", "", "").status, 200);
    for path in ["/metrics", "/metrics?x", "//metrics"] {
        assert_eq!(host.get(path).status, 404, "{path}");
    }
}

#[test]
fn other_networks_are_turned_away() {
    let site = Site::new();
    let server = site.serve();
    let nginx = Nginx::start("admin.conf", &[("127.0.0.1:7071", &server.admin), ("allow 127.0.0.1;", "")]);
    assert_eq!(nginx.host.get("/").status, 403);
}
