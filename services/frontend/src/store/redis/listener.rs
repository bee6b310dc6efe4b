//! Keeps Redis subscribed to the channels that are open in this process.
//!
//! Channels are sharded, so a message on a cluster visits one node rather than all.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::{PushInfo, PushKind, Value};

use super::{
    fault::Fault,
    link::Link,
    node::{self, Node},
    topology::Topology,
};
use crate::store::{Channels, Event, Key};

/// Between two passes over all the channels.
const REST: Duration = Duration::from_millis(250);
/// Channels in one round trip.
const BATCH: usize = 500;

/// What one connection is subscribed to, in the order that its server said so.
pub struct Listener {
    channels: Arc<Channels>,
    confirmed: Mutex<HashSet<Key>>,
}

impl Listener {
    pub fn new(channels: Arc<Channels>) -> Self {
        Self { channels, confirmed: Mutex::default() }
    }

    pub fn receive(&self, push: PushInfo) {
        let mut data = push.data.into_iter();
        let Some(Value::BulkString(name)) = data.next() else { return };
        let Ok(Ok(channel)) = str::from_utf8(&name).map(str::parse::<Key>) else { return };
        match (push.kind, data.next()) {
            (PushKind::SMessage, Some(Value::BulkString(message))) => {
                self.channels.send(&channel, Event::Message(message.into()));
            }
            (PushKind::SSubscribe, _) if self.confirmed.lock().insert(channel.clone()) => {
                // Whoever was listening already has been deaf until now.
                self.channels.send(&channel, Event::Gap);
                if !self.channels.is_open(&channel) {
                    self.channels.changed.notify_one();
                }
            }
            // We asked, or the slot moved. Either way someone may want it again by now.
            (PushKind::SUnsubscribe, _) => {
                self.confirmed.lock().remove(&channel);
                if self.channels.is_open(&channel) {
                    self.channels.changed.notify_one();
                }
            }
            _ => {}
        }
    }

    pub fn disconnected(&self) {
        self.channels.changed.notify_one();
    }
}

pub async fn maintain(topology: Arc<Topology>, channels: Arc<Channels>) {
    loop {
        channels.changed.notified().await;
        let primaries = topology.primaries();
        let mut wanted = vec![HashSet::new(); primaries.len()];
        for channel in channels.keys() {
            // A channel with no primary is looked at again when the topology changes.
            if let Ok(home) = topology.primary_of(&channel)
                && let Some(index) = primaries.iter().position(|node| Arc::ptr_eq(node, &home))
            {
                wanted[index].insert(channel);
            }
        }
        let passes =
            primaries.iter().zip(wanted).map(|(node, wanted)| align(node, wanted, &channels));
        if join_all(passes).await.iter().any(Result::is_err) {
            channels.changed.notify_one();
        }
        drop(primaries);
        tokio::time::sleep(REST).await;
    }
}

async fn align(node: &Node, wanted: HashSet<Key>, channels: &Arc<Channels>) -> Result<(), Fault> {
    if wanted.is_empty() && node.subscriptions.current().is_none() {
        return Ok(());
    }
    let link = node.subscription_link(channels).await?;
    let Some(listener) = &link.listener else { return Ok(()) };
    let (missing, surplus): (Vec<_>, Vec<_>) = {
        let confirmed = listener.confirmed.lock();
        let missing = wanted.difference(&confirmed).cloned().collect();
        (missing, confirmed.difference(&wanted).cloned().collect())
    };
    for batch in missing.chunks(BATCH) {
        let mut request = redis::pipe();
        for channel in batch {
            request.cmd("SSUBSCRIBE").arg(channel.as_str());
        }
        node::send(&mut link.connection(), &request).await?;
    }
    for batch in surplus.chunks(BATCH) {
        // Some may have opened since this pass began.
        unsubscribe(&link, batch.iter().filter(|channel| !channels.is_open(channel))).await;
    }
    Ok(())
}

/// redis-rs counts no reply for `SUNSUBSCRIBE`, so a `PING` supplies one. Any other reply means
/// that requests and replies are out of step, and the connection must go.
async fn unsubscribe(link: &Link, channels: impl Iterator<Item = &Key>) {
    let mut request = redis::pipe();
    for channel in channels {
        request.cmd("SUNSUBSCRIBE").arg(channel.as_str());
    }
    let replies = link.connection().send_packed_commands(request.cmd("PING"), 0, 1).await;
    if !matches!(replies.as_deref(), Ok([Value::SimpleString(_)])) {
        link.close();
    }
}
