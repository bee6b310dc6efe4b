//! Bounds on what is held at once. Past one, work is refused and never queued.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::auth::Principal;

#[derive(Clone)]
pub struct Capacity {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// A part of a [`Capacity`], given back when dropped.
pub struct Share {
    capacity: Capacity,
    amount: usize,
}

impl Capacity {
    pub fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub fn take(&self, amount: usize) -> Option<Share> {
        let mut share = Share { capacity: self.clone(), amount: 0 };
        share.grow(amount).then_some(share)
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

impl Share {
    /// Whether there was room. If not, the share should be dropped.
    #[must_use]
    pub fn grow(&mut self, amount: usize) -> bool {
        self.amount += amount;
        self.capacity.used.fetch_add(amount, Relaxed) + amount <= self.capacity.limit
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.capacity.used.fetch_sub(self.amount, Relaxed);
    }
}

/// A capacity of which no principal may hold more than three quarters, so that none shuts out the
/// rest. Principals are counted in groups by their hash, which needs no lock and no clean-up.
#[derive(Clone)]
pub struct Room {
    all: Capacity,
    groups: Arc<[Capacity; 256]>,
}

/// A place in a [`Room`], given back when dropped.
pub struct Seat {
    _shares: [Share; 2],
}

impl Room {
    pub fn new(limit: usize) -> Self {
        let groups = std::array::from_fn(|_| Capacity::new(limit - limit / 4));
        Self { all: Capacity::new(limit), groups: Arc::new(groups) }
    }

    pub fn enter(&self, principal: &Principal) -> Option<Seat> {
        let group = &self.groups[usize::from(principal.digest()[0])];
        Some(Seat { _shares: [group.take(1)?, self.all.take(1)?] })
    }
}
