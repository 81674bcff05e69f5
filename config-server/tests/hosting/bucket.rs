//! Uploads with rclone to SeaweedFS's S3 endpoint.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use teto_tests::eventually;

use crate::fleet::{BRIEFLY, Host};
use crate::pages::blocks;
use crate::parts::{Daemon, Port};
use crate::rig::*;

/// Its own parts have two ports each: one for HTTP and one for gRPC.
struct Seaweed {
    store: Option<Daemon>,
    ports: [(&'static str, Port, Port); 4],
    folder: TempDir,
}

impl Seaweed {
    fn start() -> Self {
        let ports = ["master", "volume", "filer", "s3"].map(|part| (part, Port::new(), Port::new()));
        let mut seaweed = Self { store: None, ports, folder: tempfile::tempdir().unwrap() };
        let [stores @ .., (_, s3, _)] = &seaweed.ports;
        let mut weed = seaweed.weed(
            "server -filer -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
             -master.volumeSizeLimitMB=8 -volume.max=32 -volume.minFreeSpace=0 -filer.localSocket=filer.sock",
        );
        for (part, http, grpc) in stores {
            weed.arg(format!("-{part}.port={}", http.number()));
            weed.arg(format!("-{part}.port.grpc={}", grpc.number()));
        }
        let path = seaweed.folder.path();
        seaweed.store = Some(Daemon::start(&mut weed, &stores[2].2, path.join("store.log")));

        let credentials = json!([{ "accessKey": "id", "secretKey": "secret" }]);
        let identities = json!({ "identities": [
            { "name": "anonymous", "actions": ["Read"] },
            { "name": "uploader", "actions": ["Admin", "Read", "Write", "List"], "credentials": credentials },
        ] });
        fs::write(path.join("s3.json"), identities.to_string()).unwrap();
        let remote = "[s3]\ntype = s3\nprovider = SeaweedFS\naccess_key_id = id\nsecret_access_key = secret";
        fs::write(path.join("rclone.conf"), format!("{remote}\nendpoint = http://{}\n", s3.address()))
            .unwrap();
        seaweed
    }

    fn weed(&self, words: &str) -> Command {
        let mut weed = Command::new("weed");
        weed.args(words.split_whitespace()).current_dir(&self.folder).env("TMPDIR", self.folder.path());
        weed
    }

    /// A process of its own, since the store takes long to start again.
    fn open_endpoint(&self) -> Daemon {
        let [.., (_, filer, filer_grpc), (_, http, grpc)] = &self.ports;
        let mut weed =
            self.weed("s3 -ip.bind=127.0.0.1 -port.iceberg=0 -config=s3.json -localSocket=s3.sock");
        weed.arg(format!("-filer={}.{}", filer.address(), filer_grpc.number()));
        weed.args([format!("-port={}", http.number()), format!("-port.grpc={}", grpc.number())]);
        Daemon::start(&mut weed, http, self.folder.path().join("s3.log"))
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.store = None;
        // No option moves these.
        for (part, _, grpc) in &self.ports {
            let _ = fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", grpc.number()));
        }
    }
}

fn documented_upload(site: &Site) -> String {
    let command = blocks("docs/deployment.md", "sh").into_iter().find(|it| it.starts_with("rclone "));
    command.expect("the page gives the command").replace("/srv/teto-config", &site.beside("export"))
}

#[test]
fn clients_read_from_the_bucket_and_a_failed_upload_is_shown_and_lands_later() {
    let (site, seaweed) = (Site::new(), Seaweed::start());
    let (endpoint, remotes) = (seaweed.open_endpoint(), seaweed.folder.path().join("rclone.conf"));
    eventually("the bucket is made", || {
        run(Command::new("rclone").args(["mkdir", "s3:my-bucket"]).env("RCLONE_CONFIG", &remotes)).ok
    });
    let serve = ["serve", "--export", &site.beside("export"), "--on-publish", &documented_upload(&site)];
    let server = site.start(site.command(&serve).args(ANY_PORTS).env("RCLONE_CONFIG", &remotes));
    let host = Host { base: format!("http://{}/my-bucket", seaweed.ports[3].1.address()), certificate: None };
    let metric = |name: &str| {
        let page = http(&server.admin, "GET /metrics", "", "").body;
        let name = format!("teto_config_delivery_{name} ");
        page.lines().find_map(|line| line.strip_prefix(&name)?.parse::<f64>().ok()).unwrap()
    };

    host.passes_the_check(&site);
    let fetched = host.get("/v1/config");
    assert_eq!(
        [fetched.header("cache-control"), fetched.header("content-type")],
        [BRIEFLY, "application/jose"]
    );
    let app = host.app(&server.key);
    app.gets(&server.document());
    assert_eq!(app.attempts(), 2);

    drop(endpoint);
    let (failures, braked) = (metric("failures_total"), site.run(&[&BRAKE[..], &["--json"]].concat()));
    let brake = braked.json();
    assert!(brake["delivered"] == false && braked.err.contains("the fleet has not got"), "{}", braked.err);
    eventually("status shows the cause", || {
        let status = site.run(&["status"]).out;
        status.contains("FAILING") && status.contains("connection refused")
    });
    assert!(metric("up_to_date") == 0.0 && metric("failures_total") > failures);
    assert_eq!(app.attempts(), 2);

    let _endpoint = seaweed.open_endpoint();
    app.gets(&brake);
    assert_eq!(app.attempts(), 1);
    eventually("the failure is cleared", || metric("up_to_date") == 1.0);

    // These have one size, so an upload that skipped what looks unchanged would lose them.
    for _ in 0..3 {
        app.gets(&site.json(&["extend", brake["id"].as_str().unwrap(), "--for", "1m"]));
    }
    host.passes_the_check(&site);
}
