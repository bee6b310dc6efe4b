//! Turns the four requests that reach a worker into calls for the pipeline.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::{
    Arrival, Dispatcher,
    client::Terms,
    exchange::Exchange,
    fault::Fault,
    headers, legacy,
    message::{Meta, Params, is_id, read, required},
    notices::Wanted,
    response::Responder,
    results::{self, Wording},
    tasks,
};
use crate::{
    auth::Caller,
    catalog::{Backend, Catalog, Kind, Operation, Task},
    pipeline::{Audience, Call, Hints, Resumption},
    telemetry::Trace,
};

/// Every template is tried on a URI. This is all that `Mcp-Name` could repeat.
const MAX_URI_BYTES: usize = 64 * 1024;

/// What a request asks to have run.
pub struct Target {
    operation: Arc<Operation>,
    arguments: Map<String, Value>,
    uri: String,
}

impl Target {
    fn new(operation: &Arc<Operation>, arguments: Map<String, Value>) -> Self {
        Self { operation: operation.clone(), arguments, uri: String::new() }
    }

    pub fn tool(catalog: &Catalog, params: &mut Params<'_>) -> Result<Self, Fault> {
        let name = required(params.name.as_deref(), "name")?;
        let tool = catalog.tool(name).ok_or_else(|| unknown("tool", name))?;
        Ok(Self::new(tool, params.arguments.take().unwrap_or_default()))
    }

    pub fn prompt(catalog: &Catalog, params: &mut Params<'_>) -> Result<Self, Fault> {
        let name = required(params.name.as_deref(), "name")?;
        let prompt = catalog.prompt(name).ok_or_else(|| unknown("prompt", name))?;
        Ok(Self::new(prompt, params.arguments.take().unwrap_or_default()))
    }

    pub fn resource(catalog: &Catalog, uri: &str) -> Result<Self, Fault> {
        if uri.len() > MAX_URI_BYTES {
            return Err(Fault::invalid_params(format!("A URI is at most {MAX_URI_BYTES} bytes.")));
        }
        let (resource, arguments) =
            catalog.resource(uri).ok_or_else(|| unknown("resource", uri))?;
        Ok(Self { uri: uri.to_owned(), ..Self::new(resource, arguments) })
    }

    /// `None` if the prompt or template makes no suggestions.
    pub fn completion(catalog: &Catalog, params: &Params<'_>) -> Result<Option<Self>, Fault> {
        #[derive(Deserialize)]
        #[serde(tag = "type")]
        enum Reference {
            #[serde(rename = "ref/prompt")]
            Prompt { name: String },
            #[serde(rename = "ref/resource")]
            Resource { uri: String },
        }
        #[derive(Deserialize)]
        struct Argument {
            name: String,
            value: String,
        }
        #[derive(Default, Deserialize)]
        struct Context {
            arguments: Option<Map<String, Value>>,
        }

        let subject = match read(params.reference, "ref")? {
            Reference::Prompt { name } => catalog.prompt(&name).ok_or(unknown("prompt", &name)),
            Reference::Resource { uri } => {
                catalog.resource_template(&uri).ok_or(unknown("resource template", &uri))
            }
        }?;
        let Argument { name, value } = read(params.argument, "argument")?;
        let context: Context = match params.context {
            None => Context::default(),
            given => read(given, "context")?,
        };
        let arguments = Map::from_iter([
            ("argument".into(), name.into()),
            ("value".into(), value.into()),
            ("context".into(), context.arguments.unwrap_or_default().into()),
        ]);
        Ok(match &subject.kind {
            Kind::Prompt { complete } | Kind::Resource { complete, .. } => {
                complete.as_ref().map(|complete| Self::new(complete, arguments))
            }
            Kind::Tool | Kind::Completion => None,
        })
    }

    /// A first round with no hints, by a client that can be asked nothing.
    pub fn into_call(self, caller: &Arc<Caller>, arrived: Instant, trace: Trace) -> Call {
        Call {
            operation: self.operation,
            arguments: self.arguments,
            caller: caller.clone(),
            abilities: Default::default(),
            hints: Hints::default(),
            resumption: Resumption::default(),
            arrived,
            trace,
            notices: None,
            audience: Audience::Client,
        }
    }
}

fn unknown(kind: &str, name: &str) -> Fault {
    Fault::invalid_params(format!("Unknown {kind}: {name}"))
}

pub fn no_suggestions(responder: &Responder) -> Exchange {
    responder.complete(|json| results::completion(json, "")).into()
}

pub fn start(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    terms: Terms,
    mut target: Target,
    params: Params<'_>,
    responder: Responder,
) -> Result<Exchange, Fault> {
    let modern = !terms.revision.is_legacy();
    if let Some(all) = arrival.headers.filter(|_| modern) {
        headers::check_arguments(all, &target.operation, &target.arguments)?;
    }
    let mut meta = params.meta.unwrap_or_default();
    let operation = target.operation.clone();
    let streams = arrival.can_stream && has_notices(&operation);
    let wanted = if streams { wanted(&meta)? } else { Wanted::default() };
    let trace = trace(arrival, &meta);
    let uri = std::mem::take(&mut target.uri);
    let wording = Wording { responder, operation, uri, trace: trace.clone() };

    let mut call = target.into_call(arrival.caller, arrival.at, trace);
    call.abilities = terms.abilities;
    call.hints = hints(arrival, &mut meta)?;
    if modern {
        let answers = checked_answers(params.input_responses.unwrap_or_default())?;
        call.resumption = Resumption { state: params.request_state, answers };
    }

    let dispatcher = dispatcher.clone();
    Ok(match call.operation.task {
        Task::Required if !terms.has_tasks => wording.failed(&tasks::unsupported()).into(),
        Task::Required | Task::Optional if terms.has_tasks => {
            Exchange::quiet(async move { Some(tasks::call(dispatcher, call, wording).await) })
        }
        _ if !modern => legacy::call(dispatcher, terms.session, call, wording, wanted, streams),
        _ if wanted.is_nothing() => {
            Exchange::quiet(async move { Some(wording.reply(&dispatcher.run(&call).await)) })
        }
        _ => Exchange::talking(|outbox| async move {
            let mut wanted = wanted;
            Some(wording.reply(&wanted.relay(&dispatcher, call, &outbox).await))
        }),
    })
}

/// Many clients send a progress token with every call, though few operations report any.
fn has_notices(operation: &Operation) -> bool {
    matches!(operation.backend, Backend::Builtin(_)) || operation.method.is_server_streaming()
}

fn wanted(meta: &Meta<'_>) -> Result<Wanted, Fault> {
    if meta.progress_token.is_some_and(|token| !is_id(token)) {
        return Err(Fault::malformed_params("`progressToken` must be a string or an integer."));
    }
    let progress_token = meta.progress_token.map(|token| token.get().into());
    Ok(Wanted { progress_token, log_level: meta.log_level, reached: None })
}

pub fn checked_answers(answers: Map<String, Value>) -> Result<Map<String, Value>, Fault> {
    match answers.iter().find(|(_, answer)| !answer.is_object()) {
        Some((name, _)) => {
            Err(Fault::invalid_params(format!("`inputResponses.{name}` must be an object.")))
        }
        None => Ok(answers),
    }
}

/// The trace in `_meta` belongs to this very call, so it wins over the one in the headers.
pub fn trace(arrival: &Arrival<'_>, meta: &Meta<'_>) -> Trace {
    let header = |index: usize| arrival.header(&headers::TRACE[index]).ok().flatten();
    let baggage = meta.baggage.as_deref().or_else(|| header(2));
    match meta.traceparent.as_deref() {
        Some(parent) => Trace::begin(Some(parent), meta.tracestate.as_deref(), baggage),
        None => Trace::begin(header(0), header(1), baggage),
    }
}

pub fn hints(arrival: &Arrival<'_>, meta: &mut Meta<'_>) -> Result<Hints, Fault> {
    let in_header = arrival.header(&headers::TIMEOUT)?.map(headers::timeout).transpose()?;
    let in_meta = match meta.timeout_ms {
        Some(..0.0) => return Err(Fault::malformed_params("`cloakroom/timeoutMs` is negative.")),
        Some(ms) => Duration::try_from_secs_f64(ms / 1000.0).ok(),
        None => None,
    };
    let key = match meta.idempotency_key.take() {
        None => arrival.header(&headers::IDEMPOTENCY_KEY)?.map(str::to_owned),
        given => given,
    };
    Ok(Hints {
        timeout: in_header.into_iter().chain(in_meta).min(),
        idempotency_key: key.filter(|key| !key.is_empty()),
        turn: meta.turn.take().filter(|turn| !turn.is_empty()),
        untrusted: meta.untrusted.unwrap_or(false),
    })
}
