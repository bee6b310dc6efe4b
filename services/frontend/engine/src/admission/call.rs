//! The memory of one call in the pipeline: its arguments, what it reads from the store, its reply.

use std::time::Duration;

use cloakroom_core::{
    caller::Principal,
    error::CallError,
    json::{Document, text::VALUE_BYTES},
    operation::{ACTION_REPLY_BYTES, Effect, Operation, ReplyMemory, SMALL_REPLY_BYTES},
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::{
    sync::{OwnedSemaphorePermit, SemaphorePermit},
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Admission, LARGE_READS, MEMORY,
    forecast::Forecast,
    offload::{LARGE_BYTES, offload},
    owner::Owner,
    pool::{Leave, Reservation},
};

/// Covers all of a small call, so that it reserves only once.
const SMALL_CALL_BYTES: usize = 32 * 1024;
/// How many copies of a byte exist at once: as it came, decoded, rendered, and on its way out.
const COPIES: usize = 6;
/// A call waits for room for this long, or for a quarter of its time if that is less.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct CallMemory<'a> {
    admission: &'a Admission,
    forecast: Forecast<'a>,
    is_action: bool,
    held: Mutex<Held>,
}

struct Held {
    reservation: Reservation,
    /// Sizes in bytes, of one copy.
    arguments: usize,
    stored: usize,
    reply: usize,
    overdraft: Option<OwnedSemaphorePermit>,
    /// When an ACTION's reply must be read, with room or without, to end before its deadline.
    read_by: Option<Instant>,
}

impl<'a> CallMemory<'a> {
    /// Holds nothing until [`Self::begin`].
    pub fn new(admission: &'a Admission, principal: &Principal, operation: &Operation) -> Self {
        let owner = Owner::of(principal);
        let reservation = admission.memory.empty(owner);
        let held =
            Held { reservation, arguments: 0, stored: 0, reply: 0, overdraft: None, read_by: None };
        Self {
            admission,
            forecast: admission.forecasts.of(owner, operation),
            is_action: operation.effect == Effect::Action,
            held: held.into(),
        }
    }

    /// Reserves for the arguments, and for as much more as the last such call needed.
    pub async fn begin(
        &self,
        operation: &Operation,
        arguments: &Document,
        answers: &Map<String, Value>,
        deadline: Instant,
    ) -> Result<(), CallError> {
        self.held.lock().arguments =
            weight(arguments) + answers.values().map(|it| weight(&it.into())).sum::<usize>();
        if self.is_action {
            self.held.lock().read_by = Some(deadline - (deadline - Instant::now()) / 4);
        }
        let least = SMALL_CALL_BYTES + if self.is_action { ACTION_REPLY_BYTES } else { 0 };
        let (needed, expected) = (self.needed().max(least), self.forecast.get());
        if expected == 0 && !self.is_large() && self.try_raise(needed) {
            return Ok(());
        }
        Box::pin(async {
            if expected > 0 || self.is_large() {
                self.offload().await;
            }
            // A worker's reply can still be refused when it comes, but the store's cannot.
            let may_risk_it =
                operation.signature.loads.is_empty() && operation.effect == Effect::Read;
            if self.wait(needed + expected, deadline).await || may_risk_it && self.try_raise(needed)
            {
                return Ok(());
            }
            Err(self.admission.refuse(self.held.lock().reservation.owner(), MEMORY))
        })
        .await
    }

    pub fn is_large(&self) -> bool {
        let held = self.held.lock();
        held.arguments + held.stored + held.reply >= LARGE_BYTES
    }

    pub async fn offload_if_large(&self) {
        if self.is_large() {
            self.offload().await;
        }
    }

    fn offload(&self) -> impl Future<Output = ()> + use<> {
        offload(&self.held.lock().reservation)
    }

    /// Waits until state and records may be read. Keep what it returns until they have come.
    pub async fn turn_to_read(&self, deadline: Instant) -> Result<SemaphorePermit<'a>, CallError> {
        let owner = self.held.lock().reservation.owner();
        if self.forecast.get() == 0 {
            let is_small = !self.is_action && self.forecast.is_known();
            let reads = if is_small { 1 } else { LARGE_READS };
            let turn = self.admission.read_turn(owner, reads, deadline).await?;
            // The calls ahead may have found the state to be large.
            if self.forecast.get() == 0 {
                return Ok(turn);
            }
        }
        let arguments = COPIES * self.held.lock().arguments;
        Box::pin(self.wait_in_bulk(arguments + self.forecast.get(), deadline)).await?;
        self.admission.read_turn(owner, LARGE_READS, deadline).await
    }

    /// Whether there is room to keep `bytes` that were read from the store.
    pub fn try_stored(&self, bytes: usize) -> bool {
        self.held.lock().stored = bytes;
        self.try_raise(self.revise())
    }

    /// Waits for the room that [`Self::try_stored`] did not find.
    pub async fn wait_for_stored(&self, deadline: Instant) -> Result<(), CallError> {
        self.wait_in_bulk(self.needed(), deadline).await
    }

    async fn wait_in_bulk(&self, bytes: usize, deadline: Instant) -> Result<(), CallError> {
        self.offload().await;
        if self.wait(bytes, deadline).await { Ok(()) } else { Err(self.no_room()) }
    }

    /// Counts the JSON that a reply has become, if that is the larger.
    pub async fn rendered(&self, bytes: usize) -> Result<(), CallError> {
        if bytes <= self.held.lock().reply.max(SMALL_REPLY_BYTES) {
            return Ok(());
        }
        self.held.lock().reply = bytes;
        match self.revise() {
            needed if self.is_action => self.overdraw(needed),
            needed if self.try_raise(needed) => {}
            _ => return Err(self.no_room()),
        }
        self.offload_if_large().await;
        Ok(())
    }

    /// An ACTION's reply must be read. Those that find no room take turns to go past the budget, so
    /// they finish even if the memory is held by calls that never will. One whose time is nearly up
    /// goes out of turn, since a late reply would leave the ACTION in doubt.
    async fn wait_or_overdraw(&self, bytes: usize) {
        let read_by = {
            let held = self.held.lock();
            held.read_by.filter(|_| held.overdraft.is_none())
        };
        if let Some(read_by) = read_by {
            tokio::select! {
                () = sleep_until(read_by) => {}
                () = self.raise(bytes) => return,
                turn = self.admission.overdraft.clone().acquire_owned() => self.held.lock().overdraft = turn.ok(),
            }
        }
        self.overdraw(bytes);
    }

    fn overdraw(&self, bytes: usize) {
        let reservation = &mut self.held.lock().reservation;
        reservation.set(self.capped(bytes).max(reservation.amount()));
    }

    /// Whether a result of `bytes` may wait for its client. What went past the budget may not.
    pub fn may_deliver(&self, bytes: impl FnOnce() -> usize) -> bool {
        let Some(_turn) = self.held.lock().overdraft.take() else { return true };
        let bytes = bytes();
        self.held.lock().reservation.set(SMALL_CALL_BYTES);
        bytes < LARGE_BYTES || self.try_raise(COPIES * bytes)
    }

    /// Gives the reservation to whoever now holds the result.
    pub fn end(self, succeeded: bool) -> Reservation {
        let held = self.held.into_inner();
        if succeeded && held.stored + held.reply < LARGE_BYTES {
            self.forecast.set_small();
        }
        held.reservation
    }

    fn needed(&self) -> usize {
        let held = self.held.lock();
        COPIES * (held.arguments + held.stored + held.reply)
    }

    /// What is needed now, which is also the forecast for the next such call.
    fn revise(&self) -> usize {
        let received = {
            let held = self.held.lock();
            held.stored + held.reply
        };
        if received >= LARGE_BYTES {
            self.forecast.set(COPIES * received);
        }
        self.needed()
    }

    /// Any call that is within the limits on size must be able to run on an idle frontend.
    fn capped(&self, bytes: usize) -> usize {
        bytes.min(self.admission.memory.limit() / 2)
    }

    fn try_raise(&self, bytes: usize) -> bool {
        self.held.lock().reservation.try_raise(self.capped(bytes), Leave::Little)
    }

    async fn raise(&self, bytes: usize) {
        let (mut more, missing) = {
            let held = &self.held.lock().reservation;
            let missing = self.capped(bytes).saturating_sub(held.amount());
            (self.admission.memory.empty(held.owner()), missing)
        };
        more.raise(missing, Leave::Little).await;
        self.held.lock().reservation.merge(more);
    }

    async fn wait(&self, bytes: usize, deadline: Instant) -> bool {
        let now = Instant::now();
        let until = now + LONGEST_WAIT.min((deadline - now) / 4);
        self.try_raise(bytes) || timeout_at(until, self.raise(bytes)).await.is_ok()
    }

    fn no_room(&self) -> CallError {
        self.admission.shed(format!("The server has no room for this call's data (`{MEMORY}`)."))
    }
}

impl ReplyMemory for CallMemory<'_> {
    fn reserve(&self, bytes: usize) -> BoxFuture<'_, Result<(), CallError>> {
        Box::pin(async move {
            self.held.lock().reply = bytes;
            match self.revise() {
                needed if self.try_raise(needed) => {}
                needed if self.is_action => self.wait_or_overdraw(needed).await,
                _ => return Err(self.no_room()),
            }
            self.offload_if_large().await;
            Ok(())
        })
    }
}

/// What one copy of `json` takes. A codec may build a tree of it, but that is copied less often than
/// the text, so its nodes count for a part of their size.
fn weight(json: &Document) -> usize {
    json.text_bytes() + json.count() * (2 * VALUE_BYTES / COPIES)
}
