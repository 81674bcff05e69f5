//! A fault, the storm that Teto clients with a faulty app make of it, and the switch.

use anyhow::{Result, bail};
use tokio::task::block_in_place;
use tokio::time::Instant;

use crate::api::{self, Api};
use crate::chart::Chart;
use crate::switch::{self, ConfigServer};
use crate::watch::{Drill, PATIENCE_SECONDS};
use crate::{Options, Switch, fleet, report};

pub async fn run(options: &Options) -> Result<()> {
    let (chart, config, api) =
        (Chart::new(), ConfigServer::start(options.policy.as_deref())?, Api::start().await?);
    let fleet = fleet::build(options.clients, &api.url, &config).await?;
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
    let mut drill = Drill::new(api.clone(), chart);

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
    if options.figures {
        report::figures(&drill.chart, &api, &fleet, switched, lifted)?;
    }
    match settled {
        None => bail!("the switch did not end the storm within {PATIENCE_SECONDS} s"),
        Some(_) if options.stay_broken => Ok(()),
        Some(at) => Ok(drill.chart.line(format_args!(
            "The API had recovered {:.0} s after the switch, with no new release of the app.",
            (at - switched).as_secs_f64()
        ))?),
    }
}
