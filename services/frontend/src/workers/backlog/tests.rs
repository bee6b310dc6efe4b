//! A simulated worker, which serves calls in order and skips those whose time has passed.

use std::{collections::BTreeMap, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::Queue;

/// Times are in seconds. The closures get the time of a call's arrival.
#[derive(Clone, Copy)]
struct Load {
    threads: usize,
    budget: f64,
    rate: fn(f64) -> f64,
    /// Also gets a random number between 0 and 1.
    work: fn(f64, f64) -> f64,
}

#[derive(Debug, Default)]
struct Tally {
    succeeded: u32,
    late: u32,
    refused: u32,
}

const SECONDS: f64 = 400.0;
/// More threads than any of these loads can use.
const PLENTY: usize = 1000;

fn exponential(mean: f64, random: f64) -> f64 {
    -mean * (1.0 - random).ln()
}

/// The same load, with different luck each time.
fn simulate(load: Load) -> impl Iterator<Item = Tally> {
    (0..5).map(move |seed| run(load, seed))
}

fn run(Load { threads, budget, rate, work }: Load, seed: u64) -> Tally {
    let (mut queue, mut tally) = (Queue::default(), Tally::default());
    let (mut random, mut now) = (StdRng::seed_from_u64(seed), 0.0);
    let (mut free_at, mut ending) = (vec![0.0_f64; threads], BTreeMap::new());
    let duration = Duration::from_secs_f64;
    for caller in 0.. {
        now += exponential(1.0 / rate(now), random.random());
        if now > SECONDS {
            break;
        }
        let later = ending.split_off(&(duration(now), 0));
        for (ticket, took, succeeded) in std::mem::replace(&mut ending, later).into_values() {
            queue.leave(ticket, Some((took, succeeded)));
        }
        let Some(ticket) = queue.join(caller, duration(budget)) else {
            tally.refused += 1;
            continue;
        };
        let thread = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
        if *thread < now + budget {
            *thread = thread.max(now) + work(now, random.random());
        }
        let (took, succeeded) = ((*thread - now).min(budget), *thread < now + budget);
        *if succeeded { &mut tally.succeeded } else { &mut tally.late } += 1;
        ending.insert((duration(now + took), caller), (ticket, duration(took), succeeded));
    }
    tally
}

#[test]
fn an_overloaded_worker_keeps_its_throughput_and_few_calls_run_out_of_time() {
    let load = |threads, budget, rate, work| Load { threads, budget, rate, work };
    for (peak, load) in [
        (40.0, load(2, 2.0, |_| 80.0, |_, _| 0.05)),
        (40.0, load(2, 2.0, |_| 44.0, |_, random| exponential(0.05, random))),
        (40.0, load(2, 2.0, |_| 400.0, |_, random| exponential(0.05, random))),
        (50.0, load(100, 30.0, |_| 100.0, |_, random| exponential(2.0, random))),
        (25.0, load(2, 2.0, |_| 50.0, |now, _| if now < 10.0 { 0.02 } else { 0.08 })),
    ] {
        for tally in simulate(load) {
            assert!(f64::from(tally.succeeded) > 0.95 * peak * SECONDS, "{peak}: {tally:?}");
            assert!(tally.late < tally.succeeded / 10, "{peak}: {tally:?}");
        }
    }
}

#[test]
fn nothing_is_refused_to_a_worker_that_is_slow_or_busy_but_keeps_up() {
    let load = |threads, rate, work| Load { threads, budget: 30.0, rate, work };
    let bursts = |now: f64| if now % 100.0 > 98.0 { 200.0 } else { 2.0 };
    for (name, load) in [
        ("busy", load(2, |_| 32.0, |_, random| exponential(0.05, random))),
        ("slow", load(PLENTY, |_| 20.0, |_, _| 25.0)),
        ("uneven", load(PLENTY, |_| 10.0, |_, random| 1.0 + 24.0 * random)),
        ("long polls", load(PLENTY, |_| 10.0, |_, random| if random < 0.9 { 25.0 } else { 0.1 })),
        ("bursts", load(PLENTY, bursts, |_, random| 4.0 + 2.0 * random)),
    ] {
        assert_eq!(simulate(load).map(|tally| tally.refused).max(), Some(0), "{name}");
    }
}

#[test]
fn a_worker_that_turns_slow_with_no_queue_is_soon_trusted_again() {
    let work = |now, _| if now < 50.0 { 1.0 } else { 20.0 };
    for tally in simulate(Load { threads: PLENTY, budget: 30.0, rate: |_| 10.0, work }) {
        assert!(tally.refused < tally.succeeded / 5, "{tally:?}");
    }
}
