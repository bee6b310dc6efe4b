//! Settles who gets a name that several methods want.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{Entry, List, Problem, Severity, offer::Offer};

/// Who has each name. It is stored, so its field numbers are fixed.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Owners {
    #[prost(btree_map = "string, message", tag = "1")]
    pub by_name: BTreeMap<String, Owner>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Owner {
    #[prost(string, tag = "1")]
    worker: String,
    #[prost(string, tag = "2")]
    path: String,
}

#[derive(Default)]
pub(super) struct Settlement {
    /// By name, within each list.
    pub entries: Vec<Arc<Entry>>,
    pub owners: Owners,
    /// The owners of the names that more than one method wants.
    pub contested: Owners,
    pub problems: Vec<Problem>,
}

/// A name stays with its owner. One that has none goes to the first in `offers` that wants it.
pub(super) fn settle(builtins: &Offer, offers: &[Arc<Offer>], before: &Owners) -> Settlement {
    let mut settlement = Settlement::default();
    let mut claims: BTreeMap<String, Vec<(Owner, &Arc<Entry>)>> = BTreeMap::new();
    for offer in offers {
        settlement.problems.extend(offer.problems.iter().cloned());
        for entry in &offer.entries {
            let path = entry.operation.path.path()[1..].to_owned();
            let claimant = Owner { worker: offer.worker.clone(), path };
            claims.entry(label(entry)).or_default().push((claimant, entry));
        }
    }
    let reserved: HashSet<_> = builtins.entries.iter().map(|entry| label(entry)).collect();

    for (name, mut claims) in claims {
        let holder = if reserved.contains(&name) {
            "a built-in tool".into()
        } else {
            let incumbent = before.by_name.get(&name);
            claims.sort_by_key(|(claimant, _)| {
                (incumbent != Some(claimant), incumbent.is_none_or(|i| i.worker != claimant.worker))
            });
            let (owner, entry) = claims.remove(0);
            if !claims.is_empty() {
                settlement.contested.by_name.insert(name.clone(), owner.clone());
            }
            settlement.entries.push(entry.clone());
            let holder = format!("{} of worker {}", owner.path, owner.worker);
            settlement.owners.by_name.insert(name.clone(), owner);
            holder
        };
        settlement.problems.extend(claims.into_iter().map(|(Owner { worker, path }, _)| Problem {
            severity: Severity::Error,
            worker,
            message: format!("{path} is skipped: its {name} collides with {holder}; rename one"),
        }));
    }
    settlement
}

fn label(entry: &Entry) -> String {
    let what = match entry.list {
        List::Tools => "tool name",
        List::Prompts => "prompt name",
        List::Resources | List::ResourceTemplates => "URI",
    };
    format!("{what} `{}`", entry.key)
}
