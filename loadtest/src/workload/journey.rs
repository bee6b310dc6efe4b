//! One shopper's visit. Its basket is checked on the way, so nothing of it needs to be kept.

use serde::Deserialize;
use serde_json::json;

use super::{basket::Basket, ledger::Ledger};
use crate::{
    client::{Failure, Request},
    user::User,
};

/// Each of a different quantity, so that a lost one and a doubled one cannot cancel out.
const QUANTITIES: [u64; 3] = [1, 2, 4];

#[derive(Deserialize)]
struct Order {
    order_id: String,
    item_count: u64,
    total_cents: String,
}

pub async fn shop(user: &mut User, ledger: &Ledger) -> Result<(), Failure> {
    let basket = Basket::create(user).await?;
    let mut added = Ok(());
    for quantity in QUANTITIES {
        added = basket.add(user, quantity).await;
        if added.is_err() {
            break;
        }
    }
    // What was acknowledged before a failure must be there too.
    basket.view(user).await?;
    added?;

    // The basket is the idempotency key of its checkout.
    let request = Request::tool("checkout", json!({"basket_id": basket.id}));
    let paid = user.call("checkout", &request, |reply| reply.structured::<Order>()).await;
    match &paid {
        Ok(order) => {
            basket.check(user, order.item_count);
            ledger.acknowledge(&order.order_id, &order.total_cents);
        }
        Err(failure) if failure.in_doubt => {
            ledger.doubt();
            user.run.recorder.checked(|checks| checks.writes_in_doubt += 1);
        }
        Err(_) => {}
    }
    paid.map(drop)
}
