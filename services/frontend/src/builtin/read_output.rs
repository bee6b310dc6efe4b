//! Pages through a result that was cut short.

use tokio::time::Instant;

use crate::{
    Frontend,
    arguments::Arguments,
    error::CallError,
    pipeline::{Call, Reply},
};

pub async fn call(
    frontend: &Frontend,
    call: &Call,
    arguments: Arguments,
    deadline: Instant,
) -> Result<Reply, CallError> {
    todo!()
}
