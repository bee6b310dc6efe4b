//! Clients from before 2026-07-28.
use super::{
    client::Terms, message::Params, notices::Wanted, response::Responder, results::Wording,
    revision::Revision, *,
};
use crate::pipeline::Call;
use serde_json::value::RawValue;
use std::sync::Arc;
#[derive(Clone, Copy)]
pub struct Session {
    pub revision: Revision,
    pub abilities: cloakroom_proto::v1::Abilities,
}
impl Session {
    pub fn open(
        keys: &crate::signing::Keys,
        principal: &crate::auth::Principal,
        id: &str,
    ) -> Result<Self, Fault> {
        todo!()
    }
}
pub fn stream(d: &Arc<Dispatcher>, a: &Arrival<'_>) -> Result<Exchange, Fault> {
    todo!()
}
pub(super) fn cancel(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    id: &RawValue,
) -> Result<Exchange, Fault> {
    todo!()
}
pub(super) fn answer(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    id: &RawValue,
    r: Option<&RawValue>,
) -> Result<Exchange, Fault> {
    todo!()
}
pub(super) fn batch(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    m: &[&RawValue],
) -> Result<Exchange, Fault> {
    todo!()
}
pub(super) fn route(
    d: &Arc<Dispatcher>,
    a: &Arrival<'_>,
    t: Terms,
    m: &str,
    p: &Params<'_>,
    r: Responder,
) -> Result<Exchange, Fault> {
    Err(Fault::method_not_found(m, t.revision))
}
pub(super) fn call(
    d: Arc<Dispatcher>,
    s: Option<Session>,
    c: Call,
    w: Wording,
    n: Wanted,
    streams: bool,
) -> Exchange {
    Exchange::quiet(async move { Some(w.reply(&d.run(c).await)) })
}
