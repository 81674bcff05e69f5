//! `brake`, `throttle`, `lift` and `status`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::remote::Remote;
use crate::api::{Created, Lift, Lifted, NewThrottle, Status, ThrottleView};
use crate::cli::{Limits, RemoteCommand, Scope, Target};
use crate::clock::{in_words, millis};
use crate::folder::Folder;
use crate::output::Output;
use crate::policy_file::plain_number;
use crate::throttle::sheds;

/// Long enough to outlast an app's own retry loop, short enough that a person's second try gets through.
const BRAKE_REPEAT_WINDOW_MS: u64 = 30_000;

type Table = Map<String, Value>;

pub fn run(command: RemoteCommand, folder: &Folder, server: Option<&str>, output: Output) -> Result<()> {
    let remote = Remote::new(folder, server, output)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match command {
            RemoteCommand::Brake(scope) => {
                let limit =
                    table([("max_attempts", json!(1)), ("repeat_window_ms", json!(BRAKE_REPEAT_WINDOW_MS))]);
                throttle(&remote, limit, scope, output).await
            }
            RemoteCommand::Throttle { limits, scope } => {
                throttle(&remote, limit_of(&limits), scope, output).await
            }
            RemoteCommand::Lift { id, all, over } => lift(&remote, id, all, over, output).await,
            RemoteCommand::Status => status(&remote, output).await,
        }
    })
}

async fn throttle(remote: &Remote, limit: Table, scope: Scope, output: Output) -> Result<()> {
    let when = when_of(&scope.target);
    if sheds(&limit) && !scope.yes {
        confirm_shedding(&limit, &when, scope.duration, output)?;
    }
    let request = NewThrottle {
        when,
        limit,
        duration_ms: millis(scope.duration),
        release_ms: scope.release.map_or(0, millis),
        reason: scope.reason,
        confirm_shedding: true,
    };
    let created: Created = remote.send(remote.request(Method::POST, &["throttles"]).json(&request)).await?;
    created.warnings.iter().for_each(|warning| output.note(format_args!("warning: {warning}")));
    let (revision, throttle) = (created.revision.unwrap_or_default(), &created.throttle);
    let text = format!(
        "Published revision {revision}.\n{}\nTo end it: teto-config lift {} {}",
        describe(throttle),
        throttle.id,
        remote.flag
    );
    output.result(&created, text);
    Ok(())
}

fn confirm_shedding(limit: &Table, when: &Table, duration: Duration, output: Output) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "shedding makes users' calls fail unsent; pass --yes to confirm it");
    output.note(format_args!(
        "This makes {}% of calls fail unsent during the next {}, for {}. Go on? [y/N]",
        limit["shed_percent"],
        in_words(millis(duration)),
        whom(when)
    ));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "not confirmed; nothing was published"
    );
    Ok(())
}

async fn lift(
    remote: &Remote,
    id: Option<String>,
    all: bool,
    over: Option<Duration>,
    output: Output,
) -> Result<()> {
    ensure!(id.as_ref().is_none_or(|id| !id.trim_matches('.').is_empty()), "name a throttle, or pass --all");
    let over_ms = over.map_or(0, millis);
    let path: Vec<_> = ["throttles"].into_iter().chain(id.as_deref()).collect();
    let lifted: Lifted =
        remote.send(remote.request(Method::DELETE, &path).query(&Lift { over_ms, all })).await?;
    let (revision, ids) = (lifted.revision.unwrap_or_default(), lifted.lifted.join(", "));
    let text = match over_ms {
        _ if ids.is_empty() => "No throttle was in force.".to_owned(),
        0 => format!("Lifted {ids}. Revision {revision} is in force."),
        _ => format!("Releasing {ids} over {} at most. Revision {revision} is in force.", in_words(over_ms)),
    };
    output.result(&lifted, text);
    Ok(())
}

async fn status(remote: &Remote, output: Output) -> Result<()> {
    let status: Status = remote.send(remote.request(Method::GET, &["status"])).await?;
    let mut lines = vec![
        match status.revision.zip(status.published_at.as_ref()) {
            Some((revision, at)) => format!("Revision     {revision}, published at {at}"),
            None => "Revision     none: nothing has been published".to_owned(),
        },
        format!("Public key   {}", status.public_key),
        format!("policy.toml  {}", if status.policy_file.published { "published" } else { "NOT published" }),
    ];
    lines.extend(status.policy_file.problems.iter().map(|problem| format!("  {problem}")));
    lines.push(format!("Throttles    {} in force", status.throttles.len()));
    lines.extend(status.throttles.iter().map(describe));
    output.result(&status, lines.join("\n"));
    Ok(())
}

fn describe(throttle: &ThrottleView) -> String {
    let ThrottleView { id, when, limit, expires_at, expires_in_ms, release_ms, reason } = throttle;
    let release = in_words(*release_ms);
    let ends = match (expires_in_ms, release_ms) {
        (0, _) => format!("being released over {release} from {expires_at}"),
        (_, 0) => format!("in {}, at {expires_at}", in_words(*expires_in_ms)),
        _ => format!("in {}, at {expires_at}, then released over {release}", in_words(*expires_in_ms)),
    };
    format!("  {id}  {}\n    for     {}\n    ends    {ends}\n    reason  {reason}", pairs(limit), whom(when))
}

fn whom(when: &Table) -> String {
    if when.is_empty() { "every client".to_owned() } else { pairs(when) }
}

fn pairs(table: &Table) -> String {
    table.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

/// Leaves out the nulls, which stand for flags that were not given.
fn table<const N: usize>(fields: [(&str, Value); N]) -> Table {
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn limit_of(limits: &Limits) -> Table {
    table([
        ("max_attempts", json!(limits.max_attempts)),
        ("retry_percent", json!(limits.retry_percent.and_then(plain_number))),
        ("min_delay_ms", json!(limits.min_delay.map(millis))),
        ("repeat_window_ms", json!(limits.repeat_window.map(millis))),
        ("shed_percent", json!(limits.shed_percent.and_then(plain_number))),
        ("max_concurrent", json!(limits.max_concurrent)),
    ])
}

fn when_of(target: &Target) -> Table {
    let any_of = |values: &[String]| match values {
        [] => Value::Null,
        [one] => one.trim().into(),
        several => several.iter().map(|value| value.trim()).collect(),
    };
    table([
        ("app", any_of(&target.app)),
        ("version", json!(target.app_version)),
        ("sdk_version", json!(target.sdk_version)),
        ("platform", any_of(&target.platform)),
        ("partner", any_of(&target.partner)),
        ("host", any_of(&target.host)),
        ("path_prefix", any_of(&target.path_prefix)),
        ("method", any_of(&target.method)),
        ("operation", any_of(&target.operation)),
        ("priority", any_of(&target.priority)),
        ("percent", json!(target.percent.and_then(plain_number))),
    ])
}
