//! `create_basket`, `add_item` and `view_basket`.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use cloakroom_proto::shop_v1::{
    AddItemRequest, Basket, BasketView, CreateBasketRequest, ViewBasketRequest,
    baskets_client::BasketsClient,
};
use prost::Message;
use rmcp::{
    RoleServer, ServerHandler,
    handler::server::{tool::ToolRouter, wrapper::Parameters},
    model::{CallToolResult, ContentBlock},
    schemars,
    service::RequestContext,
    tool, tool_handler, tool_router,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tonic::transport::Channel;

use crate::{
    identity::{Caller, Handle, Identity, now_ms},
    store::{Slot, Store, Write, key},
};

const BASKET_TTL_MS: u64 = 24 * 3600 * 1000;
const RECORD_TTL_MS: u64 = 15 * 60 * 1000;
const TIMEOUT_MS: u64 = 30_000;

pub struct Baskets {
    identity: Arc<Identity>,
    store: Store,
    worker: BasketsClient<Channel>,
    /// Built once. By default the SDK's macro builds it again for every call.
    router: ToolRouter<Self>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddItem {
    basket_id: String,
    sku: String,
    quantity: Option<u32>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct ViewBasket {
    basket_id: String,
}

/// Who is calling, until when, and under which idempotency key.
struct Call<'a> {
    caller: &'a Caller,
    deadline: Instant,
    key: Option<&'a str>,
}

/// The text of a tool error.
struct Failed(String);

impl<E: std::fmt::Display> From<E> for Failed {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Context = RequestContext<RoleServer>;
type Answer = Result<CallToolResult, String>;

#[tool_router]
impl Baskets {
    pub fn new(identity: Arc<Identity>, store: Store, worker: BasketsClient<Channel>) -> Self {
        Self { identity, store, worker, router: Self::tool_router() }
    }

    #[tool(description = "Starts an empty basket.")]
    async fn create_basket(&self, context: Context) -> Answer {
        let call = Call::new(&context)?;
        call.bounded(async {
            let handle = Handle { id: rand::random(), expires_ms: now_ms() + BASKET_TTL_MS };
            let [slot] = self.read(&call, [key("handle", call.caller, &handle.id)]).await?;
            let reply =
                self.worker.clone().create_basket(call.to_worker(CreateBasketRequest {})?).await?;
            let value =
                &reply.into_inner().basket.unwrap_or_default().encode_length_delimited_to_vec();
            let write = Write { slot: &slot, value, expires_ms: handle.expires_ms };
            match self.store.commit(call.caller, &[write]).await? {
                0 => Ok(CallToolResult::structured(
                    json!({"basket_id": self.identity.seal(call.caller, handle)}),
                )),
                _ => Err("rate_limited".into()),
            }
        })
        .await
    }

    #[tool(description = "Adds a product to a basket.")]
    async fn add_item(&self, Parameters(item): Parameters<AddItem>, context: Context) -> Answer {
        let call = Call::new(&context)?;
        call.bounded(self.add(&call, item)).await
    }

    #[tool(description = "Shows what is in a basket, and its total.")]
    async fn view_basket(
        &self,
        Parameters(of): Parameters<ViewBasket>,
        context: Context,
    ) -> Answer {
        let call = Call::new(&context)?;
        call.bounded(async {
            let handle = self.identity.open(call.caller, &of.basket_id)?;
            let [slot] = self.read(&call, [key("handle", call.caller, &handle.id)]).await?;
            let request = call.to_worker(ViewBasketRequest { basket: basket_in(&slot)? })?;
            let view = self.worker.clone().view_basket(request).await?.into_inner().view;
            Ok(CallToolResult::structured(rendered(&of.basket_id, view)))
        })
        .await
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Baskets {}

impl Baskets {
    /// Read, call, then commit the state and the idempotency record together.
    async fn add(&self, call: &Call<'_>, item: AddItem) -> Result<CallToolResult, Failed> {
        let caller = call.caller;
        let intent = call.key.filter(|_| caller.may_write).ok_or("needs a key and `write`")?;
        let handle = self.identity.open(caller, &item.basket_id)?;
        let hash = |a: &[u8], b: &[u8]| blake3::Hasher::new().update(a).update(b).finalize();
        let intent = hash(&handle.id, intent.as_bytes());
        let fingerprint = hash(&item.quantity.unwrap_or(1).to_be_bytes(), item.sku.as_bytes());
        loop {
            let keys = [
                key("handle", caller, &handle.id),
                key("record", caller, &intent.as_bytes()[..16]),
                key("taint", caller, b""),
            ];
            let [state, record, taint] = self.read(call, keys).await?;
            if let Some(record) = record.value() {
                let result =
                    record.strip_prefix(fingerprint.as_bytes()).ok_or("idempotency_conflict")?;
                return Ok(CallToolResult::structured(serde_json::from_slice(result)?));
            }
            if taint.value().is_some() {
                return Err("approval_required".into());
            }
            let (basket, sku) = (basket_in(&state)?, item.sku.clone());
            let request =
                call.to_worker(AddItemRequest { basket, sku, quantity: item.quantity })?;
            let reply = self.worker.clone().add_item(request).await?.into_inner();

            let data = rendered(&item.basket_id, reply.view);
            let text = serde_json::to_string(&data)?;
            let next = reply.basket.unwrap_or_default().encode_length_delimited_to_vec();
            let kept = [fingerprint.as_bytes(), text.as_bytes()].concat();
            let writes = [
                Write { slot: &state, value: &next, expires_ms: handle.expires_ms },
                Write { slot: &record, value: &kept, expires_ms: now_ms() + RECORD_TTL_MS },
            ];
            match self.store.commit(caller, &writes).await? {
                0 => {
                    // `CallToolResult::structured` would serialise the text a second time.
                    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                    result.structured_content = Some(data);
                    return Ok(result);
                }
                1 => continue,
                _ => return Err("rate_limited".into()),
            }
        }
    }

    async fn read<const N: usize>(
        &self,
        call: &Call<'_>,
        keys: [String; N],
    ) -> Result<[Slot; N], Failed> {
        Ok(self.store.read(call.caller, keys).await?.ok_or("rate_limited")?)
    }
}

impl<'a> Call<'a> {
    fn new(context: &'a Context) -> Result<Self, &'static str> {
        let parts = context.extensions.get::<Parts>();
        let caller =
            parts.and_then(|parts| parts.extensions.get::<Arc<Caller>>()).ok_or("no caller")?;
        let asked = context.meta.get("cloakroom/timeoutMs").and_then(Value::as_u64);
        let budget = Duration::from_millis(asked.unwrap_or(TIMEOUT_MS).min(TIMEOUT_MS));
        let key = context.meta.get("cloakroom/idempotencyKey").and_then(Value::as_str);
        Ok(Self { caller, deadline: Instant::now() + budget, key })
    }

    async fn bounded(&self, work: impl Future<Output = Result<CallToolResult, Failed>>) -> Answer {
        let done = timeout_at(self.deadline, work).await.map_err(|_| "deadline_exceeded")?;
        done.map_err(|failed| failed.0)
    }

    fn to_worker<T>(&self, message: T) -> Result<tonic::Request<T>, Failed> {
        let mut request = tonic::Request::new(message);
        request.set_timeout(self.deadline - Instant::now());
        let trace = format!("00-{:032x}-{:016x}-00", rand::random::<u128>(), rand::random::<u64>());
        request.metadata_mut().insert("traceparent", trace.try_into()?);
        request.metadata_mut().insert("cloakroom-principal", self.caller.principal.clone());
        Ok(request)
    }
}

fn basket_in(slot: &Slot) -> Result<Option<Basket>, Failed> {
    Ok(Some(Basket::decode_length_delimited(slot.value().ok_or("handle_expired")?)?))
}

/// Built by moving each part into place, since `json!` would copy what it is given.
fn rendered(basket_id: &str, view: Option<BasketView>) -> Value {
    fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
        fields.into_iter().collect()
    }
    let BasketView { lines, item_count, total_cents } = view.unwrap_or_default();
    let lines = lines.into_iter().map(|line| {
        object([
            ("sku", line.sku.into()),
            ("name", line.name.into()),
            ("quantity", line.quantity.into()),
            ("unit_price_cents", line.unit_price_cents.to_string().into()),
        ])
    });
    let view = object([
        ("lines", lines.collect()),
        ("item_count", item_count.into()),
        ("total_cents", total_cents.to_string().into()),
    ]);
    object([("basket_id", basket_id.into()), ("view", view)])
}
