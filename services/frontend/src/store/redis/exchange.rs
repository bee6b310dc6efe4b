//! Gets one request answered by the right primary, through reconnections and failovers.

use std::time::Duration;

use redis::{Pipeline, Value, aio::MultiplexedConnection};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Redis,
    fault::Fault,
    health,
    link::Link,
    node::{self, Node},
};
use crate::store::{Key, Unavailable};

const PAUSE: Duration = Duration::from_millis(50);
/// A request that cannot be sent fails after this many tries, without waiting for Redis's return.
const TRIES: u32 = 2;
/// A commit that may have run is worth this many timeouts to settle.
const SETTLING_TIMEOUTS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Commit,
    ReplicatedCommit,
    Publish,
    Subscribe,
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Commit | Self::ReplicatedCommit => "commit",
            Self::Publish => "publish",
            Self::Subscribe => "subscribe",
        }
    }

    fn commits(self) -> bool {
        matches!(self, Self::Commit | Self::ReplicatedCommit)
    }
}

/// What the earlier tries of a request have shown.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub script_missing: bool,
    pub may_have_run: bool,
}

pub struct Exchange<'a> {
    redis: &'a Redis,
    purpose: Purpose,
    key: &'a Key,
    began: Instant,
    deadline: Instant,
    pub attempt: Attempt,
}

impl<'a> Exchange<'a> {
    pub fn new(redis: &'a Redis, purpose: Purpose, key: &'a Key, deadline: Instant) -> Self {
        let began = Instant::now();
        let timeouts = if purpose.commits() { SETTLING_TIMEOUTS } else { 1 };
        let deadline = deadline.min(began + redis.timeout * timeouts);
        Self { redis, purpose, key, began, deadline, attempt: Attempt::default() }
    }

    /// On failure, `attempt` says whether the request may have run all the same.
    pub async fn run(
        &mut self,
        request: impl Fn(&mut Pipeline, Attempt),
    ) -> Result<Vec<Value>, Unavailable> {
        if self.deadline <= self.began {
            return Err(Unavailable("no time was left".into()));
        }
        let result = timeout_at(self.deadline, self.persist(request)).await;
        let result = result.unwrap_or_else(|_| Err(Fault::Away("no answer in time".into())));
        let redis = self.redis;
        redis.telemetry.store_command(self.purpose.name(), self.began.elapsed(), result.is_ok());
        result.map_err(|fault| {
            redis.report(&fault);
            Unavailable(fault.to_string())
        })
    }

    async fn persist(
        &mut self,
        request: impl Fn(&mut Pipeline, Attempt),
    ) -> Result<Vec<Value>, Fault> {
        let mut failures = 0;
        loop {
            let mut pipeline = Pipeline::with_capacity(2);
            request(&mut pipeline, self.attempt);
            let fault = match self.try_once(pipeline).await {
                Ok(replies) => return Ok(replies),
                Err(Fault::NoScript) if !self.attempt.script_missing => {
                    self.attempt.script_missing = true;
                    continue;
                }
                Err(fault) => fault,
            };
            failures += 1;
            let settling = self.purpose.commits() && self.attempt.may_have_run;
            let in_time = self.began.elapsed() < self.redis.timeout;
            let again = match fault {
                Fault::Broke(_) => false,
                _ if settling => true,
                Fault::Moving => in_time,
                Fault::Away(_) | Fault::Lost(_) => in_time && failures < TRIES,
                Fault::Unfit(_) | Fault::Refused(_) | Fault::NoScript => false,
            };
            if !again {
                return Err(fault);
            }
            if failures > 1 {
                sleep(PAUSE).await;
            }
            // Boxed to keep this rare step out of the size of every call's future.
            if let Err(fault) = Box::pin(self.redis.topology.reconsider()).await {
                self.redis.report(&fault);
            }
        }
    }

    async fn try_once(&mut self, request: Pipeline) -> Result<Vec<Value>, Fault> {
        let node = self.redis.topology.primary_of(self.key)?;
        let link = match self.purpose {
            Purpose::Subscribe => node.subscription_link(&self.redis.channels).await?,
            _ => node.command_link().await?,
        };
        let result = self.send(&node, &link, &request).await;
        // After READONLY too: the name that we dialled may lead to the new primary by now.
        if let Err(Fault::Away(_) | Fault::Lost(_)) = result {
            link.close();
        }
        result
    }

    async fn send(
        &mut self,
        node: &Node,
        link: &Link,
        request: &Pipeline,
    ) -> Result<Vec<Value>, Fault> {
        let mut connection = link.connection();
        if self.purpose == Purpose::ReplicatedCommit {
            return Box::pin(self.send_replicated(node, connection, request)).await;
        }
        self.send_on(&mut connection, request).await
    }

    /// Where there is a replica, `WAIT`'s reply follows the request's own.
    async fn send_replicated(
        &mut self,
        node: &Node,
        mut shared: MultiplexedConnection,
        request: &Pipeline,
    ) -> Result<Vec<Value>, Fault> {
        if !health::has_replica(&mut shared).await? {
            return self.send_on(&mut shared, request).await;
        }
        let mut pooled = node.check_out().await?;
        let mut replies = self.send_on(&mut pooled, request).await?;
        // Half, so that Redis's answer still has time to arrive.
        let patience = self.redis.timeout.min(self.deadline - Instant::now()) / 2;
        let had_run = std::mem::replace(&mut self.attempt.may_have_run, true);
        replies.push(node::wait_for_replica(&mut pooled, patience).await?);
        self.attempt.may_have_run = had_run;
        Ok(replies)
    }

    async fn send_on(
        &mut self,
        connection: &mut MultiplexedConnection,
        request: &Pipeline,
    ) -> Result<Vec<Value>, Fault> {
        // Set beforehand, since the deadline can end this future at any await.
        let had_run = std::mem::replace(&mut self.attempt.may_have_run, true);
        let result = node::send(connection, request).await;
        if !matches!(result, Err(Fault::Lost(_) | Fault::Broke(_))) {
            self.attempt.may_have_run = had_run;
        }
        result
    }
}
