//! One worker's place in the catalog: which version of its descriptors is served.

use std::{cmp::Reverse, path::Path, sync::Arc};

use anyhow::Context as _;
use tokio::task::spawn_blocking;

use super::{Backend, Descriptors, descriptors::Record, local, offer::Offer, shelf::Shelf};
use crate::{
    store::Store,
    workers::{self, Context, Survey, Worker},
};

pub(super) struct Member {
    pub worker: Arc<Worker>,
    /// Its `addresses` are those that it started with.
    pub config: Arc<workers::Config>,
    pub offer: Option<Arc<Offer>>,
    /// Whether all its replicas have been looked at, at least once.
    pub surveyed: bool,
    served: Option<Arc<Descriptors>>,
    /// The files that `served` came from, if it came from files.
    sources: Vec<local::Source>,
    limit: usize,
    shelf: Shelf,
    /// Whether `served` came from the replicas and has yet to reach the store.
    unshared: bool,
}

impl Member {
    pub fn start(
        config: workers::Config,
        context: &Context,
        store: &Store,
    ) -> anyhow::Result<Self> {
        let worker =
            Worker::start(&config, context).with_context(|| format!("worker {}", config.name))?;
        Ok(Self {
            worker: Arc::new(worker),
            shelf: Shelf::new(store, &format!("descriptors/{}", config.name)),
            config: Arc::new(config),
            offer: None,
            surveyed: false,
            served: None,
            sources: Vec::new(),
            limit: context.descriptor_bytes,
            unshared: false,
        })
    }

    /// Whether `config` differs in nothing but its addresses.
    pub fn has_settings(&self, config: &workers::Config) -> bool {
        *self.config
            == workers::Config { addresses: self.config.addresses.clone(), ..config.clone() }
    }

    /// Takes over from the same worker under other settings, which may be down just now.
    pub fn succeed(&mut self, earlier: &Self) {
        let record = earlier.served.as_ref().map(|served| served.record().clone());
        self.served = record.map(|record| self.worker.intern(record.into()));
    }

    /// Brings `offer` up to date. After an error it is as it was.
    pub async fn follow(&mut self) -> anyhow::Result<()> {
        let survey = self.worker.survey();
        let latest = match self.config.clone().descriptors.as_deref() {
            Some(path) => {
                self.read(path).await.with_context(|| format!("worker {}", self.config.name))?
            }
            None if survey.is_complete() => self.choose(&survey).await,
            None => None,
        };
        self.surveyed |= survey.is_complete();
        if let Some(latest) = latest.or_else(|| self.served.clone())
            && (self.offer.is_none() || self.served.as_ref() != Some(&latest))
        {
            let (config, descriptors) = (self.config.clone(), latest.clone());
            let backend = Backend::Worker(self.worker.clone());
            let offer = spawn_blocking(move || Offer::new(&config, &descriptors, backend)).await?;
            self.offer = Some(Arc::new(offer));
            self.served = Some(latest);
        }
        Ok(())
    }

    /// Leaves the served version in the store, if it came by reflection.
    pub async fn share(&mut self) {
        if let (Some(served), None) = (&self.served, &self.config.descriptors)
            && self.shelf.keep(*served.hash(), served.record()).await.is_ok()
        {
            self.unshared = false;
        }
    }

    /// `None` if the files are as they were.
    async fn read(&mut self, path: &Path) -> anyhow::Result<Option<Arc<Descriptors>>> {
        let sources = local::sources(path).unwrap_or_default();
        if self.served.is_some() && sources == self.sources {
            return Ok(None);
        }
        self.sources = sources;
        let (path, limit) = (path.to_owned(), self.limit);
        Ok(Some(Arc::new(spawn_blocking(move || local::read(&path, limit)).await??)))
    }

    /// The version that all healthy replicas have. While they differ, or none is up, it is the one
    /// that was last agreed on, here or on another frontend. `None` keeps the one being served.
    async fn choose(&mut self, survey: &Survey) -> Option<Arc<Descriptors>> {
        let live: Vec<_> = survey.healthy().filter_map(|replica| replica.schema.as_ref()).collect();
        if let Some(&first) = live.first()
            && live.iter().all(|schema| *schema == first)
        {
            self.unshared |= self.served.as_ref() != Some(first);
            return Some(first.clone());
        }
        if self.unshared {
            return None;
        }
        match self.shelf.get::<Record>().await {
            Ok(Some(record)) => return Some(self.worker.intern(record.into())),
            Ok(None) => self.shelf.forget(),
            Err(_) => {}
        }
        if self.served.is_some() {
            return None;
        }
        // Nothing was ever agreed on, so take the commonest, as any other frontend would.
        let seen: Vec<_> = survey.replicas.iter().filter_map(|r| r.schema.as_ref()).collect();
        let count =
            |schema: &Descriptors| seen.iter().filter(|o| o.hash() == schema.hash()).count();
        seen.iter().min_by_key(|schema| (Reverse(count(schema)), schema.hash())).map(|&s| s.clone())
    }
}
