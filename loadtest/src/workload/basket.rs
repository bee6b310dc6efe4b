//! A basket on the server, beside what the server has said about it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::json;

use crate::{
    client::{Failure, Reply, Request},
    record::Violation,
    user::User,
};

const SKU: &str = "ABC";

pub struct Basket {
    pub id: String,
    /// Items whose adding was acknowledged.
    acknowledged: AtomicU64,
    /// Items whose adding may or may not have happened.
    in_doubt: AtomicU64,
}

#[derive(Deserialize)]
struct Created {
    basket_id: String,
}

#[derive(Deserialize)]
struct Viewed {
    view: View,
}

#[derive(Deserialize)]
struct View {
    item_count: u64,
}

impl Basket {
    pub async fn create(user: &mut User) -> Result<Self, Failure> {
        let request = Request::tool("create_basket", json!({})).with_key();
        let created: Created = user.call("create_basket", &request, |r| r.structured()).await?;
        Ok(Self { id: created.basket_id, acknowledged: 0.into(), in_doubt: 0.into() })
    }

    pub async fn add(&self, user: &mut User, quantity: u64) -> Result<(), Failure> {
        let arguments = json!({"basket_id": self.id, "sku": SKU, "quantity": quantity});
        let request = Request::tool("add_item", arguments).with_key();
        let outcome = user.call("add_item", &request, |_| Ok(())).await;
        match &outcome {
            Ok(()) => {
                self.acknowledged.fetch_add(quantity, Relaxed);
            }
            Err(failure) if failure.in_doubt => {
                self.in_doubt.fetch_add(quantity, Relaxed);
                user.run.recorder.checked(|checks| checks.writes_in_doubt += 1);
            }
            Err(_) => {}
        }
        outcome
    }

    /// Views the basket and checks its count. Nobody may be adding to it meanwhile.
    pub async fn view(&self, user: &mut User) -> Result<(), Failure> {
        let request = Request::tool("view_basket", json!({"basket_id": self.id}));
        let read = |reply: &Reply| reply.structured::<Viewed>();
        let outcome = user.call("view_basket", &request, read).await;
        let recorder = &user.run.recorder;
        match &outcome {
            Ok(viewed) => self.check(user, viewed.view.item_count),
            Err(failure) if is_gone(failure) => {
                recorder.violation(
                    Violation::LostWrite,
                    1,
                    &format!("A basket is gone: {failure}"),
                );
            }
            Err(_) => {}
        }
        recorder.checked(|checks| checks.baskets += u64::from(outcome.is_ok()));
        outcome.map(drop)
    }

    pub async fn audit(&self, user: &mut User) {
        if let Err(failure) = self.view(user).await {
            let example = format!("A basket could not be read: {failure}");
            user.run.recorder.violation(Violation::AuditFailed, 1, &example);
        }
    }

    /// Holds the number of items that the server reports against what it acknowledged.
    pub fn check(&self, user: &User, found: u64) {
        let (least, in_doubt) = (self.acknowledged.load(Relaxed), self.in_doubt.load(Relaxed));
        let violation = match found {
            _ if found < least => Violation::LostWrite,
            _ if found > least + in_doubt => Violation::DuplicateWrite,
            _ => return,
        };
        let example = format!(
            "A basket holds {found} items; {least} were acknowledged, {in_doubt} in doubt."
        );
        user.run.recorder.violation(violation, 1, &example);
        // One fault is reported once, however often the basket is looked at.
        self.acknowledged.store(found, Relaxed);
    }
}

fn is_gone(failure: &Failure) -> bool {
    matches!(failure.code.as_str(), "handle_expired" | "handle_invalid" | "not_found")
}
