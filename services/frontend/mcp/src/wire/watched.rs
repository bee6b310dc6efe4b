//! The resources that this frontend's clients are subscribed to.

use std::{collections::BTreeMap, sync::Arc};

use cloakroom_core::{caller::Principal, operation::Watch};
use tokio::sync::watch;

/// A server is asked about no more than this many.
const MOST_WATCHED: usize = 1000;

/// For each URI, how many clients watch it, and whose share it counts against: the first one's.
pub type Watchers = BTreeMap<Arc<str>, (usize, Principal)>;

#[derive(Default)]
pub struct Watched(watch::Sender<Watchers>);

struct Guard {
    watchers: watch::Sender<Watchers>,
    uri: Arc<str>,
}

impl Watched {
    /// As with every shared limit, a principal must leave free an eighth of what it holds.
    pub fn add(&self, uri: &str, watcher: &Principal) -> Option<Watch> {
        let (uri, mut added) = (Arc::<str>::from(uri), false);
        self.0.send_if_modified(|watchers| {
            let is_new = !watchers.contains_key(&uri);
            let held = || watchers.values().filter(|(_, first)| first == watcher).count();
            added = !is_new || watchers.len() + held() / 8 < MOST_WATCHED;
            if added {
                watchers.entry(uri.clone()).or_insert_with(|| (0, watcher.clone())).0 += 1;
            }
            added && is_new
        });
        added.then(|| Box::new(Guard { watchers: self.0.clone(), uri }) as Watch)
    }

    /// Hears when a URI gains its first watcher or loses its last.
    pub fn changes(&self) -> watch::Receiver<Watchers> {
        self.0.subscribe()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.watchers.send_if_modified(|watchers| {
            let Some((count, _)) = watchers.get_mut(&self.uri) else { return false };
            *count -= 1;
            *count == 0 && watchers.remove(&self.uri).is_some()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_principal_cannot_use_up_the_resources_that_are_watched() {
        let (watched, [greedy, other]) =
            (Watched::default(), ["greedy", "other"].map(|name| Principal::new("issuer", name)));
        let taken = (0..MOST_WATCHED).filter_map(|n| watched.add(&n.to_string(), &greedy));
        let taken = Vec::from_iter(taken);
        assert_eq!(taken.len(), 889);
        assert!(watched.add("another", &other).is_some());
        assert!(watched.add("0", &greedy).is_some());
        drop(taken);
        assert!(watched.changes().borrow().is_empty());
    }
}
