//! The store on Redis or Valkey: alone, under Sentinel, or as a cluster.
//!
//! An `Exchange` asks the `Topology` for a key's `Node`, and sends on one of its `Link`s.

mod connector;
mod exchange;
mod fault;
mod health;
mod layout;
mod link;
mod listener;
mod node;
mod script;
mod topology;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use redis::Value;
use tokio::{task::JoinSet, time::Instant};

pub use self::connector::{Address, Connector, Mode};
use self::{
    exchange::{Exchange, Purpose},
    fault::Fault,
    topology::Topology,
};
use super::{
    Channels, Commit, Entry, Key, Meter, Outcome, Reading, Subscription, Unavailable, Version,
};
use crate::telemetry::{OutageLog, Telemetry};

pub struct Redis {
    topology: Arc<Topology>,
    channels: Arc<Channels>,
    timeout: Duration,
    telemetry: Arc<Telemetry>,
    outage: OutageLog,
    /// They end when this is dropped.
    _tasks: JoinSet<()>,
}

impl Redis {
    pub async fn open(connector: Connector, telemetry: Arc<Telemetry>) -> anyhow::Result<Self> {
        let (connector, channels) = (Arc::new(connector), Arc::<Channels>::default());
        let topology = Arc::new(Topology::new(connector.clone(), channels.clone()));
        let mut results = vec![topology.refresh().await];
        let primaries = topology.primaries();
        let links = primaries.iter().map(async |node| node.command_link().await.map(drop));
        results.extend(join_all(links).await);
        for fault in results.into_iter().filter_map(Result::err) {
            anyhow::ensure!(!matches!(fault, Fault::Unfit(_)), "cannot use the store: {fault}");
            tracing::warn!(cause = %fault, "starting without the store; calls that need it will fail");
        }

        let mut tasks = JoinSet::new();
        tasks.spawn(listener::maintain(topology.clone(), channels.clone()));
        if !matches!(connector.mode, Mode::Standalone) {
            tasks.spawn(topology.clone().follow());
        }
        let timeout = connector.timeout;
        Ok(Self {
            topology,
            channels,
            timeout,
            telemetry,
            outage: OutageLog::default(),
            _tasks: tasks,
        })
    }

    pub async fn read(
        &self,
        first: &Key,
        keys: &[Key],
        meters: &[Meter],
        deadline: Instant,
    ) -> Result<Reading, Unavailable> {
        let mut exchange = Exchange::new(self, Purpose::Read, first, deadline);
        let replies = exchange.run(|request, attempt| {
            if !keys.is_empty() {
                script::get(request, keys);
            }
            if !meters.is_empty() {
                script::charge(request, attempt, meters);
            }
        });
        let mut reading = Reading { entries: Vec::new(), throttled: None };
        for reply in replies.await? {
            match reply {
                Value::Array(values) => {
                    reading.entries = values.into_iter().map(entry).collect::<Result<_, _>>()?;
                }
                Value::Int(0) => {}
                Value::Int(wait) => reading.throttled = Some(Duration::from_micros(wait as u64)),
                _ => return Err(Unavailable("Redis gave a reply of the wrong type".into())),
            }
        }
        Ok(reading)
    }

    pub async fn commit(
        &self,
        first: &Key,
        commit: &Commit,
        version: Version,
        deadline: Instant,
    ) -> Result<Outcome, Unavailable> {
        let purpose = if commit.replicated { Purpose::ReplicatedCommit } else { Purpose::Commit };
        let mut exchange = Exchange::new(self, purpose, first, deadline);
        match exchange
            .run(|request, attempt| script::commit(request, attempt, commit, version))
            .await
        {
            Ok(replies) => Ok(script::outcome(&replies, exchange.attempt, version)),
            Err(_) if exchange.attempt.may_have_run => Ok(Outcome::Unknown),
            Err(unavailable) => Err(unavailable),
        }
    }

    pub async fn publish(
        &self,
        channel: &Key,
        message: &[u8],
        deadline: Instant,
    ) -> Result<(), Unavailable> {
        let mut exchange = Exchange::new(self, Purpose::Publish, channel, deadline);
        let sent = exchange.run(|request, _| {
            request.cmd("SPUBLISH").arg(channel.as_str()).arg(message);
        });
        sent.await.map(drop)
    }

    pub async fn subscribe(
        &self,
        channel: &Key,
        deadline: Instant,
    ) -> Result<Subscription, Unavailable> {
        let mut subscription = self.channels.join(channel);
        let mut exchange = Exchange::new(self, Purpose::Subscribe, channel, deadline);
        let confirmed = exchange.run(|request, _| {
            request.cmd("SSUBSCRIBE").arg(channel.as_str());
        });
        confirmed.await?;
        // The confirmation was a gap only to those who were listening before.
        subscription.skip_backlog();
        Ok(subscription)
    }

    fn report(&self, fault: &Fault) {
        if self.outage.is_due() {
            tracing::warn!(cause = %fault, "the store is unavailable");
        }
    }
}

fn entry(value: Value) -> Result<Option<Entry>, Unavailable> {
    let Value::BulkString(stored) = value else { return Ok(None) };
    let version = stored.first_chunk().copied().map(Version);
    let version =
        version.ok_or_else(|| Unavailable("a key holds a value that is not ours".into()))?;
    Ok(Some(Entry { version, value: Bytes::from(stored).slice(version.0.len()..) }))
}
