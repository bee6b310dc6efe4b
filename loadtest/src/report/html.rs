//! The report as one page, with no script and nothing to fetch.

use std::fmt::{self, Display, Formatter, Write};

use super::{
    Report,
    plot::{Axis, Plot, Series},
    tables::{Column, Table, rounded},
};
use crate::record::Point;

const HEAD: &str = concat!(
    "<!doctype html><html lang=en><meta charset=utf-8>",
    "<meta name=viewport content='width=device-width,initial-scale=1'>",
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">",
    "<style>",
    include_str!("report.css"),
    "</style>",
);

/// Text that stays text, between tags. Whatever we did not write ourselves goes through this.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

impl Report {
    pub fn html(&self) -> impl Display {
        fmt::from_fn(|f| self.page(f))
    }

    fn page(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verdict = if self.passed { "passed" } else { "failed" };
        let scenario = Escaped(&self.scenario);
        write!(f, "{HEAD}<title>Load test: {scenario}</title>")?;
        write!(f, "<h1>Load test: {scenario} <span class={verdict}>{verdict}</span></h1>")?;
        let target = format!("{} {}", self.server, self.urls.join(", "));
        write!(f, "<p class=setting>{}<br>{}</p>", Escaped(&target), self.setting())?;
        for (class, lines) in [("problem", &self.problems), ("note", &self.notes)] {
            lines
                .iter()
                .try_for_each(|line| write!(f, "<p class={class}>{}</p>", Escaped(line)))?;
        }

        let latency = self.total.latency_ms;
        f.write_str("<dl>")?;
        for (title, value) in [
            ("successful calls a second", rounded(self.total.calls_per_second)),
            ("p50", latency.map_or("-".into(), |l| rounded(l.p50) + " ms")),
            ("p99", latency.map_or("-".into(), |l| rounded(l.p99) + " ms")),
            ("failed calls", self.total.failed.to_string()),
        ] {
            write!(f, "<div><dt>{title}</dt><dd>{value}</dd></div>")?;
        }
        write!(f, "</dl><p>{}</p><div class=plots>", self.checked())?;
        self.plots().iter().try_for_each(|plot| plot.fmt(f))?;
        f.write_str("</div>")?;
        self.tables().iter().try_for_each(|table| write_table(f, table))
    }

    fn plots(&self) -> Vec<Plot> {
        let over_time = |name, value: fn(&Point) -> Option<f64>| {
            let points =
                self.timeline.iter().map(|point| Some((point.until_seconds, value(point)?)));
            Series { name, points: points.collect() }
        };
        let nines = |&(share, ms): &(f64, f64)| Some((-(1.0 - share).log10(), ms));
        let spectrum = self.spectrum.iter().filter(|_| self.total.succeeded > 0).map(nines);
        let mut steps: Vec<_> =
            self.ramp.iter().map(|s| (s.offered_per_second, s.p99_ms)).collect();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));

        let seconds = Axis::Linear("seconds from the start of the warm-up");
        let mut plots = vec![
            Plot::new(
                "Calls a second",
                seconds,
                [
                    over_time("ok", |p| Some(p.per_second(p.succeeded))),
                    over_time("retried", |p| Some(p.per_second(p.retried))),
                    over_time("failed", |p| Some(p.per_second(p.failed))),
                ],
            ),
            Plot::new(
                "Latency, ms",
                seconds,
                [
                    over_time("p50", |p| (p.succeeded > 0).then_some(p.p50_ms)),
                    over_time("p99", |p| (p.succeeded > 0).then_some(p.p99_ms)),
                ],
            ),
            Plot::new(
                "Latency by percentile, ms",
                Axis::Nines,
                [Series { name: "all calls", points: spectrum.collect() }],
            ),
            Plot::new(
                "Latency by rate, ms",
                Axis::Linear("calls offered a second"),
                [Series { name: "p99", points: steps.into_iter().map(Some).collect() }],
            ),
        ];
        plots.retain(|plot| !plot.is_empty());
        plots
    }
}

fn write_table(f: &mut Formatter<'_>, table: &Table) -> fmt::Result {
    let class =
        |column: &Column| if matches!(column, Column::Number(_)) { "number" } else { "text" };
    f.write_str("<div class=table><table><tr>")?;
    for column in &table.columns {
        write!(f, "<th class={}>{}", class(column), column.title())?;
    }
    for row in &table.rows {
        f.write_str("<tr>")?;
        for (column, cell) in table.columns.iter().zip(row) {
            write!(f, "<td class={}>{}", class(column), Escaped(cell))?;
        }
    }
    f.write_str("</table></div>")
}
