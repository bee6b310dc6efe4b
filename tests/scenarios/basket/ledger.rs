//! The payments worker keeps its side of `IDEMPOTENT`, on each database and across replicas.

use std::collections::HashSet;

use cloakroom_proto::shop_v1::{
    ListPaymentsRequest, Payment, TransferRequest, payments_client::PaymentsClient,
};
use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use tonic::{Code, transport::Channel};

use super::{
    balanced,
    grpc::{channel, request},
    postgres::Postgres,
};
use crate::harness::*;

struct Payer {
    principal: &'static str,
    replicas: Vec<PaymentsClient<Channel>>,
}

impl Payer {
    fn new(principal: &'static str, shops: &[Shop]) -> Self {
        let replicas = shops.iter().map(|shop| PaymentsClient::new(channel(shop.address())));
        Self { principal, replicas: replicas.collect() }
    }

    async fn pay(&self, turn: usize, key: &str, to: &str, cents: i64) -> Result<Payment, Code> {
        let transfer = TransferRequest { to: to.into(), amount_cents: cents };
        let metadata =
            [("cloakroom-principal", self.principal), ("cloakroom-idempotency-key", key)];
        let mut replica = self.replicas[turn % self.replicas.len()].clone();
        let answer = replica.transfer(request(transfer, &metadata)).await;
        answer.map(|payment| payment.into_inner()).map_err(|status| status.code())
    }

    async fn ledger(&self) -> Vec<Payment> {
        let (mut payments, mut cursor) = (Vec::new(), String::new());
        loop {
            let metadata = [("cloakroom-principal", self.principal)];
            let list = request(ListPaymentsRequest { cursor }, &metadata);
            let page = self.replicas[0].clone().list_payments(list).await.unwrap().into_inner();
            assert!(page.payments.len() <= 100);
            payments.extend(page.payments);
            cursor = page.next_cursor;
            if cursor.is_empty() {
                return payments;
            }
        }
    }
}

async fn each_key_pays_once(shops: &[Shop]) {
    let alice = Payer::new("test#alice", shops);
    let payee = "o'brien@example.com'); DROP TABLE ledger; --";
    let duplicates = try_join_all((0..40).map(|turn| alice.pay(turn, "one", payee, 500))).await;
    let first = alice.ledger().await;
    assert_eq!(duplicates.unwrap(), vec![first[0].clone(); 40]);
    assert_eq!((first.len(), &*first[0].to, first[0].amount_cents), (1, payee, 500));

    // The key is judged first, even for arguments that would be refused anyway.
    for (to, cents) in [(payee, 501), ("bob", 500), (payee, -1), (payee, i64::MAX)] {
        assert_eq!(alice.pay(1, "one", to, cents).await, Err(Code::AlreadyExists));
    }
    let rivals = join_all((1..=20).map(|turn| alice.pay(turn, "two", "bob", turn as i64))).await;
    assert_eq!(rivals.iter().filter(|answer| **answer == Err(Code::AlreadyExists)).count(), 19);

    assert_eq!(alice.pay(0, "three", "bob", 1_000_001).await, Err(Code::FailedPrecondition));
    for (to, cents) in [("bob", 0), ("", 1), ("b\0b", 1)] {
        assert_eq!(alice.pay(0, "three", to, cents).await, Err(Code::InvalidArgument));
    }
    let third = alice.pay(1, "three", "bob", 1_000_000).await.unwrap();
    let ledger = alice.ledger().await;
    assert_eq!((ledger.len(), &ledger[0]), (3, &third));

    // Another principal has keys and a ledger of its own, here longer than a page.
    let bob = Payer::new("test#bob", shops);
    let mut paid = HashSet::from([bob.pay(0, "one", payee, 500).await.unwrap()]);
    assert!(!paid.contains(&first[0]));
    for turn in 0..104 {
        paid.insert(bob.pay(turn, &turn.to_string(), "carol", 1).await.unwrap());
    }
    let ledger = bob.ledger().await;
    assert_eq!(ledger.len(), 105);
    assert_eq!(HashSet::from_iter(ledger), paid);
}

/// They start at once, and so race to create the tables.
async fn replicas(url: &str) -> Vec<Shop> {
    let arguments = ["--only", "payments", "--database", url];
    join_all((0..3).map(|_| Shop::start(&arguments))).await
}

#[tokio::test]
async fn each_key_pays_once_in_memory() {
    each_key_pays_once(&[Shop::start(&[]).await]).await;
}

#[tokio::test]
async fn each_key_pays_once_in_a_sqlite_file_and_is_remembered_after_a_crash() {
    let directory = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}/shop.db?mode=rwc", directory.path().display());
    let mut shops = [Shop::start(&["--database", &url]).await];
    each_key_pays_once(&shops).await;

    let before = Payer::new("test#carol", &shops).pay(0, "key", "bob", 1).await.unwrap();
    shops[0].restart().await;
    assert_eq!(Payer::new("test#carol", &shops).pay(0, "key", "bob", 1).await, Ok(before));
}

#[tokio::test]
async fn each_key_pays_once_on_postgresql_across_replicas() {
    let postgres = Postgres::start().await;
    let payments = replicas(&postgres.url()).await;
    each_key_pays_once(&payments).await;

    // The same through frontends, with each worker in a process of its own.
    let addresses: Vec<_> = payments.iter().map(|shop| shop.address().to_string()).collect();
    let catalog = Shop::start(&["--only", "catalog"]).await;
    let prices = catalog.address().to_string();
    let arguments = ["--only", "basket", "--catalog", &prices, "--payments", &addresses[0]];
    let baskets = Shop::start(&arguments).await;
    let deployment = balanced().worker("basket", baskets.address());
    let deployment = deployment.worker_with("payments", &addresses, "").start().await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    assert_eq!(alice.add_item(&basket, "ABC").await.outcome(), "ok");

    let checkout = || alice.call("checkout", json!({"basket_id": basket})).send();
    let orders = join_all((0..10).map(|_| checkout())).await;
    let [payment] = &alice.payments().await[..] else { panic!("not one payment") };
    assert!(orders.iter().all(|order| order.data()["order_id"] == payment["order_id"]));
}
