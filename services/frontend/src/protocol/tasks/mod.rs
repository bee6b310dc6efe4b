//! The tasks extension.
use super::{client::Terms, message::Params, response::Responder, results::Wording, *};
use crate::{error::CallError, pipeline::Call};
use std::sync::Arc;
pub fn unsupported() -> CallError {
    todo!()
}
pub async fn call(d: Arc<Dispatcher>, c: Call, w: Wording) -> Response {
    w.reply(&d.run(c).await)
}
pub fn route(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    t: Terms,
    m: &str,
    p: Params<'_>,
    r: Responder,
) -> Result<Exchange, Fault> {
    Err(Fault::method_not_found(m, t.revision))
}
