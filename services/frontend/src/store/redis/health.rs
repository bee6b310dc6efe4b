//! What a server says of itself. It comes from `INFO`, since managed services block `CONFIG`.

use redis::aio::MultiplexedConnection;

use super::{connector::Mode, fault::Fault};

/// Passes a primary that keeps its keys.
pub async fn check(connection: &mut MultiplexedConnection, mode: &Mode) -> Result<(), Fault> {
    let info = info(connection, &["memory", "replication", "cluster"]).await.map_err(|error| {
        if error.code() == Some("ERR") && error.detail() == Some("syntax error") {
            return Fault::Unfit("the store needs Redis 7 or later, or Valkey".into());
        }
        Fault::connecting(error)
    })?;
    let field =
        |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    match field("maxmemory_policy") {
        Some("noeviction") => {}
        Some(policy) => {
            return Err(Fault::Unfit(format!(
                "Redis may evict keys, and with them the record of a payment: \
                 set its maxmemory-policy to noeviction (it is {policy})"
            )));
        }
        None => {
            return Err(Fault::Unfit(
                "the server reports no maxmemory-policy; if it is a Sentinel, set store.sentinel"
                    .into(),
            ));
        }
    }
    if field("cluster_enabled") == Some("1") && !matches!(mode, Mode::Cluster) {
        return Err(Fault::Unfit("Redis is part of a cluster: set store.cluster to true".into()));
    }
    if field("role") == Some("slave") {
        return Err(Fault::Away("the server is a replica".into()));
    }
    Ok(())
}

/// Whether a replica is attached and past its first copy, and so could confirm a write.
pub async fn has_replica(connection: &mut MultiplexedConnection) -> Result<bool, Fault> {
    let info = info(connection, &["replication"]).await.map_err(Fault::connecting)?;
    Ok(info.contains("state=online"))
}

async fn info(
    connection: &mut MultiplexedConnection,
    sections: &[&str],
) -> redis::RedisResult<String> {
    redis::cmd("INFO").arg(sections).query_async(connection).await
}
