//! The primitives, as requests to Redis.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use cloakroom_core::{outage::OutageLog, role::Role, time::Timestamp};
use futures_util::future::join_all;
use redis::Value;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{
    client::Client,
    connector::{Connector, Mode},
    error::RequestError,
    node::Receipt,
    pace::{LARGE_COMMIT_BYTES, Pace},
    request::{Attempt, Purpose, Request},
    resubscribe, script,
    topology::Topology,
};
use crate::{
    Channels, CommandObserver, Commit, Entry, Key, Meter, Outcome, Reading, Subscription,
    Unavailable, Version,
};

const MEMORY_REPORT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Redis {
    pub(super) client: Client,
    pace: Pace,
    /// The background tasks, which end when this is dropped.
    tasks: JoinSet<()>,
}

impl Redis {
    /// Connects to nothing yet.
    pub(super) fn new(
        connector: Connector,
        role: Role,
        observer: Arc<dyn CommandObserver>,
    ) -> Self {
        let (timeout, channels) = (connector.timeout, Arc::<Channels>::default());
        let topology = Arc::new(Topology::new(Arc::new(connector), channels.clone()));
        let outage = OutageLog::default();
        let client = Client { topology, channels, role, timeout, observer, outage };
        Self { client, pace: Pace::default(), tasks: JoinSet::new() }
    }

    pub async fn open(
        connector: Connector,
        role: Role,
        observer: Arc<dyn CommandObserver>,
    ) -> anyhow::Result<Self> {
        let discovers = !matches!(connector.mode, Mode::Standalone);
        let mut redis = Self::new(connector, role, observer);
        let Client { topology, channels, .. } = &redis.client;
        let mut results = vec![topology.refresh().await];
        let primaries = topology.primaries();
        let connections =
            primaries.iter().map(async |node| node.command_connection().await.map(drop));
        results.extend(join_all(connections).await);
        for error in results.into_iter().filter_map(Result::err) {
            anyhow::ensure!(
                !matches!(error, RequestError::Misconfigured(_)),
                "cannot use the store: {error}"
            );
            tracing::warn!(cause = %error, "starting without the store; calls that need it will fail");
        }

        redis.tasks.spawn(resubscribe::run(topology.clone(), channels.clone()));
        redis.tasks.spawn(report_memory(topology.clone(), redis.client.observer.clone()));
        if discovers {
            redis.tasks.spawn(topology.clone().poll());
        }
        Ok(redis)
    }

    pub async fn peek(
        &self,
        first: &Key,
        keys: &[Key],
        meters: &[Meter],
        deadline: Instant,
    ) -> Result<(Reading, Option<Receipt>), Unavailable> {
        let mut request = Request::new(&self.client, Purpose::Read, first, deadline);
        let replies = request.run(|pipeline, attempt| {
            if !keys.is_empty() {
                script::get(pipeline, keys);
            }
            if !meters.is_empty() {
                script::charge(pipeline, attempt, meters);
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
        Ok((reading, request.receipt.filter(|_| !keys.is_empty())))
    }

    /// Returns once a replica has all that `receipt`'s request saw.
    pub async fn confirm(&self, receipt: &Receipt, deadline: Instant) -> Result<(), Unavailable> {
        let began = Instant::now();
        let result = timeout_at(deadline.min(began + self.client.timeout), receipt.confirm()).await;
        self.client.conclude("confirm", began, result.unwrap_or(Err(RequestError::Unreplicated)))
    }

    pub async fn commit(
        &self,
        first: &Key,
        commit: &Commit,
        version: Version,
        deadline: Instant,
    ) -> Result<Outcome, Unavailable> {
        let _turn = match commit.value_bytes() {
            bytes @ LARGE_COMMIT_BYTES.. => Box::pin(self.pace.turn(bytes, deadline)).await,
            _ => None,
        };
        match self.send_commit(first, commit, version, deadline).await {
            (Err(_), attempt) if attempt.may_have_run => Ok(Outcome::Unknown),
            (result, _) => result,
        }
    }

    /// Unlike `commit`, keeps the cause of a failure that may have written.
    pub(super) async fn send_commit(
        &self,
        first: &Key,
        commit: &Commit,
        version: Version,
        deadline: Instant,
    ) -> (Result<Outcome, Unavailable>, Attempt) {
        let mut request = Request::new(&self.client, Purpose::Commit, first, deadline);
        let sent =
            request.run(|pipeline, attempt| script::commit(pipeline, attempt, commit, version));
        let outcome = sent.await.map(|replies| script::outcome(&replies, request.attempt, version));
        (outcome, request.attempt)
    }

    /// Bytes, by the end of the period in which they expire.
    pub async fn usage(
        &self,
        key: &Key,
        deadline: Instant,
    ) -> Result<Vec<(Timestamp, u64)>, Unavailable> {
        let mut request = Request::new(&self.client, Purpose::Read, key, deadline);
        let replies = request.run(|pipeline, _| {
            pipeline.cmd("HGETALL").arg(key.as_str());
        });
        let fields = replies.await?.pop().map(redis::from_redis_value::<Vec<(String, u64)>>);
        let fields = fields.and_then(Result::ok);
        let fields =
            fields.ok_or_else(|| Unavailable("Redis gave a reply of the wrong type".into()))?;
        let period = |(end, bytes): (String, u64)| Some((Timestamp(end.parse().ok()?), bytes));
        Ok(fields.into_iter().filter_map(period).collect())
    }

    pub async fn publish(
        &self,
        channel: &Key,
        message: &[u8],
        deadline: Instant,
    ) -> Result<(), Unavailable> {
        let mut request = Request::new(&self.client, Purpose::Publish, channel, deadline);
        let sent = request.run(|pipeline, _| {
            pipeline.cmd("SPUBLISH").arg(channel.as_str()).arg(message);
        });
        sent.await.map(drop)
    }

    pub async fn subscribe(
        &self,
        channel: &Key,
        deadline: Instant,
    ) -> Result<Subscription, Unavailable> {
        let mut subscription = self.client.channels.join(channel);
        let mut request = Request::new(&self.client, Purpose::Subscribe, channel, deadline);
        let confirmed = request.run(|pipeline, _| {
            pipeline.cmd("SSUBSCRIBE").arg(channel.as_str());
        });
        confirmed.await?;
        // The confirmation raises a `Gap`, which concerns only earlier subscriptions.
        subscription.skip_backlog();
        Ok(subscription)
    }
}

async fn report_memory(topology: Arc<Topology>, observer: Arc<dyn CommandObserver>) {
    loop {
        let ratios = topology.primaries().into_iter().map(|node| *node.server.memory_ratio.lock());
        observer.memory_seen(ratios.fold(0.0, f64::max));
        tokio::time::sleep(MEMORY_REPORT_INTERVAL).await;
    }
}

fn entry(value: Value) -> Result<Option<Entry>, Unavailable> {
    let Value::BulkString(stored) = value else { return Ok(None) };
    let version = stored.first_chunk().copied().map(Version);
    let version =
        version.ok_or_else(|| Unavailable("a key holds a value that is not ours".into()))?;
    Ok(Some(Entry { version, value: Bytes::from(stored).slice(version.0.len()..) }))
}
