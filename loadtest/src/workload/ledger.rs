//! One principal's payments, as a count and a digest, so that any number take the same room.

use std::hash::{DefaultHasher, Hash, Hasher};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::{
    client::{Failure, Request},
    record::Violation,
    user::User,
};

/// What the server's ledger should hold.
#[derive(Default)]
pub struct Ledger(Mutex<Expected>);

#[derive(Clone, Copy, Default)]
struct Expected {
    /// What it held before the run, and every order acknowledged since.
    payments: Payments,
    acknowledged: u64,
    in_doubt: u64,
}

#[derive(Clone, Copy, Default)]
struct Payments {
    count: u64,
    /// A sum of hashes, which does not depend on their order.
    digest: u64,
}

#[derive(Deserialize)]
struct Page {
    payments: Vec<Payment>,
    #[serde(default)]
    next_cursor: String,
}

#[derive(Deserialize)]
struct Payment {
    order_id: String,
    amount_cents: String,
}

impl Ledger {
    pub async fn open(&self, user: &mut User) -> Result<(), Failure> {
        let earlier = read(user).await?;
        self.0.lock().payments = earlier;
        Ok(())
    }

    pub fn acknowledge(&self, order_id: &str, cents: &str) {
        let mut expected = self.0.lock();
        expected.payments.add(order_id, cents);
        expected.acknowledged += 1;
    }

    pub fn doubt(&self) {
        self.0.lock().in_doubt += 1;
    }

    pub async fn audit(&self, user: &mut User) {
        let expected = *self.0.lock();
        let found = read(user).await;
        let recorder = &user.run.recorder;
        let found = match found {
            Ok(found) => found,
            Err(failure) => {
                let example = format!("A ledger could not be read: {failure}");
                return recorder.violation(Violation::AuditFailed, 1, &example);
            }
        };
        recorder.checked(|checks| checks.payments += expected.acknowledged);
        if let Some((violation, count)) = expected.compare(found) {
            let example = format!(
                "A ledger differs from its orders: it holds {} payments for {} known, {} in doubt.",
                found.count, expected.payments.count, expected.in_doubt,
            );
            recorder.violation(violation, count, &example);
        }
    }
}

impl Expected {
    fn compare(&self, found: Payments) -> Option<(Violation, u64)> {
        let (least, most) = (self.payments.count, self.payments.count + self.in_doubt);
        if found.count < least {
            Some((Violation::LostPayment, least - found.count))
        } else if found.count > most {
            Some((Violation::DuplicatePayment, found.count - most))
        } else {
            // A payment in doubt that went through has an id that we never saw.
            let differs = found.count == least && found.digest != self.payments.digest;
            differs.then_some((Violation::WrongPayment, 1))
        }
    }
}

impl Payments {
    fn add(&mut self, order_id: &str, cents: &str) {
        let mut hasher = DefaultHasher::new();
        (order_id, cents).hash(&mut hasher);
        self.digest = self.digest.wrapping_add(hasher.finish());
        self.count += 1;
    }
}

async fn read(user: &mut User) -> Result<Payments, Failure> {
    let mut payments = Payments::default();
    let mut cursor = String::new();
    loop {
        let request = Request::tool("list_payments", json!({"cursor": cursor}));
        let page: Page = user.call("list_payments", &request, |reply| reply.structured()).await?;
        for payment in &page.payments {
            payments.add(&payment.order_id, &payment.amount_cents);
        }
        if page.next_cursor.is_empty() {
            return Ok(payments);
        }
        if page.next_cursor == cursor {
            return Err(Failure::bad_reply("The ledger's cursor does not advance."));
        }
        cursor = page.next_cursor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payments(orders: &[&str]) -> Payments {
        let mut payments = Payments::default();
        orders.iter().for_each(|order| payments.add(order, "100"));
        payments
    }

    #[test]
    fn a_ledger_must_hold_each_order_once_and_may_hold_those_in_doubt() {
        let compare = |in_doubt, found: &[&str]| {
            let expected = Expected { payments: payments(&["a", "b"]), acknowledged: 2, in_doubt };
            expected.compare(payments(found))
        };
        assert_eq!(compare(0, &["b", "a"]), None);
        assert_eq!(compare(1, &["a", "b"]), None);
        assert_eq!(compare(1, &["a", "b", "c"]), None);
        assert_eq!(compare(1, &["a"]), Some((Violation::LostPayment, 1)));
        assert_eq!(compare(1, &["a", "b", "c", "d"]), Some((Violation::DuplicatePayment, 1)));
        assert_eq!(compare(0, &["a", "a"]), Some((Violation::WrongPayment, 1)));
    }
}
