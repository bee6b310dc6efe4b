//! Puts a call's questions to an older client, as requests on the call's own stream.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value, json, value::RawValue};
use tokio::time::timeout;

use super::{
    Session,
    mailbox::{self, Letter},
};
use crate::{
    auth::Principal,
    error::{CallError, Code},
    pipeline::Questions,
    protocol::{
        Arrival, Dispatcher, Exchange, Fault, Response, exchange::Outbox, json::Json, records,
    },
    store::{Commit, Key, Store},
    stored::{self, Slot},
};

pub struct Interview<'a> {
    pub dispatcher: &'a Dispatcher,
    pub principal: &'a Principal,
    pub session: &'a Session,
    pub outbox: &'a Outbox,
}

impl Interview<'_> {
    /// Asks one question at a time, for as long as the round's `requestState` lasts.
    pub async fn ask(&self, questions: &Questions) -> Result<Map<String, Value>, CallError> {
        let _seat = self.dispatcher.open_stream(self.principal)?;
        let patience = self.dispatcher.frontend.config.approval.request_ttl;
        let answers = timeout(patience, async {
            let mut answers = Map::new();
            for (name, request) in &questions.requests {
                answers.insert(name.clone(), self.ask_one(request, patience).await?);
            }
            Ok(answers)
        });
        match self.dispatcher.unanswerable.run_until_cancelled(answers).await {
            Some(Ok(answers)) => answers,
            Some(Err(_)) => Err(CallError::new(
                if questions.approval { Code::ApprovalRequired } else { Code::FailedPrecondition },
                "The user was asked, and did not answer in time.",
                "Make the call again when the user is there to answer.",
            )),
            None => Err(CallError::unavailable("The server shut down before the user answered.")),
        }
    }

    async fn ask_one(&self, request: &Value, patience: Duration) -> Result<Value, CallError> {
        let store = &self.dispatcher.frontend.store;
        let id = Value::from(format!("cloakroom-{:032x}", rand::random::<u128>()));
        let key = key(store, self.principal, self.session, &id.to_string());
        // Only an expected answer is kept, so that a client cannot fill the store with others.
        let writes = vec![(key.clone(), stored::put(&Letter::default(), patience))];
        records::commit(store, &Commit { writes, ..Commit::default() }).await?;

        let mut params = request.get("params").cloned().unwrap_or_else(|| json!({}));
        if params["mode"] == "url" {
            params["elicitationId"] = id.clone();
        }
        let message = Json::message(0, |json| {
            json.put("id", &id);
            json.put("method", &request["method"]);
            json.put("params", &params);
        });
        let gone = |_| CallError::unavailable("The client left before it could be asked.");
        self.outbox.send(message).await.map_err(gone)?;

        let mut open = OpenQuestion { outbox: self.outbox, id: Some(&id) };
        let answer = mailbox::receive(store, &key).await;
        open.id = None;
        match serde_json::from_str(&answer) {
            Ok(answer @ Value::Object(_)) => Ok(answer),
            // A client that fails to ask a person has no yes to give.
            _ if request["method"] == "elicitation/create" => Ok(json!({ "action": "cancel" })),
            _ => Err(CallError::new(
                Code::FailedPrecondition,
                format!("The client refused or failed the request {}.", request["method"]),
                "Do not try again unless the user asks you to.",
            )),
        }
    }
}

/// Withdraws a question that is dropped unanswered, so that its dialog closes.
struct OpenQuestion<'a> {
    outbox: &'a Outbox,
    id: Option<&'a Value>,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            let withdrawal = |json: &mut Json| json.put("requestId", id);
            let _ = self.outbox.try_send(Json::notification("notifications/cancelled", withdrawal));
        }
    }
}

/// Takes a client's response to one of our requests. One that nothing waits for is ignored.
pub fn answer(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    id: &RawValue,
    result: Option<&RawValue>,
) -> Result<Exchange, Fault> {
    let frontend = dispatcher.frontend.clone();
    let Some(session) = arrival.ambient_terms(&frontend.keys)?.session else {
        return Err(Fault::invalid_request("Outside a session, we send no request to respond to."));
    };
    let principal = arrival.caller.principal.clone();
    let key = key(&frontend.store, &principal, &session, id.get());
    let text = result.map_or("", RawValue::get).to_owned();
    let deliver = async move {
        let slot: Slot<Letter> = records::load(&frontend.store, &key).await?;
        match slot.value {
            Some(Letter { text: None }) => {
                mailbox::post(&frontend, &principal, key, slot.version, text).await
            }
            _ => Ok(()),
        }
    };
    Ok(Exchange::quiet(async { Some(Response::receipt(deliver.await)) })
        .outliving_connection(&dispatcher.frontend.detached))
}

fn key(store: &Store, principal: &Principal, session: &Session, request_id: &str) -> Key {
    session.key(store, principal, "answer", &mailbox::address(request_id))
}
