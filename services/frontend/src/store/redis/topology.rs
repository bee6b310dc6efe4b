//! Which primary holds a key: the URL's, the one that the Sentinels name, or its slot's.
//!
//! redis-rs has clients for Sentinel and Cluster, but the latter resends without saying so, and
//! neither can keep a `WAIT` on the connection of a write. We must know when a commit may have run.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use redis::{aio::MultiplexedConnection, cluster_routing::Slot};
use tokio::{sync::Mutex, time::Instant};

use super::{
    connector::{Connector, Mode, connect},
    fault::Fault,
    layout::Layout,
    node::Node,
};
use crate::store::{Channels, Key};

/// How often we ask unprompted. A primary that has been replaced may not know it for a while.
const POLL: Duration = Duration::from_secs(1);

pub struct Topology {
    connector: Arc<Connector>,
    channels: Arc<Channels>,
    routes: ArcSwap<Routes>,
    survey: Mutex<Survey>,
}

#[derive(Default)]
struct Routes {
    primaries: Vec<Arc<Node>>,
    /// Indexes into `primaries`, on a cluster.
    slots: HashMap<Slot, u16>,
}

/// What we last learnt, and whom we ask.
#[derive(Default)]
struct Survey {
    layout: Layout,
    /// Counts through the seeds and the cluster's members.
    turn: usize,
    guide: Option<MultiplexedConnection>,
    /// When the last one began, and how it ended.
    last: Option<(Instant, Result<(), Fault>)>,
    /// Since when requests have failed while the guide saw no change.
    doubted: Option<Instant>,
}

impl Topology {
    pub fn new(connector: Arc<Connector>, channels: Arc<Channels>) -> Self {
        Self { connector, channels, routes: ArcSwap::default(), survey: Mutex::default() }
    }

    pub fn primary_of(&self, key: &Key) -> Result<Arc<Node>, Fault> {
        let routes = self.routes.load();
        let index = match self.connector.mode {
            Mode::Cluster => routes.slots.get(&Slot::for_key(key.as_str())).copied(),
            Mode::Standalone | Mode::Sentinel { .. } => Some(0),
        };
        let node = index.and_then(|index| routes.primaries.get(usize::from(index)));
        node.cloned().ok_or_else(|| Fault::Away("no primary is known".into()))
    }

    pub fn primaries(&self) -> Vec<Arc<Node>> {
        self.routes.load().primaries.clone()
    }

    pub async fn follow(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL).await;
            // The last known primaries serve on; if they cannot, calls report it.
            let _ = self.refresh().await;
        }
    }

    /// Refreshes after a request has failed. A guide that is cut off from its peers goes on giving
    /// its old answer, so one that explains no failure within the timeout loses its turn.
    pub async fn reconsider(&self) -> Result<(), Fault> {
        {
            let mut survey = self.survey.lock().await;
            if survey.doubted.get_or_insert_with(Instant::now).elapsed() > self.connector.timeout {
                (survey.guide, survey.doubted) = (None, None);
                survey.turn += 1;
            }
        }
        self.refresh().await
    }

    /// Asks where the primaries are now. Callers that come together share the answer.
    pub async fn refresh(&self) -> Result<(), Fault> {
        let asked = Instant::now();
        let mut survey = self.survey.lock().await;
        if let Some((_, result)) = survey.last.as_ref().filter(|(began, _)| *began > asked) {
            return result.clone();
        }
        let began = Instant::now();
        let result = match survey.ask_around(&self.connector).await {
            Ok(layout) if layout == survey.layout => Ok(()),
            Ok(layout) => {
                self.adopt(&layout).map(|()| (survey.layout, survey.doubted) = (layout, None))
            }
            Err(fault) => Err(fault),
        };
        survey.last = Some((began, result.clone()));
        result
    }

    fn adopt(&self, layout: &Layout) -> Result<(), Fault> {
        let known = self.primaries();
        let mut routes = Routes::default();
        for (index, (address, slots)) in (0..).zip(&layout.primaries) {
            let node = match known.iter().find(|node| node.address == *address) {
                Some(node) => node.clone(),
                None => {
                    tracing::info!(primary = %address, "using Redis");
                    Arc::new(Node::new(&self.connector, address.clone())?)
                }
            };
            routes.primaries.push(node);
            let slots = slots.iter().cloned().flatten().filter_map(Slot::new);
            routes.slots.extend(slots.map(|slot| (slot, index)));
        }
        self.routes.store(Arc::new(routes));
        self.channels.changed.notify_one();
        Ok(())
    }
}

impl Survey {
    /// Stays with one guide until it fails, then tries each of the others.
    async fn ask_around(&mut self, connector: &Connector) -> Result<Layout, Fault> {
        if let Mode::Standalone = connector.mode {
            return Ok(Layout::single(connector.seeds[0].clone()));
        }
        let guides = [&connector.seeds[..], &self.layout.members].concat();
        let mut fault = Fault::Away("nobody to ask".into());
        // A kept connection may merely be stale, so its guide gets a second turn.
        for _ in 0..guides.len() + usize::from(self.guide.is_some()) {
            let address = &guides[self.turn % guides.len()];
            // Moved on beforehand, so that a guide that outlasts our caller is not asked next.
            self.turn += 1;
            let answer = async {
                let mut guide = match self.guide.take() {
                    Some(guide) => guide,
                    None => connect(connector.guide(address), &connector.options()).await?,
                };
                let layout = Layout::ask(&mut guide, address, &connector.mode).await?;
                Ok((guide, layout))
            };
            match answer.await {
                Ok((guide, layout)) => {
                    self.turn -= 1;
                    self.guide = Some(guide);
                    return Ok(layout);
                }
                Err(next) if !matches!(fault, Fault::Unfit(_)) => fault = next,
                Err(_) => {}
            }
        }
        Err(fault)
    }
}
