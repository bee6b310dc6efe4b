//! Watches lists and resources for one client, wherever they are changed.

use std::{collections::BTreeSet, future::pending, sync::Arc};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::{broadcast, broadcast::error::RecvError, watch},
    time::{Instant, sleep},
};
use tokio_stream::StreamMap;

use super::{Dispatcher, calls::Target, json::Json, records::soon};
use crate::{
    Frontend,
    auth::Caller,
    catalog::{Catalog, List},
    error::{CallError, Code},
    pipeline,
    store::{Key, Unavailable},
    telemetry::Trace,
    time::Timestamp,
};

/// How many resources one listener or session may follow.
pub const MAX_RESOURCES: usize = 100;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Tools,
    Prompts,
    Resources,
    Resource(Arc<str>),
}

impl Change {
    pub fn notification(&self, meta: impl FnOnce(&mut Json)) -> Vec<u8> {
        let method = match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
            Self::Resource(_) => "notifications/resources/updated",
        };
        Json::notification(method, |json| {
            json.object_unless_empty("_meta", meta);
            if let Self::Resource(uri) = self {
                json.put("uri", uri);
            }
        })
    }
}

pub struct Changes {
    caller: Arc<Caller>,
    catalog: watch::Receiver<Arc<Catalog>>,
    /// Each list as this caller last saw it. A change that it cannot see is none of its business.
    lists: Vec<(List, Arc<str>)>,
    /// By URI, the commits to the resource's handles.
    resources: StreamMap<Arc<str>, BoxStream<'static, ()>>,
    announced: Option<broadcast::Receiver<Arc<str>>>,
    unsent: BTreeSet<Change>,
}

impl Changes {
    pub fn new(
        frontend: &Frontend,
        caller: Arc<Caller>,
        lists: impl Iterator<Item = List>,
    ) -> Self {
        let mut catalog = frontend.catalog.changes();
        let current = catalog.borrow_and_update().clone();
        Self {
            lists: lists.map(|list| (list, current.list(list, &caller))).collect(),
            resources: StreamMap::new(),
            announced: None,
            unsent: BTreeSet::new(),
            caller,
            catalog,
        }
    }

    /// Returns once no later change can be missed, or false if the caller may not read `uri`.
    pub async fn follow(&mut self, frontend: &Frontend, uri: &str) -> Result<bool, Unavailable> {
        let Ok(channels) = channels(frontend, &self.caller, uri) else { return Ok(false) };
        self.announced.get_or_insert_with(|| frontend.catalog.changed_resources());
        let mut commits = Vec::new();
        for channel in channels {
            let subscription = frontend.store.subscribe(&channel, soon()).await?;
            // A gap may hide a change, so it counts as one.
            commits.push(Box::pin(stream::unfold(subscription, async |mut subscription| {
                subscription.next().await;
                Some(((), subscription))
            })));
        }
        // A resource without handles still needs its place, which an ended stream would lose.
        let commits = stream::select_all(commits).chain(stream::pending());
        self.resources.insert(uri.into(), commits.boxed());
        Ok(true)
    }

    /// Follows just `uris`. Each new one counts as changed, since it may have before now.
    pub async fn follow_only(
        &mut self,
        frontend: &Frontend,
        uris: &[String],
    ) -> Result<(), Unavailable> {
        let dropped = self.followed().filter(|uri| !uris.iter().any(|kept| **kept == ***uri));
        for uri in dropped.cloned().collect::<Vec<_>>() {
            self.resources.remove(&uri);
            self.unsent.remove(&Change::Resource(uri));
        }
        for uri in uris {
            if !self.resources.contains_key(&**uri) && self.follow(frontend, uri).await? {
                self.unsent.insert(Change::Resource(uri.as_str().into()));
            }
        }
        Ok(())
    }

    pub fn followed(&self) -> impl Iterator<Item = &Arc<str>> {
        self.resources.keys()
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Change {
        loop {
            if let Some(change) = self.unsent.pop_first() {
                return change;
            }
            let announcement = async {
                match &mut self.announced {
                    Some(announced) => announced.recv().await,
                    None => pending().await,
                }
            };
            tokio::select! {
                Ok(()) = self.catalog.changed() => self.compare_lists(),
                Some((uri, ())) = self.resources.next() => return Change::Resource(uri),
                announcement = announcement => self.note(announcement),
            }
        }
    }

    fn compare_lists(&mut self) {
        let catalog = self.catalog.borrow_and_update().clone();
        for (list, seen) in &mut self.lists {
            if std::mem::replace(seen, catalog.list(*list, &self.caller)) != *seen {
                self.unsent.insert(match list {
                    List::Tools => Change::Tools,
                    List::Prompts => Change::Prompts,
                    List::Resources | List::ResourceTemplates => Change::Resources,
                });
            }
        }
    }

    fn note(&mut self, announcement: Result<Arc<str>, RecvError>) {
        match announcement {
            Ok(uri) if self.resources.contains_key(&uri) => {
                self.unsent.insert(Change::Resource(uri));
            }
            Ok(_) => {}
            Err(RecvError::Lagged(_)) => {
                self.unsent.extend(self.resources.keys().cloned().map(Change::Resource));
            }
            Err(RecvError::Closed) => self.announced = None,
        }
    }
}

/// Checks `uri` as a read of it would be checked, and names the channels of its handles.
pub fn channels(
    frontend: &Frontend,
    caller: &Arc<Caller>,
    uri: &str,
) -> Result<Vec<Key>, CallError> {
    let target = Target::resource(&frontend.catalog.current(), uri).map_err(|_| {
        CallError::new(Code::NotFound, "There is no such resource.", "See `resources/list`.")
    })?;
    let call = target.into_call(caller, Instant::now(), Trace::begin(None, None, None));
    pipeline::watch(frontend, &call)
}

/// Returns when a stream must end: at a drain, or when the token that opened it lapses.
pub async fn closing_time(dispatcher: &Dispatcher, caller: &Caller) {
    let lapse = sleep(caller.expires.since(Timestamp::now()));
    dispatcher.closing.run_until_cancelled(lapse).await;
}
