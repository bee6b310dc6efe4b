//! Where the primaries are, as a Sentinel or a node of a cluster tells it.

use std::{collections::BTreeMap, ops::RangeInclusive};

use redis::{RedisError, Value, aio::MultiplexedConnection, from_redis_value_ref};

use super::{
    connector::{Address, Mode},
    fault::Fault,
};

#[derive(Default, PartialEq, Eq)]
pub struct Layout {
    /// With their slots, on a cluster.
    pub primaries: BTreeMap<Address, Vec<RangeInclusive<u16>>>,
    /// Every node of a cluster, replicas too. Any of them can be asked next.
    pub members: Vec<Address>,
}

impl Layout {
    pub fn single(primary: Address) -> Self {
        Self { primaries: [(primary, Vec::new())].into(), members: Vec::new() }
    }

    pub async fn ask(
        guide: &mut MultiplexedConnection,
        address: &Address,
        mode: &Mode,
    ) -> Result<Self, Fault> {
        let Mode::Sentinel { service, .. } = mode else {
            let slots = redis::cmd("CLUSTER").arg("SLOTS").query_async(guide).await;
            let slots: Vec<Vec<Value>> = slots.map_err(|error| fault("store.cluster", error))?;
            return Self::from_slots(&slots, address)
                .ok_or_else(|| Fault::Away("the cluster has not assigned its slots".into()));
        };
        let mut question = redis::cmd("SENTINEL");
        let primary = question.arg("GET-MASTER-ADDR-BY-NAME").arg(service).query_async(guide).await;
        match primary.map_err(|error| fault("store.sentinel", error))? {
            Some((host, port)) => Ok(Self::single(Address { host, port })),
            None => Err(Fault::Unfit(format!(
                "store.sentinel.service: the Sentinel at {address} does not monitor {service:?}"
            ))),
        }
    }

    /// Each range is its first slot, its last, its primary and then its replicas.
    fn from_slots(ranges: &[Vec<Value>], guide: &Address) -> Option<Self> {
        let address = |node: &Value| {
            let [host, port, ..] = node.as_sequence()? else { return None };
            // A node that does not know its own name means the one by which we reached it.
            let host = from_redis_value_ref(host).ok().filter(|host: &String| !host.is_empty());
            let host = host.unwrap_or_else(|| guide.host.clone());
            Some(Address { host, port: from_redis_value_ref(port).ok()? })
        };
        let mut layout = Self::default();
        for range in ranges {
            let [first, last, nodes @ ..] = &range[..] else { return None };
            let slots = from_redis_value_ref(first).ok()?..=from_redis_value_ref(last).ok()?;
            layout.primaries.entry(address(nodes.first()?)?).or_default().push(slots);
            layout.members.extend(nodes.iter().filter_map(address));
        }
        layout.members.sort();
        layout.members.dedup();
        (!ranges.is_empty()).then_some(layout)
    }
}

fn fault(setting: &str, error: RedisError) -> Fault {
    match error.code() {
        Some("ERR") => Fault::Unfit(format!("{setting} is set, but the server says: {error}")),
        _ => Fault::connecting(error),
    }
}
