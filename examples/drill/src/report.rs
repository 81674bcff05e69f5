//! The closing figures, all counted at the API.

use std::io;

use tokio::time::Instant;

use crate::api::{Api, Counts};
use crate::chart::Chart;

/// When each act began. It lasts until the next one.
pub type Acts = Vec<(&'static str, Instant)>;

pub fn acts(chart: &Chart, api: &Api, acts: &Acts, ended: Instant) -> io::Result<()> {
    chart.line("\nCounted at the API    seconds    calls  retries  successes  requests/call")?;
    let ends = acts.iter().skip(1).map(|&(_, began)| began).chain([ended]);
    for (&(name, began), ended) in acts.iter().zip(ends) {
        let Counts { calls, retries, successes } = api.counts(began, ended);
        let (seconds, load) = ((ended - began).as_secs_f64(), (calls + retries) as f64 / calls.max(1) as f64);
        chart.line(format_args!(
            "  {name:<19} {seconds:>7.0} {calls:>8} {retries:>8} {successes:>10} {load:>14.2}"
        ))?;
    }
    chart.line("")
}

/// `until` is when the switch stopped being in force.
pub fn retries_after(chart: &Chart, api: &Api, switched: Instant, until: Instant) -> io::Result<()> {
    let log = api.log();
    let late = log.retries.iter().filter(|time| (switched..until).contains(time));
    let seconds: Vec<_> = late.map(|&time| (time - switched).as_secs_f64()).collect();
    let Some(last) = seconds.last() else { return chart.line("No retry arrived after the switch.") };
    let (count, most) = (seconds.len(), seconds[(seconds.len() * 99).div_ceil(100) - 1]);
    chart.line(format_args!(
        "{count} retries arrived after the switch: 99% within {most:.1} s, the last at {last:.1} s."
    ))
}
