//! One call to one method: puts the request together, sends it, and reads the whole reply.

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    json::Document,
    json::parse_tree,
    operation::{Answer, Attempt, Effect, Invoker, Kind, Observer, Request},
};
use cloakroom_upstream::config::Statuses;
use futures_util::future::BoxFuture;
use http::uri::PathAndQuery;
use prost::encoding;
use prost_reflect::MethodDescriptor;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    arguments,
    client::{self, Client, Cut, Failure, Fate, Terms},
    render::{Collector, OMITTED},
    schema::Shape,
};

/// Room for the tags and lengths around a request's states, so that its buffer seldom has to grow.
const FRAMING_BYTES: usize = 32;
/// A stream that stays open is left this long before the deadline, or with a fifth of its time to
/// go if that is less, so that its result can still be recorded and delivered.
const DELIVERY_TIME: Duration = Duration::from_secs(1);

/// An `Any` within an `Any` comes to light only once the outer type is known.
const MOST_LEARNING_ROUNDS: usize = 4;

/// Finds the types that a worker's descriptors lack.
pub trait Learn: Send + Sync {
    /// Whether any `@type` in `json` that was unknown is known now.
    fn learn<'a>(&'a self, json: &'a Value, deadline: Instant) -> BoxFuture<'a, bool>;
}

pub struct MethodInvoker {
    pub client: Arc<Client>,
    pub method: MethodDescriptor,
    /// `/package.Service/Method`.
    pub path: PathAndQuery,
    pub shape: Arc<Shape>,
    /// `None` unless the worker has reflection and the method's messages may hold an `Any`.
    pub learner: Option<Arc<dyn Learn>>,
    pub statuses: Statuses,
}

impl Invoker for MethodInvoker {
    fn call<'a>(
        &'a self,
        request: &'a Request<'a>,
        observer: &'a mut dyn Observer,
    ) -> BoxFuture<'a, Attempt> {
        Box::pin(async move {
            let result = self.exchange(request, observer).await;
            // The caller is not shown these messages, so this is how an operator reads them.
            if let Err(Failure { fate: Fate::Unknown, error }) = &result
                && let Some(status) = error.worker_status.as_deref()
            {
                let (worker, method) = (&self.client.name, self.path.path());
                tracing::debug!(target: "worker_errors", worker, method, trace_id = request.trace.id(), status, "a worker failed a call");
            }
            match result {
                Ok(answer) => Attempt::Answered(answer),
                Err(Failure { fate, error }) => match fate {
                    Fate::NotSent => Attempt::NotSent(error),
                    Fate::Unexamined => Attempt::RefusedEarly(error),
                    Fate::Refused => Attempt::Refused(error),
                    Fate::Unknown => Attempt::MayHaveRun(error),
                },
            }
        })
    }

    fn capacity(&self) -> usize {
        self.client.capacity
    }

    fn learn<'a>(&'a self, arguments: &'a Document, deadline: Instant) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(learner) = &self.learner else { return false };
            learner.learn(&arguments.root().to_value(), deadline).await
        })
    }
}

impl MethodInvoker {
    async fn exchange(
        &self,
        request: &Request<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Answer, Failure> {
        let Request { operation, deadline, .. } = *request;
        // Only a list is of use in part. A write must be seen to end, and a host would take half a
        // resource for all of it.
        let may_cut = self.shape.items
            && operation.effect == Effect::Read
            && matches!(operation.kind, Kind::Tool);
        let cut_at = may_cut.then(|| deadline - DELIVERY_TIME.min((deadline - Instant::now()) / 5));
        let message = message(&self.shape, request);
        let metadata = || request.metadata();
        let sent = self.client.call(client::Request {
            method: &self.method,
            path: &self.path,
            message: &message,
            metadata: &metadata,
            terms: Terms { deadline, untrusted: operation.untrusted, statuses: self.statuses },
            repeatable: operation.effect != Effect::Action,
            memory: request.memory,
        });
        let mut replies = sent.await?;
        observer.reply_began();
        if let Some(time) = cut_at {
            replies.allow_cut(time);
        }

        let unreadable = |error| Failure { fate: Fate::Unknown, error };
        let mut collector = Collector::new(&self.shape, operation.untrusted);
        while let Some(message) = replies.next(request.memory).await? {
            for notice in collector.push(message).map_err(unreadable)? {
                observer.notice(notice).await;
            }
        }
        let mut reply = collector.finish();
        reply.request = &request.arguments.canonical;
        if let Some(questions) = reply.input_request {
            return Ok(Answer::NeedsInput(questions));
        }
        let render = || reply.render(&self.shape, &operation.kind, self.client.limits());
        let mut output = render().map_err(unreadable)?;
        for _ in 0..MOST_LEARNING_ROUNDS {
            let learner = self.learner.as_ref().filter(|_| output.structured.contains(OMITTED));
            let Some(learner) = learner else { break };
            let json = parse_tree(&output.structured).unwrap_or_default();
            if !learner.learn(&json, request.deadline).await {
                break;
            }
            output = render().map_err(unreadable)?;
        }
        if let Some(cut) = replies.cut {
            output.add_notice(match cut {
                Cut::Time => "The stream was still open when time ran out. This is what had come.",
                Cut::Size => "The stream passed limits.reply_bytes. This is what had come by then.",
            });
        }
        Ok(Answer::Done { output, states: reply.states })
    }
}

/// The arguments, then the fields that the frontend fills in.
fn message(shape: &Shape, request: &Request<'_>) -> Vec<u8> {
    let data_bytes = request.arguments.canonical.len();
    let state_bytes: usize = request.states.iter().map(|(_, state)| state.len()).sum();
    let mut message = Vec::with_capacity(data_bytes + state_bytes + FRAMING_BYTES);
    arguments::write(shape, request.arguments, &mut message);

    for &(load, state) in request.states {
        encoding::bytes::encode(shape.loads[load].number, state, &mut message);
    }
    if let (Some(number), Some(input)) = (shape.answers, request.input) {
        encoding::message::encode(number, input, &mut message);
    }
    message
}
