//! Decides what a frontend takes on, so that one caller cannot take the service away from another.
//!
//! Memory, calls, streams and each worker's places are [`Pool`]s, which share themselves out among
//! principals. A [`Reservation`] travels with the work or the bytes that it stands for.

mod call;
mod forecast;
mod offload;
mod owner;
mod pool;
mod refusals;
#[cfg(test)]
mod tests;
mod workers;

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    caller::Principal,
    error::CallError,
    json::text::{VALUE_BYTES, estimate_values},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout, timeout_at},
};

pub(crate) use self::{call::CallMemory, workers::Place};
use self::{forecast::Forecasts, owner::Owner, pool::Leave, refusals::Refusals, workers::Workers};
pub use self::{
    offload::{LARGE_BYTES, Movable, offload},
    pool::{Pool, Reservation},
};
use crate::telemetry::Telemetry;

/// A request that takes this much memory is a large one.
pub const LARGE_INPUT_BYTES: usize = 4 * LARGE_BYTES;
/// Requests that take this much get at most half of the memory, all together.
const HALVED_INPUT_BYTES: usize = 64 * 1024;
/// A principal that holds this much has a couple of hundred calls open, or large ones.
const CROWDING_BYTES: usize = 8 << 20;
/// Bounds what one principal's burst of calls can fetch before its size is known, and how long it
/// can keep the store from other callers.
const READS_AT_ONCE: usize = 16;
/// What may be large counts as this many reads. The record of an ACTION or a task always may be.
const LARGE_READS: u32 = 4;
/// What an open connection holds while it has no request, and a listener while it is open.
const CONNECTION_BYTES: usize = 16 * 1024;
const MEMORY: &str = "limits.memory_bytes";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// What the whole process may use.
    pub memory_bytes: usize,
    /// Calls in flight, tasks included.
    pub max_calls: usize,
    /// Listeners, and older clients' calls that wait for a person.
    pub max_streams: usize,
    /// One principal's rate limit, as calls a second and at once.
    pub rate_limit: (f64, u32),
}

pub struct Admission {
    memory: Arc<Pool>,
    calls: Arc<Pool>,
    streams: Arc<Pool>,
    workers: Workers,
    refusals: Refusals,
    forecasts: Forecasts,
    /// For each principal, the turns to read state and records.
    read_turns: Box<[Semaphore]>,
    /// The turn to go past the budget, for one ACTION's reply.
    overdraft: Arc<Semaphore>,
    telemetry: Arc<dyn Telemetry>,
}

impl Admission {
    pub fn new(settings: Settings, telemetry: Arc<dyn Telemetry>) -> Self {
        let admission = Self {
            memory: Pool::new(0),
            calls: Pool::new(0),
            streams: Pool::new(0),
            workers: Workers::default(),
            refusals: Refusals::new(),
            forecasts: Forecasts::new(),
            read_turns: (0..owner::COLUMNS).map(|_| Semaphore::new(READS_AT_ONCE)).collect(),
            overdraft: Semaphore::new(1).into(),
            telemetry,
        };
        admission.configure(settings);
        admission
    }

    /// Applies to all that is asked for from now on. Work that is under way keeps what it has.
    pub fn configure(&self, settings: Settings) {
        // The rest is for the program, the catalog, connections, an overdraft, and memory that the
        // allocator has yet to give back.
        self.memory.set_limit(settings.memory_bytes / 2);
        self.calls.set_limit(settings.max_calls);
        // Idle listeners must not hold the memory that calls need.
        self.streams
            .set_limit(settings.max_streams.min(self.memory.limit() / 4 * 3 / CONNECTION_BYTES));
        self.refusals.set_rate(settings.rate_limit.0, settings.rate_limit.1);
    }

    /// The bytes that are held for callers.
    pub fn memory(&self) -> &Arc<Pool> {
        &self.memory
    }

    /// A place among the calls in flight.
    pub fn call(&self, principal: &Principal) -> Result<Reservation, CallError> {
        self.place(&self.calls, principal, "http.max_calls")
    }

    /// A place for a request that mostly waits: a listener, or a question to a person.
    pub fn stream(&self, principal: &Principal) -> Result<Reservation, CallError> {
        self.place(&self.streams, principal, "http.max_streams")
    }

    /// An empty reservation of memory.
    pub fn account(&self, principal: &Principal) -> Reservation {
        self.memory.empty(Owner::of(principal))
    }

    /// Raises `memory` to `bytes`, for what a caller sends or asks us to keep.
    pub fn reserve(&self, memory: &mut Reservation, bytes: usize) -> Result<(), CallError> {
        let (bytes, leave) = self.terms(bytes);
        if memory.try_raise(bytes, leave) {
            Ok(())
        } else {
            Err(self.refuse(memory.owner(), MEMORY))
        }
    }

    /// [`Self::reserve`], for a sender that can be kept waiting.
    pub async fn reserve_within(
        &self,
        memory: &mut Reservation,
        bytes: usize,
        patience: Duration,
    ) -> Result<(), CallError> {
        let (capped, leave) = self.terms(bytes);
        if !memory.try_raise(capped, leave) {
            let _ = timeout(patience, memory.raise(capped, leave)).await;
        }
        self.reserve(memory, bytes)
    }

    /// Waits until a task's record may be read. Keep what it returns until the record has its room.
    pub async fn turn_to_read_record(
        &self,
        principal: &Principal,
        deadline: Instant,
    ) -> Result<SemaphorePermit<'_>, CallError> {
        self.read_turn(Owner::of(principal), LARGE_READS, deadline).await
    }

    async fn read_turn(
        &self,
        owner: Owner,
        reads: u32,
        deadline: Instant,
    ) -> Result<SemaphorePermit<'_>, CallError> {
        let turns = &self.read_turns[owner.columns()[0]];
        if let Ok(turn) = turns.try_acquire_many(reads) {
            return Ok(turn);
        }
        let turn = Box::pin(timeout_at(deadline, turns.acquire_many(reads))).await;
        turn.ok().and_then(Result::ok).ok_or_else(CallError::deadline_exceeded)
    }

    /// How many connections there is memory to keep open, whether or not they are in use.
    pub fn connections(&self) -> usize {
        self.memory.limit() / 3 / CONNECTION_BYTES + self.streams.used()
    }

    /// Counts a request that was refused, for whatever reason, against its sender's rate.
    pub fn count_refusal(&self, principal: &Principal) {
        self.refusals.count(Owner::of(principal));
    }

    /// Fails if the sender's refused requests have used up its rate.
    pub fn check_rate(&self, principal: &Principal) -> Result<(), CallError> {
        self.refusals
            .wait(Owner::of(principal))
            .map_or(Ok(()), |wait| Err(CallError::too_fast(wait)))
    }

    /// Whether the principal has so much under way, or is refused so often, that its requests should
    /// give way to those of others.
    pub fn is_crowding(&self, principal: &Principal) -> bool {
        let owner = Owner::of(principal);
        self.memory.held_by(owner) >= CROWDING_BYTES || self.refusals.has_recent(owner)
    }

    /// Large input is held to half, which leaves room for the calls that it leads to. It counts for
    /// a quarter at most, so that any request within the limits can run on an idle frontend.
    fn terms(&self, bytes: usize) -> (usize, Leave) {
        let leave = if bytes < HALVED_INPUT_BYTES { Leave::Little } else { Leave::Half };
        (bytes.min(self.memory.limit() / 4), leave)
    }

    fn place(
        &self,
        pool: &Arc<Pool>,
        principal: &Principal,
        setting: &str,
    ) -> Result<Reservation, CallError> {
        let mut place = pool.empty(Owner::of(principal));
        if place.try_raise(1, Leave::Little) {
            Ok(place)
        } else {
            Err(self.refuse(place.owner(), setting))
        }
    }

    /// The error names the setting that raises the limit.
    fn refuse(&self, owner: Owner, setting: &str) -> CallError {
        self.refusals.count(owner);
        self.shed(format!("The server is at capacity (`{setting}`), and did nothing."))
    }

    fn shed(&self, cause: impl Into<String>) -> CallError {
        self.telemetry.shed();
        CallError::overloaded(cause)
    }
}

/// JSON up to this long is not worth counting the values of.
const SHORT_JSON_BYTES: usize = 2048;

/// What a request with `length` bytes of JSON takes, as far as its length tells.
pub fn request_bytes(length: usize) -> usize {
    /// The request's own state, and its part of a connection.
    const OVERHEAD: usize = 12 * 1024;
    OVERHEAD + length * if length <= SHORT_JSON_BYTES { 16 } else { 2 }
}

/// The most that a request takes once its `json` is parsed.
pub fn parsed_bytes(json: &[u8]) -> usize {
    if json.len() <= SHORT_JSON_BYTES {
        return request_bytes(json.len());
    }
    // A string with escapes is kept with and without them, and is copied once more on the way.
    let unescaped = if json.contains(&b'\\') { 2 * json.len() } else { 0 };
    request_bytes(json.len()) + unescaped + estimate_values(json) * VALUE_BYTES
}
