//! A READ: load, call, render.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Reply,
    admit::Admitted,
    exchange::exchange,
    handles::conclude,
    rounds,
    snapshot::{Snapshot, check_throttle},
};
use crate::error::CallError;

/// How long a call that needs nothing else from the store waits to be counted.
const COUNTING_PATIENCE: Duration = Duration::from_millis(500);

pub async fn run(admitted: &Admitted<'_>) -> Result<Reply, CallError> {
    admitted.check_expiry()?;
    let snapshot = if admitted.handles.is_empty() {
        take_tokens(admitted).await?;
        Snapshot::default()
    } else {
        Snapshot::read(admitted, &admitted.meters(), &[]).await?
    };
    snapshot.check_handles(admitted)?;
    admitted.round.check(admitted, &snapshot)?;

    let answer = exchange(admitted, &snapshot, &admitted.round.input)
        .await
        .map_err(|failure| failure.error)?;
    if let Some(request) = answer.input_request {
        return rounds::ask_for_worker(admitted, &snapshot, request);
    }
    let (output, _) = conclude(admitted, &answer, false)?;
    Ok(Reply::Done { output, replayed: false })
}

/// Applies the rate limits, unless the store is away: such calls go on without it.
pub async fn take_tokens(admitted: &Admitted<'_>) -> Result<(), CallError> {
    let meters = admitted.meters();
    if meters.is_empty() {
        return Ok(());
    }
    let now = Instant::now();
    let patience = COUNTING_PATIENCE.min(admitted.deadline.duration_since(now) / 2);
    let reading = admitted.frontend.store.read(&[], &meters, now + patience).await;
    check_throttle(reading.ok().and_then(|reading| reading.throttled))
}
