//! The command line.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand};

/// Publishes the signed policy that Teto clients follow, and throttles them in an emergency.
#[derive(Debug, Parser)]
#[command(name = "teto-config", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The server's data folder
    #[arg(long, global = true, default_value = "teto-data", help_heading = "Common options")]
    pub dir: PathBuf,
    /// Reach the server at this admin URL, with the token in TETO_TOKEN, and not through --dir
    #[arg(long, global = true, value_name = "URL", help_heading = "Common options")]
    pub server: Option<String>,
    /// Print the result as JSON, and any failure but a wrong command line
    #[arg(long, global = true, help_heading = "Common options")]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Fill the folder with a policy.toml, a signing key and an admin token
    Init,
    /// Serve the document, and publish each edit of policy.toml
    Serve(Addresses),
    #[command(flatten)]
    Remote(Box<RemoteCommand>),
    /// Print the document that a policy file would publish, or what is wrong with it
    Check {
        /// A policy file, or a document in a .json file [default: policy.toml in --dir]
        file: Option<PathBuf>,
    },
}

/// The commands that need a running server.
#[derive(Debug, Subcommand)]
pub enum RemoteCommand {
    /// Stop all retries, and refuse for 30 s each repeat of a call that failed
    Brake(Scope),
    /// Tighten chosen limits for a while
    Throttle {
        #[command(flatten)]
        limits: Limits,
        #[command(flatten)]
        scope: Scope,
    },
    /// End a throttle, or all of them
    #[command(group(ArgGroup::new("which").required(true)))]
    Lift {
        /// The throttle's id, as status shows it
        #[arg(group = "which")]
        id: Option<String>,
        /// Every throttle
        #[arg(long, group = "which")]
        all: bool,
        /// Release the clients gradually over this long, such as 60s
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        over: Option<Duration>,
    },
    /// Show the revision, the throttles in force and the state of policy.toml
    Status,
}

#[derive(Debug, Args)]
pub struct Addresses {
    /// Where clients fetch the document
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070", value_parser = address)]
    pub listen: SocketAddr,
    /// Where the other commands reach the server
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7071", value_parser = address)]
    pub admin_listen: SocketAddr,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits (at least one)")]
pub struct Limits {
    /// Attempts per call; 1 means no retries
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<u32>,
    /// The share of calls that may retry
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub retry_percent: Option<f64>,
    /// The least wait before a retry, such as 5s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub min_delay: Option<Duration>,
    /// For this long, a call identical to one that gave up counts as its retry
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub repeat_window: Option<Duration>,
    /// The share of calls to refuse unsent; critical calls are spared unless --priority names them
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub shed_percent: Option<f64>,
    /// Attempts in flight per pool (published, but not enforced by clients of this version)
    #[arg(long, value_name = "N")]
    pub max_concurrent: Option<u32>,
}

/// For how long, why, and for whom.
#[derive(Debug, Args)]
#[command(next_help_heading = "For how long, and why")]
pub struct Scope {
    /// How long it lasts, such as 30m; 24h at most
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    pub duration: Duration,
    /// Why; this stays on the server
    #[arg(long)]
    pub reason: String,
    /// When it ends, release the clients gradually over this long
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub release: Option<Duration>,
    /// Do not ask before shedding calls
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Args)]
#[command(
    next_help_heading = "Who is affected (default: everyone; commas part alternatives, except in a RANGE)"
)]
pub struct Target {
    /// An app's name
    #[arg(long, value_delimiter = ',')]
    pub app: Vec<String>,
    /// App versions, such as ">=2.3, <2.4"
    #[arg(long, value_name = "RANGE")]
    pub app_version: Option<String>,
    /// Teto versions, written the same way
    #[arg(long, value_name = "RANGE")]
    pub sdk_version: Option<String>,
    /// Such as android, ios, web or rust
    #[arg(long, value_delimiter = ',')]
    pub platform: Vec<String>,
    /// A partner's name
    #[arg(long, value_delimiter = ',')]
    pub partner: Vec<String>,
    /// A host with no port; *.example.com matches the names below it
    #[arg(long, value_delimiter = ',')]
    pub host: Vec<String>,
    /// Whole leading segments of the path, such as /payments
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    pub path_prefix: Vec<String>,
    /// An HTTP method
    #[arg(long, value_delimiter = ',')]
    pub method: Vec<String>,
    /// The name that the app gave the call
    #[arg(long, value_delimiter = ',')]
    pub operation: Vec<String>,
    /// critical, normal or sheddable
    #[arg(long, value_delimiter = ',')]
    pub priority: Vec<String>,
    /// A stable share of installs
    #[arg(long, value_parser = percent)]
    pub percent: Option<f64>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "expected an address and a port, such as 127.0.0.1:7070".to_owned())
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or_else(|| "expected a number from 0 to 100".to_owned())
}
