//! One call to one tool, resource, prompt or completion.

mod content;
mod failure;
mod questions;
mod relay;
mod results;
mod sessions;

use std::sync::Arc;

use cloakroom_core::{
    caller::Principal,
    catalog::URI_ARGUMENT,
    operation::{Answer, Arguments, Attempt, Effect, Invoker, Observer, Request, Watch},
};
use cloakroom_json::JsonCodec;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method};
use prost::Message;
use serde_json::{Value, json};

pub use self::sessions::{SessionKeeper, SessionTool};
use self::{relay::Relay, results::Reply};
use crate::wire::{
    Outgoing, RpcError, Server, Session, Trouble,
    headers::{self, Mirrored},
    quoted,
};

pub struct McpInvoker {
    pub server: Arc<Server>,
    /// For a server that keeps no sessions.
    pub no_session: Session,
    pub subject: Subject,
}

/// What is called, by the server's own name for it.
pub enum Subject {
    Tool {
        name: String,
        codec: Arc<JsonCodec>,
        mirrored: Mirrored,
    },
    Prompt {
        name: String,
    },
    /// A template's URI comes with each call.
    Resource {
        uri: String,
    },
    /// `reference` is MCP's `ref`.
    Completion {
        reference: Value,
    },
}

impl Invoker for McpInvoker {
    fn call<'a>(
        &'a self,
        request: &'a Request<'a>,
        observer: &'a mut dyn Observer,
    ) -> BoxFuture<'a, Attempt> {
        Box::pin(async move {
            let (server, operation) = (&*self.server, request.operation);
            let mut relay = Relay { server, operation, observer, has_begun: false };
            match self.exchange(request, &mut relay).await {
                Ok(answer) => Attempt::Answered(answer),
                Err(trouble) => failure::attempt(server, trouble, operation, relay.has_begun),
            }
        })
    }

    fn capacity(&self) -> usize {
        self.server.capacity
    }

    fn watch(&self, arguments: &Arguments, watcher: &Principal) -> Option<Watch> {
        let Subject::Resource { uri } = &self.subject else { return None };
        self.server.watched.add(&requested_uri(uri, arguments), watcher)
    }
}

impl McpInvoker {
    async fn exchange(
        &self,
        request: &Request<'_>,
        relay: &mut Relay<'_>,
    ) -> Result<Answer, Trouble> {
        let stored = request.session.map(|state| Session::decode(&state[..]));
        let stored = stored.transpose().map_err(|_| Trouble::SessionLost)?;
        let session = stored.as_ref().unwrap_or(&self.no_session);

        let target = self.server.target.clone();
        let mut http = cloakroom_http::Request::of_call(Method::POST, target, request);
        let routing = session.is_current().then_some(&mut http.headers);
        let (method, mut params) = self.subject.request(request, routing);
        if let Some(input) = request.input.filter(|_| session.is_current()) {
            questions::add_answers(input, &mut params);
        }
        let outgoing = Outgoing {
            method,
            params: &params,
            http,
            owner: Some(&request.caller.principal),
            abilities: request.input.and_then(|input| input.abilities).unwrap_or_default(),
            wants_notices: relay.observer.wants_notices(),
            memory: request.memory,
        };
        let result = match self.server.exchange(session, outgoing, relay).await {
            Ok(result) => result,
            // After a visit the call is sent again, which a write that has begun must not be.
            Err(trouble) if relay.has_begun && request.operation.effect == Effect::Action => {
                return Err(trouble);
            }
            Err(trouble) if trouble.has_code(RpcError::VISIT_REQUIRED) => {
                let visits = questions::visits(&trouble, request).ok_or(trouble)?;
                return Ok(Answer::NeedsInput(visits));
            }
            Err(trouble) => return Err(trouble),
        };

        let reply = Reply::parse(&result)?;
        if let Some(questions) = reply.questions(request.operation)? {
            return Ok(Answer::NeedsInput(questions));
        }
        let output = reply.output(&self.subject, request, &self.server.context.limits)?;
        Ok(Answer::Done { output, states: Vec::new() })
    }
}

impl Subject {
    /// The method and the members of its `params`. Adds to `routing` the headers that repeat them.
    fn request(
        &self,
        call: &Request<'_>,
        routing: Option<&mut HeaderMap>,
    ) -> (&'static str, String) {
        let arguments = call.arguments;
        let (method, name) = match self {
            Self::Tool { name, .. } => ("tools/call", name),
            Self::Prompt { name } => ("prompts/get", name),
            Self::Resource { uri } => {
                let uri = requested_uri(uri, arguments);
                routing.map(|routing| routing.insert(headers::NAME, headers::encode(&uri)));
                return ("resources/read", format!(r#""uri":{}"#, quoted(&uri)));
            }
            Self::Completion { reference } => {
                let given = verbatim(arguments);
                let argument = json!({"name": given["argument"], "value": given["value"]});
                let context = json!({"arguments": given["context"]});
                let params =
                    format!(r#""ref":{reference},"argument":{argument},"context":{context}"#);
                return ("completion/complete", params);
            }
        };
        let json = &*match self {
            Self::Tool { codec, .. } => codec.keyed_request(arguments, call.idempotency_key),
            _ => cloakroom_json::request(arguments).into(),
        };
        if let Some(routing) = routing {
            routing.insert(headers::NAME, headers::encode(name));
            if let Self::Tool { mirrored, .. } = self {
                mirrored.add(json, routing);
            }
        }
        (method, [r#""name":"#, &quoted(name), r#","arguments":"#, json].concat())
    }
}

/// The arguments of a resource or a completion, which no schema describes.
pub fn verbatim(arguments: &Arguments) -> Value {
    serde_json::from_slice(&arguments.canonical).unwrap_or_default()
}

fn requested_uri(listed: &str, arguments: &Arguments) -> String {
    verbatim(arguments)[URI_ARGUMENT].as_str().unwrap_or(listed).into()
}
