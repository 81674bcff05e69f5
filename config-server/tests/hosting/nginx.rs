//! Runs a file of `deploy/nginx`, with a port, a certificate and paths of the test's own.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::fleet::Host;
use crate::parts::{Daemon, Port, output_of, shipped};

const SELF_SIGNED: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
    -keyout privkey.pem -out fullchain.pem";

const MAIN: &str = "daemon off; pid pid; error_log stderr; events {}
    http {
        access_log off;
        client_body_temp_path body; proxy_temp_path proxy;
        fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
        include site.conf;
    }";

pub struct Nginx {
    pub host: Host,
    _running: (Daemon, Port, TempDir),
}

impl Nginx {
    pub fn start(file: &str, changes: &[(&str, &str)]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::new());
        let (path, listen) = (folder.path(), format!("listen {}", port.address()));
        output_of(Command::new("openssl").args(SELF_SIGNED.split_whitespace()).current_dir(path));
        let changes = [changes, &[("listen 443", &listen), ("/etc/ssl/teto/", "")]].concat();
        fs::write(path.join("site.conf"), shipped(&format!("deploy/nginx/{file}"), &changes)).unwrap();
        fs::write(path.join("nginx.conf"), MAIN).unwrap();

        let mut nginx = Command::new("nginx");
        let daemon = Daemon::start(nginx.args(["-c", "nginx.conf", "-p"]).arg(path), &port, path.join("log"));
        let certificate = Some(path.join("fullchain.pem"));
        let host = Host { base: format!("https://{}", port.address()), certificate };
        Self { host, _running: (daemon, port, folder) }
    }
}
