//! Samples the run once a second, for the plots and for whoever is watching.

use std::{io::IsTerminal, sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::Run;

const TICK: Duration = Duration::from_secs(1);
/// A log gets one line in this many, and a terminal one line that changes.
const TICKS_PER_LOG_LINE: u32 = 5;

pub async fn follow(run: Arc<Run>) {
    let shown = !run.options.quiet;
    let live = std::io::stderr().is_terminal();
    if shown {
        let (name, connections) = (&run.workload.name, run.options.connections);
        eprintln!("loading: {name}, {connections} connections");
    }
    let started = Instant::now();
    let (mut failed, mut retried) = (0, 0);
    for tick in 1.. {
        tokio::select! {
            () = tokio::time::sleep_until(started + TICK * tick) => {}
            () = run.pacer.stopped() => break,
        }
        let point = run.recorder.sample(started.elapsed());
        failed += point.failed;
        retried += point.retried;
        let line = format!(
            "{:>5.0}s {:>7.0} calls/s  p50 {:.2} ms  p99 {:.2} ms  {failed} failed  {retried} retries  {} violations",
            point.until_seconds,
            point.per_second(point.succeeded),
            point.p50_ms,
            point.p99_ms,
            run.recorder.violation_count(),
        );
        if shown && live {
            eprint!("\r{line}\x1b[K");
        } else if shown && tick % TICKS_PER_LOG_LINE == 0 {
            eprintln!("{line}");
        }
    }
    if shown && live {
        eprint!("\r\x1b[K");
    }
}
