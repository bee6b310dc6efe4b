//! One method's queue at its worker. We cannot see it, so we infer it from how long the latest
//! calls took, and how many were ahead of them.

use std::{collections::VecDeque, time::Duration};

/// With fewer calls than this ahead of it, a call is always sent, and shows the usual latency.
const FEW: u32 = 4;
/// It takes this many slow calls in a row to show a queue. A few may be slow for their own reasons.
const WITNESSES: usize = 8;

#[derive(Default)]
pub struct Queue {
    in_flight: u32,
    /// How many calls have been answered. It wraps around.
    answered: u32,
    /// The most in flight with which a call succeeded in good time, since one last ran out of it.
    proven: u32,
    /// How long a call takes when few are ahead of it.
    usual: Option<Duration>,
    /// The calls that ended last, newest first.
    witnesses: VecDeque<Witness>,
    /// The longest budget that has been refused since the last call ended.
    refused: Duration,
}

/// What a call found when it joined.
#[derive(Clone, Copy)]
pub struct Ticket {
    caller: u64,
    budget: Duration,
    ahead: u32,
    answered: u32,
}

struct Witness {
    caller: u64,
    took: Duration,
    /// How many calls it waited for, and at least [`FEW`].
    behind: u32,
    /// [`Queue::refused`], as it was when this call ended.
    refused: Duration,
}

impl Queue {
    pub fn len(&self) -> u32 {
        self.in_flight
    }

    /// `None` if the call should be refused.
    pub fn join(&mut self, caller: u64, budget: Duration) -> Option<Ticket> {
        let ahead = self.in_flight;
        if ahead >= self.proven.max(FEW) && self.is_too_long(caller, budget) {
            self.refused = self.refused.max(budget);
            return None;
        }
        self.in_flight += 1;
        Some(Ticket { caller, budget, ahead, answered: self.answered })
    }

    /// `ending` is how long the call took and whether it succeeded, if it was waited for.
    pub fn leave(&mut self, ticket: Ticket, ending: Option<(Duration, bool)>) {
        self.in_flight -= 1;
        let Some((took, succeeded)) = ending else { return };
        // Workers skip calls whose time has passed, so those held nobody up.
        let behind = ticket.ahead.min(self.answered.wrapping_sub(ticket.answered));
        let in_good_time = took <= ticket.budget / 4 * 3;
        match (succeeded, in_good_time) {
            (true, true) => self.proven = self.proven.max(behind + 1),
            (false, false) => self.proven = 0,
            _ => {}
        }
        self.answered = self.answered.wrapping_add((succeeded || in_good_time).into());
        if succeeded && ticket.ahead < FEW {
            // It rises at once and falls slowly, since too low a guess would refuse good calls.
            self.usual = Some(took.max((self.usual.unwrap_or(took) * 3 + took) / 4));
        }
        let (caller, refused) = (ticket.caller, std::mem::take(&mut self.refused));
        self.witnesses.truncate(WITNESSES - 1);
        self.witnesses.push_front(Witness { caller, took, behind: behind.max(FEW), refused });
    }

    /// Whether every witness says that a call would queue for over half of the time it can spare.
    fn is_too_long(&self, caller: u64, budget: Duration) -> bool {
        let Self { in_flight, witnesses, .. } = self;
        let Some(usual) = self.usual.filter(|_| witnesses.len() == WITNESSES) else { return false };
        let patience = budget.saturating_sub(usual) / 2;
        // While calls like this one are being refused, a quick witness must not let in a flood.
        let wary = witnesses.iter().any(|witness| witness.refused > budget / 2);
        let objects = |witness: &Witness| {
            let wait_for_one = witness.took.saturating_sub(usual) / witness.behind;
            wait_for_one.saturating_mul(*in_flight) > patience
                || wary && *in_flight > 2 * witness.behind
        };
        // One principal's slow arguments must not shut out the others.
        let first = witnesses[0].caller;
        witnesses.iter().all(objects)
            && (first == caller || witnesses.iter().any(|witness| witness.caller != first))
    }
}
