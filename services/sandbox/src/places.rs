//! Bounds how many programs run at once, in all and for one caller.

use std::sync::Arc;

use parking_lot::Mutex;
use prost::bytes::Bytes;

pub struct Places {
    total: usize,
    /// The owner of each running program.
    taken: Arc<Mutex<Vec<Bytes>>>,
}

/// Given up when dropped.
pub struct Place {
    owner: Bytes,
    taken: Arc<Mutex<Vec<Bytes>>>,
}

impl Places {
    pub fn new(total: usize) -> Self {
        Self { total, taken: Arc::default() }
    }

    pub fn take(&self, owner: Bytes) -> Option<Place> {
        let mut taken = self.taken.lock();
        let own = taken.iter().filter(|other| **other == owner).count();
        (taken.len() < self.total && own < self.total.div_ceil(4)).then(|| {
            taken.push(owner.clone());
            Place { owner, taken: self.taken.clone() }
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        if let Some(index) = taken.iter().position(|other| *other == self.owner) {
            taken.swap_remove(index);
        }
    }
}
