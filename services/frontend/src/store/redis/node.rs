//! The connections to one primary.

use std::{sync::Arc, time::Duration};

use deadpool_redis::{Manager, Pool, PoolError};
use redis::{Pipeline, Value, aio::MultiplexedConnection};
use thread_local::ThreadLocal;

use super::{
    connector::{Address, Connector},
    fault::Fault,
    link::{Link, Socket},
    listener::Listener,
};
use crate::store::Channels;

/// How many commits may wait for a replica at once.
const POOL_SIZE: usize = 64;

pub struct Node {
    pub address: Address,
    connector: Arc<Connector>,
    /// One for each thread, so that a call never wakes another thread.
    commands: ThreadLocal<Socket>,
    /// For `WAIT`, which would hold up everything behind it on a shared connection.
    pool: Pool,
    pub subscriptions: Socket,
}

impl Node {
    pub fn new(connector: &Arc<Connector>, address: Address) -> Result<Self, Fault> {
        let manager = Manager::new_with_config(connector.server(&address), connector.options());
        let pool = Pool::builder(manager.map_err(Fault::connecting)?).max_size(POOL_SIZE).build();
        Ok(Self {
            address,
            connector: connector.clone(),
            commands: ThreadLocal::new(),
            pool: pool.map_err(|error| Fault::Unfit(error.to_string()))?,
            subscriptions: Socket::default(),
        })
    }

    pub async fn command_link(&self) -> Result<Arc<Link>, Fault> {
        let open = || {
            // Whatever ended the last link has probably spoilt these too.
            self.empty_pool();
            Link::open(self.connector.clone(), self.address.clone(), None)
        };
        self.commands.get_or_default().link(open).await
    }

    pub async fn subscription_link(&self, channels: &Arc<Channels>) -> Result<Arc<Link>, Fault> {
        let open = || {
            let listener = Arc::new(Listener::new(channels.clone()));
            Link::open(self.connector.clone(), self.address.clone(), Some(listener))
        };
        self.subscriptions.link(open).await
    }

    pub async fn check_out(&self) -> Result<deadpool_redis::Connection, Fault> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => Fault::connecting(error),
            error => Fault::Away(error.to_string()),
        })
    }

    fn empty_pool(&self) {
        self.pool.retain(|_, _| false);
    }
}

/// Fails if any command of `request` does.
pub async fn send(
    connection: &mut MultiplexedConnection,
    request: &Pipeline,
) -> Result<Vec<Value>, Fault> {
    let replies = connection.send_packed_commands(request, 0, request.len()).await;
    let replies = replies.map_err(Fault::lost)?;
    match replies.iter().find(|reply| matches!(reply, Value::ServerError(_))) {
        Some(Value::ServerError(error)) => Err(Fault::answered(error)),
        _ => Ok(replies),
    }
}

/// How many replicas have what `connection` wrote. An error reply undoes nothing, so it is no fault.
pub async fn wait_for_replica(
    connection: &mut MultiplexedConnection,
    patience: Duration,
) -> Result<Value, Fault> {
    let mut wait = redis::cmd("WAIT");
    // To Redis, zero is for ever.
    wait.arg(1).arg(patience.as_millis().max(1) as u64);
    connection.send_packed_command(&wait).await.map_err(Fault::lost)
}
