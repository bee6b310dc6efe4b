//! One attempt at a call to a REST service.

use std::sync::Arc;

use cloakroom_core::{
    json::Document,
    operation::{Attempt, Invoker, Observer, Request},
};
use cloakroom_http::Client;
use cloakroom_json::{Json, JsonCodec, as_uuid};
use futures_util::future::BoxFuture;
use http::{HeaderName, HeaderValue};
use url::Url;

use crate::{model::Route, reply::Reader, request::Message};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// What the operations of one document share.
pub struct Service {
    pub client: Arc<Client>,
    pub capacity: usize,
}

pub struct RestInvoker {
    service: Arc<Service>,
    base: Url,
    route: Arc<Route>,
    codec: Arc<JsonCodec>,
}

impl RestInvoker {
    pub fn new(service: Arc<Service>, base: Url, route: Arc<Route>, codec: Arc<JsonCodec>) -> Self {
        Self { service, base, route, codec }
    }

    async fn attempt(&self, call: &Request<'_>, observer: &mut dyn Observer) -> Attempt {
        let Self { service, base, route, codec } = self;
        let request = codec.keyed_request(call.arguments, call.idempotency_key);
        let arguments = Json::from(Document::written(&request).root());
        let message = match Message::new(route, base.path(), &arguments) {
            Ok(message) => message,
            Err(error) => return Attempt::NotSent(error.into()),
        };
        drop((request, arguments));
        let mut request =
            cloakroom_http::Request::of_call(route.method.clone(), message.target, call);
        request.body = message.body.into();
        for (name, value) in &message.headers {
            request.headers.entry(name).or_insert_with(|| value.clone());
        }
        if let Some(key) =
            call.idempotency_key.filter(|_| call.operation.idempotent || route.takes_key)
        {
            let key = HeaderValue::try_from(as_uuid(key)).expect("a UUID is visible ASCII");
            request.headers.insert(IDEMPOTENCY_KEY, key);
        }
        match service.client.send(request).await {
            Ok(response) => {
                observer.reply_began();
                Reader { call, codec, route }.read(response).await
            }
            Err(failure) => failure.into_attempt(),
        }
    }
}

impl Invoker for RestInvoker {
    fn call<'a>(
        &'a self,
        request: &'a Request<'a>,
        observer: &'a mut dyn Observer,
    ) -> BoxFuture<'a, Attempt> {
        Box::pin(self.attempt(request, observer))
    }

    fn capacity(&self) -> usize {
        self.service.capacity
    }
}
