//! Payments in SQL. The statements are the same for SQLite and PostgreSQL.
//!
//! A payment is two rows in one transaction: its idempotency key and its ledger entry. The key's
//! uniqueness is what orders concurrent duplicates, on any number of replicas.

use std::{sync::Arc, time::SystemTime};

use anyhow::Context;
use cloakroom_proto::shop_v1::Payment;
use sqlx::{Any, AnyConnection, AnyPool, Connection, Transaction, any::AnyPoolOptions};
use tokio::sync::Mutex;

const TABLES: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS idempotency_keys (
        principal TEXT NOT NULL,
        idempotency_key TEXT NOT NULL,
        arguments TEXT NOT NULL,
        order_id TEXT NOT NULL,
        PRIMARY KEY (principal, idempotency_key))",
    "CREATE TABLE IF NOT EXISTS ledger (
        principal TEXT NOT NULL,
        order_id TEXT NOT NULL,
        payee TEXT NOT NULL,
        amount_cents BIGINT NOT NULL,
        PRIMARY KEY (principal, order_id))",
];

/// Sorts after every order id.
const END_OF_TIME: &str = "order_z";

#[derive(Clone)]
pub struct Ledger {
    pool: AnyPool,
    /// A database in memory lasts as long as a connection to it, and the pool's come and go.
    _anchor: Option<Arc<Mutex<AnyConnection>>>,
}

pub struct Intent<'a> {
    pub principal: &'a str,
    pub key: &'a str,
    /// A digest of what is being paid.
    pub arguments: &'a str,
}

pub enum Claim<'a> {
    New(Entry<'a>),
    Paid { order_id: String },
    OtherArguments,
}

/// Holds a key. Duplicates wait until it is committed, or dropped, which frees the key.
pub struct Entry<'a> {
    transaction: Transaction<'static, Any>,
    principal: &'a str,
    order_id: String,
}

impl Ledger {
    /// With no URL, the ledger is in memory.
    pub async fn open(url: Option<String>) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let (url, anchor) = match url {
            Some(url) => (url, None),
            None => {
                let url = format!("sqlite:file:ledger-{}?mode=memory", rand::random::<u64>());
                let anchor = AnyConnection::connect(&url).await?;
                (url, Some(Arc::new(Mutex::new(anchor))))
            }
        };
        // SQLite has one writer at a time, and a queue is fairer than its polling for the lock.
        let connections = if url.starts_with("sqlite:") { 1 } else { 10 };
        let pool = AnyPoolOptions::new().max_connections(connections).connect(&url).await;
        let pool = pool.context("cannot open the database")?;
        for table in TABLES {
            // Of two replicas that create a table at once, PostgreSQL fails the second.
            if sqlx::query(table).execute(&pool).await.is_err() {
                sqlx::query(table).execute(&pool).await.context("cannot create the tables")?;
            }
        }
        Ok(Self { pool, _anchor: anchor })
    }

    pub async fn claim<'a>(&self, intent: Intent<'a>) -> sqlx::Result<Claim<'a>> {
        let Intent { principal, key, arguments } = intent;
        let order_id = new_order_id();
        let mut transaction = self.pool.begin().await?;
        let insert = "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let insert = sqlx::query(insert).bind(principal).bind(key).bind(arguments).bind(&order_id);
        if insert.execute(&mut *transaction).await?.rows_affected() == 1 {
            return Ok(Claim::New(Entry { transaction, principal, order_id }));
        }

        let select = "SELECT arguments, order_id FROM idempotency_keys
            WHERE principal = $1 AND idempotency_key = $2";
        let select = sqlx::query_as(select).bind(principal).bind(key);
        let (paid_for, order_id): (String, String) = select.fetch_one(&mut *transaction).await?;
        Ok(if paid_for == arguments { Claim::Paid { order_id } } else { Claim::OtherArguments })
    }

    /// Newest first, from just after the order `before`.
    pub async fn list(
        &self,
        principal: &str,
        before: Option<&str>,
        limit: usize,
    ) -> sqlx::Result<Vec<Payment>> {
        let select = "SELECT order_id, payee, amount_cents FROM ledger
            WHERE principal = $1 AND order_id < $2 ORDER BY order_id DESC LIMIT $3";
        let select = sqlx::query_as(select).bind(principal).bind(before.unwrap_or(END_OF_TIME));
        let rows = select.bind(limit as i64).fetch_all(&self.pool).await?;
        let payment = |(order_id, to, amount_cents)| Payment { order_id, to, amount_cents };
        Ok(rows.into_iter().map(payment).collect())
    }

    pub fn is_order_id(text: &str) -> bool {
        text.strip_prefix("order_").is_some_and(|hex| u128::from_str_radix(hex, 16).is_ok())
    }
}

impl Entry<'_> {
    /// Gives the order id.
    pub async fn commit(mut self, payee: &str, amount_cents: i64) -> sqlx::Result<String> {
        let insert = sqlx::query("INSERT INTO ledger VALUES ($1, $2, $3, $4)");
        let insert =
            insert.bind(self.principal).bind(&self.order_id).bind(payee).bind(amount_cents);
        insert.execute(&mut *self.transaction).await?;
        self.transaction.commit().await?;
        Ok(self.order_id)
    }
}

/// Starts with the time, so that ids sort in order with no counter for replicas to share.
fn new_order_id() -> String {
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("order_{micros:014x}{:08x}", rand::random::<u32>())
}
