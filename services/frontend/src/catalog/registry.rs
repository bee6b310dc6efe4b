//! Keeps the catalog in step with the workers, from one background task.

use std::{collections::HashSet, sync::Arc};

use arc_swap::ArcSwap;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;

use super::{Catalog, Problem, Severity, member::Member, roster::Roster};
use crate::{
    store::Store,
    telemetry::Telemetry,
    workers::{self, Context},
};

pub struct Registry {
    current: Arc<ArcSwap<Catalog>>,
    changes: watch::Receiver<Arc<Catalog>>,
    resources: broadcast::Sender<Arc<str>>,
    /// The latest list, and how many there have been.
    discovered: watch::Sender<(u64, Vec<workers::Config>)>,
    /// How many lists the catalog has caught up with.
    settled: watch::Receiver<u64>,
}

impl Registry {
    /// Returns once every configured worker has been looked at, whether or not it is up.
    pub async fn start(
        config: &crate::Config,
        store: Store,
        telemetry: Arc<Telemetry>,
        stop: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        let context = Context::new(config);
        let mut roster = Roster::start(config, context.clone(), store)?;
        roster.survey().await?;
        let catalog = Arc::new(roster.assemble().await);
        roster.share().await;

        let current = Arc::new(ArcSwap::new(catalog.clone()));
        let (changes, settled) = (watch::Sender::new(catalog), watch::Sender::new(0));
        let registry = Self {
            current: current.clone(),
            changes: changes.subscribe(),
            resources: context.resources,
            discovered: watch::Sender::default(),
            settled: settled.subscribe(),
        };
        let mut keeper =
            Keeper { roster, telemetry, current, changes, settled, logged: HashSet::new() };
        keeper.announce(&registry.current());
        keeper.report_health();
        let discovered = registry.discovered.subscribe();
        tokio::spawn(async move {
            stop.run_until_cancelled(keeper.run(discovered)).await;
            keeper.roster.members.iter().for_each(|member| member.worker.stop());
        });
        Ok(Arc::new(registry))
    }

    pub fn current(&self) -> Arc<Catalog> {
        self.current.load_full()
    }

    /// Hears of the catalogs that come after this moment.
    pub fn changes(&self) -> watch::Receiver<Arc<Catalog>> {
        let mut changes = self.changes.clone();
        changes.mark_unchanged();
        changes
    }

    /// The URIs of resources that workers announce as changed.
    pub fn changed_resources(&self) -> broadcast::Receiver<Arc<str>> {
        self.resources.subscribe()
    }

    /// Replaces the workers that discovery found, oldest first. No newcomer takes a name in use.
    pub fn set_discovered(&self, workers: Vec<workers::Config>) {
        self.discovered.send_modify(|(count, list)| (*count, *list) = (*count + 1, workers));
    }

    /// Returns once the catalog reflects the workers last given to [`Self::set_discovered`].
    pub async fn settled(&self) {
        let wanted = self.discovered.borrow().0;
        let _ = self.settled.clone().wait_for(|count| *count >= wanted).await;
    }
}

struct Keeper {
    roster: Roster,
    telemetry: Arc<Telemetry>,
    current: Arc<ArcSwap<Catalog>>,
    changes: watch::Sender<Arc<Catalog>>,
    settled: watch::Sender<u64>,
    logged: HashSet<Problem>,
}

impl Keeper {
    async fn run(&mut self, mut discovered: watch::Receiver<(u64, Vec<workers::Config>)>) {
        let (changed, refresh) = (self.roster.context.changed.clone(), self.roster.context.refresh);
        let mut lists = 0;
        loop {
            tokio::select! {
                _ = tokio::time::timeout(refresh, changed.notified()) => {}
                result = discovered.changed() => {
                    let Ok(()) = result else { return };
                    let workers;
                    (lists, workers) = discovered.borrow_and_update().clone();
                    for name in self.roster.set_discovered(workers) {
                        self.telemetry.worker_health(&name, None);
                    }
                }
            }
            self.report_health();
            for error in self.roster.follow().await {
                tracing::error!("{error:#}");
            }
            // Workers that arrive together get their names by age, not by who answers first.
            if self.roster.is_surveyed() {
                if self.roster.has_changed() {
                    let catalog = Arc::new(self.roster.assemble().await);
                    self.current.store(catalog.clone());
                    self.announce(&catalog);
                    // Subscribers tell their clients, so they hear only of what clients can see.
                    self.changes.send_if_modified(|last| {
                        std::mem::replace(last, catalog).hash() != last.hash()
                    });
                }
                self.settled.send_replace(lists);
            }
            self.roster.share().await;
        }
    }

    fn report_health(&self) {
        for Member { worker, .. } in &self.roster.members {
            let survey = worker.survey();
            let counts = (survey.healthy().count(), survey.replicas.len());
            self.telemetry.worker_health(&worker.name, Some(counts));
        }
    }

    /// Logs each problem once, for as long as it lasts.
    fn announce(&mut self, catalog: &Catalog) {
        self.telemetry.catalog_changed(catalog.hash(), catalog.tools().count());
        for problem in self.roster.problems.iter().filter(|problem| !self.logged.contains(problem))
        {
            let Problem { severity, worker, message } = problem;
            match severity {
                Severity::Error => tracing::error!(worker, "{message}"),
                Severity::Warning => tracing::warn!(worker, "{message}"),
            }
        }
        self.logged = self.roster.problems.iter().cloned().collect();
    }
}
