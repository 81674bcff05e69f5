//! A retry storm on loopback, and the switch that ends it.

mod api;
mod chart;
mod fleet;
mod report;
mod switch;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use tokio::runtime::Runtime;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};

use crate::api::{Api, Counts};
use crate::chart::Chart;
use crate::switch::ConfigServer;

/// The longest that the drill waits for the switch to work.
const PATIENCE_SECONDS: u32 = 30;

/// Starts a config server, an API and a fleet of real clients on loopback; breaks the API for a moment; and
/// ends the storm that follows.
#[derive(Parser)]
#[command(name = "teto-drill", version)]
struct Options {
    /// How many clients share the load
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=1000))]
    clients: u32,
    /// What the operator does about the storm
    #[arg(long, value_enum, default_value_t = Switch::Brake)]
    switch: Switch,
    /// Leave the API broken, so that only the switch can stop the retries
    #[arg(long)]
    stay_broken: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    /// Run `teto-config brake`, and later `teto-config lift`
    Brake,
    /// Edit policy.toml, and later undo the edit
    Edit,
    /// Nothing, to show that the storm does not end by itself
    None,
}

struct Drill {
    api: Arc<Api>,
    chart: Chart,
    began: Instant,
    second: u32,
    acts: report::Acts,
}

impl Drill {
    fn act(&mut self, name: &'static str, announcement: &str) -> Result<Instant> {
        let now = Instant::now();
        self.acts.push((name, now));
        self.chart.event(announcement)?;
        Ok(now)
    }

    async fn tick(&mut self) -> Result<Counts> {
        let from = self.began + Duration::from_secs(self.second.into());
        let to = from + Duration::from_secs(1);
        sleep_until(to).await;
        self.second += 1;
        let counts = self.api.counts(from, to);
        self.chart.row(self.second, counts, self.api.queued())?;
        Ok(counts)
    }

    async fn watch(&mut self, seconds: u32) -> Result<()> {
        for _ in 0..seconds {
            self.tick().await?;
        }
        Ok(())
    }

    /// Returns when the first of `in_a_row` such seconds ended, or `None` if they never came.
    async fn watch_until(
        &mut self,
        in_a_row: u32,
        holds: impl Fn(Counts, usize) -> bool,
    ) -> Result<Option<Instant>> {
        let mut streak = 0;
        for _ in 0..PATIENCE_SECONDS {
            streak = if holds(self.tick().await?, self.api.queued()) { streak + 1 } else { 0 };
            if streak == in_a_row {
                return Ok(Some(self.began + Duration::from_secs((self.second + 1 - in_a_row).into())));
            }
        }
        Ok(None)
    }

    fn report(&self) -> Result<()> {
        Ok(report::acts(&self.chart, &self.api, &self.acts, Instant::now())?)
    }
}

async fn run(options: Options) -> Result<()> {
    let (open_files, needed) = (teto_config::raise_open_file_limit(), u64::from(options.clients) * 6 + 1500);
    ensure!(
        open_files >= needed,
        "the drill needs {needed} open files and may have {open_files}; raise `ulimit -Hn`"
    );
    let (chart, config, api) = (Chart::new(), ConfigServer::start()?, Api::start().await?);
    let fleet = Arc::new(fleet::build(options.clients, &api.url, &config).await?);
    chart.line(format_args!(
        "{} Teto clients make {} calls a second to an API that can serve {}.\n\
         Their app has a bug: it tries each call {} times, on top of Teto's own retries.\n",
        fleet.len(),
        fleet::CALLS_PER_SECOND,
        api::CAPACITY_PER_SECOND,
        fleet::APP_TRIES,
    ))?;
    chart.heading()?;
    tokio::spawn(fleet::use_the_app(fleet.clone()));
    let mut drill = Drill { api: api.clone(), chart, began: Instant::now(), second: 0, acts: Vec::new() };

    drill.act("healthy", "All is well.")?;
    drill.watch(3).await?;
    api.set_broken(true);
    drill.act("fault", "A dependency fails: the API is ten times slower.")?;
    drill.watch(3).await?;
    if !options.stay_broken {
        api.set_broken(false);
        drill.act("storm, fault over", "The fault is over. Only the retries keep the API down now.")?;
    }
    drill.watch(8).await?;

    let switched = match options.switch {
        Switch::None => {
            drill.watch(16).await?;
            return drill.report();
        }
        Switch::Brake => drill.act("switch on", &format!("$ teto-config {}", switch::BRAKE.join(" ")))?,
        Switch::Edit => {
            drill.act("switch on", &format!("policy.toml: {}", switch::NO_RETRIES.replace('\n', ", ")))?
        }
    };
    let braking = options.switch == Switch::Brake;
    block_in_place(|| {
        if braking { config.command(&switch::BRAKE) } else { config.write_policy(switch::NO_RETRIES) }
    })?;
    let settled = match options.stay_broken {
        true => drill.watch_until(10, |counts, _| counts.retries == 0).await?,
        false => {
            drill
                .watch_until(2, |counts, queued| {
                    counts.retries == 0 && queued < api::CAPACITY_PER_SECOND / 10
                })
                .await?
        }
    };

    let lifted = Instant::now();
    if settled.is_some() && !options.stay_broken {
        drill.act(
            "switch off",
            &if braking {
                format!("$ teto-config {}", switch::LIFT.join(" "))
            } else {
                "policy.toml: as before".to_owned()
            },
        )?;
        block_in_place(|| if braking { config.command(&switch::LIFT) } else { config.write_policy("") })?;
        drill.watch(4).await?;
    }
    drill.report()?;
    report::retries_after(&drill.chart, &api, switched, lifted)?;
    match settled {
        None => bail!("the switch did not end the storm within {PATIENCE_SECONDS} s"),
        Some(_) if options.stay_broken => Ok(()),
        Some(at) => Ok(drill.chart.line(format_args!(
            "The API had recovered {:.0} s after the switch, with no new release of the app.",
            (at - switched).as_secs_f64()
        ))?),
    }
}

fn main() -> ExitCode {
    if let Some(code) = switch::run_as_config_program() {
        return code;
    }
    let options = Options::parse();
    let until_interrupted = async {
        tokio::select! {
            done = run(options) => done,
            // Leaving this way removes the server's folder.
            _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        }
    };
    match Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(until_interrupted)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
