//! All the workers, in the order of their claim to a name, and the catalog that they make together.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::ensure;
use futures_util::future::join_all;
use prost::Message;

use super::{
    Catalog, Mode, Problem, Severity,
    member::Member,
    names::{self, Owners},
    offer::Offer,
    shelf::Shelf,
};
use crate::{
    config::Role,
    store::Store,
    workers::{self, Context},
};

const SHORTEST_REFRESH: Duration = Duration::from_millis(100);

pub(super) struct Roster {
    /// The configured workers, then the discovered ones by age.
    pub members: Vec<Member>,
    pub context: Context,
    /// Those of the last catalog.
    pub problems: Vec<Problem>,
    configured: usize,
    store: Store,
    mode: Mode,
    role: Role,
    builtins: Offer,
    /// What the last catalog was made from.
    offers: Vec<Arc<Offer>>,
    owners: Owners,
    contested: Owners,
    shelf: Shelf,
    /// Why discovered workers were left out, so that each reason is logged once.
    refusals: HashSet<String>,
}

impl Roster {
    pub fn start(config: &crate::Config, context: Context, store: Store) -> anyhow::Result<Self> {
        ensure!(context.refresh >= SHORTEST_REFRESH, "catalog.refresh must be at least 100ms");
        let mut members: Vec<Member> = Vec::new();
        for worker in &config.workers {
            let name = &worker.name;
            ensure!(!name.is_empty(), "each of `workers` needs a `name`");
            ensure!(!worker.addresses.is_empty(), "worker {name} has no `addresses`");
            ensure!(members.iter().all(|m| m.worker.name != *name), "two workers are named {name}");
            members.push(Member::start(worker.clone(), &context, &store)?);
        }
        Ok(Self {
            configured: members.len(),
            members,
            context,
            problems: Vec::new(),
            shelf: Shelf::new(&store, "names"),
            store,
            mode: config.catalog.mode,
            role: config.role,
            builtins: Offer::builtins(config.role),
            offers: Vec::new(),
            owners: Owners::default(),
            contested: Owners::default(),
            refusals: HashSet::new(),
        })
    }

    /// Returns the names of the workers that are gone.
    pub fn set_discovered(&mut self, discovered: Vec<workers::Config>) -> Vec<String> {
        let mut before = self.members.split_off(self.configured);
        let mut refusals = HashSet::new();
        for config in discovered {
            let name = config.name.clone();
            if let Err(error) = self.admit(config, &mut before) {
                refusals.insert(format!("the discovered worker {name} is left out: {error:#}"));
            }
        }
        refusals.difference(&self.refusals).for_each(|refusal| tracing::error!("{refusal}"));
        self.refusals = refusals;
        before.iter().map(|member| member.worker.name.clone()).collect()
    }

    fn admit(&mut self, config: workers::Config, before: &mut Vec<Member>) -> anyhow::Result<()> {
        ensure!(self.members.iter().all(|m| m.worker.name != config.name), "its name is taken");
        let member = match before.iter().position(|member| member.has_settings(&config)) {
            Some(position) => {
                before[position].worker.set_addresses(&config.addresses)?;
                before.swap_remove(position)
            }
            None => {
                let mut member = Member::start(config, &self.context, &self.store)?;
                if let Some(earlier) = before.iter().find(|m| m.worker.name == member.worker.name) {
                    member.succeed(earlier);
                }
                member
            }
        };
        self.members.push(member);
        Ok(())
    }

    /// Follows the workers until each has been looked at.
    pub async fn survey(&mut self) -> anyhow::Result<()> {
        loop {
            self.follow().await.into_iter().next().map_or(Ok(()), Err)?;
            if self.is_surveyed() {
                return Ok(());
            }
            self.context.changed.notified().await;
        }
    }

    pub async fn follow(&mut self) -> Vec<anyhow::Error> {
        let results = join_all(self.members.iter_mut().map(Member::follow)).await;
        results.into_iter().filter_map(Result::err).collect()
    }

    pub fn is_surveyed(&self) -> bool {
        self.members.iter().all(|member| member.surveyed)
    }

    pub fn has_changed(&self) -> bool {
        let offers = self.members.iter().filter_map(|member| member.offer.as_ref());
        !offers.map(Arc::as_ptr).eq(self.offers.iter().map(Arc::as_ptr))
    }

    pub async fn assemble(&mut self) -> Catalog {
        self.offers = self.members.iter().filter_map(|member| member.offer.clone()).collect();
        let mut settlement = names::settle(&self.builtins, &self.offers, &self.owners);
        // Only a frontend that was running before a collision knows who had the name first.
        let unknown = |name| !self.owners.by_name.contains_key(name);
        if settlement.contested.by_name.keys().any(unknown)
            && let Ok(Some(mut owners)) = self.shelf.get::<Owners>().await
        {
            owners.by_name.append(&mut self.owners.by_name);
            settlement = names::settle(&self.builtins, &self.offers, &owners);
        }
        (self.owners, self.contested) = (settlement.owners, settlement.contested);
        self.problems = settlement.problems;
        self.problems.extend(self.members.iter().filter_map(shortfall));
        Catalog::new(settlement.entries, &self.builtins, self.mode, self.role)
    }

    pub async fn share(&mut self) {
        join_all(self.members.iter_mut().map(Member::share)).await;
        if self.shelf.is_ours() || !self.contested.by_name.is_empty() {
            let version = blake3::hash(&self.contested.encode_to_vec());
            let _ = self.shelf.keep(version.into(), &self.contested).await;
        }
    }
}

/// Why a worker adds nothing to the catalog, if it does not and no other problem says why.
fn shortfall(member: &Member) -> Option<Problem> {
    let (severity, message) = match &member.offer {
        Some(offer) if !offer.entries.is_empty() || !offer.problems.is_empty() => return None,
        Some(_) => (
            Severity::Warning,
            "none of its methods is served; list them under `tools`, as `cloakroom init` does"
                .into(),
        ),
        None => {
            let troubles = member.worker.survey().troubles();
            let why = if troubles.is_empty() { "no replica".into() } else { troubles.join("; ") };
            (Severity::Error, format!("its methods are not known yet: {why}"))
        }
    };
    Some(Problem { severity, worker: member.worker.name.clone(), message })
}
