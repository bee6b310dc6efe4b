//! The basket worker. It keeps nothing: the frontend hands it the basket, and stores the next one.

use std::time::Duration;

use anyhow::Context;
use cloakroom_proto::shop_v1::{
    AddItemRequest, AddItemResponse, Basket, BasketView, ChargeRequest, CheckoutRequest,
    CreateBasketRequest, CreateBasketResponse, GetProductRequest, Line, Order, RemoveItemRequest,
    RemoveItemResponse, ViewBasketRequest, ViewBasketResponse, baskets_server,
    catalog_client::CatalogClient, payments_client::PaymentsClient,
};
use cloakroom_worker::Call;
use tonic::{Code, Request, Response, Status, transport::Channel};

/// Per line. It keeps every sum far from overflowing.
const MAX_QUANTITY: u32 = 10_000_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Baskets {
    catalog: CatalogClient<Channel>,
    payments: PaymentsClient<Channel>,
}

impl Baskets {
    /// Connects on first use, so the workers can start in any order.
    pub fn new(catalog: &str, payments: &str) -> anyhow::Result<Self> {
        Ok(Self {
            catalog: CatalogClient::new(channel(catalog)?),
            payments: PaymentsClient::new(channel(payments)?),
        })
    }
}

fn channel(address: &str) -> anyhow::Result<Channel> {
    let endpoint = Channel::from_shared(format!("http://{address}"));
    let endpoint = endpoint.with_context(|| format!("{address:?} is not a host and port"))?;
    Ok(endpoint.connect_timeout(CONNECT_TIMEOUT).connect_lazy())
}

#[tonic::async_trait]
impl baskets_server::Baskets for Baskets {
    async fn create_basket(
        &self,
        _: Request<CreateBasketRequest>,
    ) -> Result<Response<CreateBasketResponse>, Status> {
        Ok(Response::new(CreateBasketResponse { basket: Some(Basket::default()) }))
    }

    async fn add_item(
        &self,
        request: Request<AddItemRequest>,
    ) -> Result<Response<AddItemResponse>, Status> {
        let (call, AddItemRequest { basket, sku, quantity }) = Call::open(request);
        let mut basket = basket.unwrap_or_default();
        let quantity = checked_quantity(quantity.unwrap_or(1))?;
        let lookup = call.forward(GetProductRequest { sku });
        let product = self.catalog.clone().get_product(lookup).await;
        let product = product.map_err(|status| relay("the catalog", status))?.into_inner();

        match basket.lines.iter_mut().find(|line| line.sku == product.sku) {
            Some(line) => {
                line.quantity = checked_quantity(line.quantity.saturating_add(quantity))?;
                line.unit_price_cents = product.price_cents;
            }
            None => basket.lines.push(Line {
                sku: product.sku,
                name: product.name,
                quantity,
                unit_price_cents: product.price_cents,
            }),
        }
        let view = Some(view(basket.clone()));
        Ok(Response::new(AddItemResponse { basket: Some(basket), view }))
    }

    async fn remove_item(
        &self,
        request: Request<RemoveItemRequest>,
    ) -> Result<Response<RemoveItemResponse>, Status> {
        let RemoveItemRequest { basket, sku, quantity } = request.into_inner();
        let mut basket = basket.unwrap_or_default();
        let line = basket.lines.iter_mut().find(|line| line.sku == sku);
        let line = line.ok_or_else(|| Status::not_found("this sku is not in the basket"))?;
        let quantity = checked_quantity(quantity.unwrap_or(line.quantity))?;
        line.quantity = line.quantity.saturating_sub(quantity);
        basket.lines.retain(|line| line.quantity > 0);
        let view = Some(view(basket.clone()));
        Ok(Response::new(RemoveItemResponse { basket: Some(basket), view }))
    }

    async fn view_basket(
        &self,
        request: Request<ViewBasketRequest>,
    ) -> Result<Response<ViewBasketResponse>, Status> {
        let basket = request.into_inner().basket.unwrap_or_default();
        Ok(Response::new(ViewBasketResponse { view: Some(view(basket)) }))
    }

    /// Idempotent, because the charge follows from the basket alone and goes under the same key.
    async fn checkout(&self, request: Request<CheckoutRequest>) -> Result<Response<Order>, Status> {
        let (call, CheckoutRequest { basket }) = Call::open(request);
        let BasketView { lines, item_count, total_cents } = view(basket.unwrap_or_default());
        if lines.is_empty() {
            return Err(Status::failed_precondition("the basket is empty; add an item first"));
        }
        let items = lines.iter().map(|line| format!("{} {}\n", line.quantity, line.sku)).collect();
        let charge = call.forward(ChargeRequest { amount_cents: total_cents, items });
        let payment = self.payments.clone().charge(charge).await;
        let payment = payment.map_err(|status| relay("payments", status))?.into_inner();
        Ok(Response::new(Order { order_id: payment.order_id, item_count, total_cents }))
    }
}

fn checked_quantity(quantity: u32) -> Result<u32, Status> {
    if (1..=MAX_QUANTITY).contains(&quantity) {
        return Ok(quantity);
    }
    Err(Status::invalid_argument(format!("a line's quantity must be from 1 to {MAX_QUANTITY}")))
}

fn view(Basket { lines }: Basket) -> BasketView {
    BasketView {
        item_count: lines.iter().map(|line| line.quantity).sum(),
        total_cents: lines
            .iter()
            .map(|line| line.unit_price_cents * i64::from(line.quantity))
            .sum(),
        lines,
    }
}

/// A refusal tells the frontend that nothing was done, by this attempt or an earlier one. So only
/// the next hop's verdict on the request passes as one; any other failure leaves the question open.
fn relay(hop: &str, status: Status) -> Status {
    match status.code() {
        Code::InvalidArgument
        | Code::NotFound
        | Code::AlreadyExists
        | Code::FailedPrecondition
        | Code::DeadlineExceeded => Status::new(status.code(), status.message()),
        code => {
            tracing::warn!(hop, ?code, "a call to another worker failed");
            Status::unavailable(format!("{hop} did not answer"))
        }
    }
}
