//! `subscriptions/listen`.
use super::{client::Terms, message::Params, response::Responder, *};
use std::sync::Arc;
pub fn start(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    t: Terms,
    p: &Params<'_>,
    r: Responder,
) -> Result<Exchange, Fault> {
    todo!()
}
