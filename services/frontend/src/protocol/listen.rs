//! `subscriptions/listen`: a request that stays open and carries change notifications.

use std::sync::Arc;

use http::StatusCode;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    Arrival, Dispatcher,
    changes::{Changes, MAX_RESOURCES, closing_time},
    client::Terms,
    exchange::{Exchange, Outbox},
    fault::Fault,
    json::Json,
    message::{Params, read},
    response::{Responder, Response},
    tasks,
};
use crate::{auth::Caller, catalog::List};

/// What a client asks to hear, and then the part of it that we agree to.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_subscriptions: Option<Vec<String>>,
    /// Never agreed to: it is the polling that revives a task whose frontend has died.
    #[serde(skip_serializing)]
    task_ids: Option<IgnoredAny>,
}

pub fn start(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    terms: Terms,
    params: &Params<'_>,
    responder: Responder,
) -> Result<Exchange, Fault> {
    let filter: Filter = read(params.notifications, "notifications")?;
    if filter.task_ids.is_some() {
        tasks::require_extension(terms)?;
    }
    if filter.resource_subscriptions.as_ref().is_some_and(|uris| uris.len() > MAX_RESOURCES) {
        let why = format!("One listener may follow at most {MAX_RESOURCES} resources.");
        return Err(Fault::invalid_params(why));
    }
    if !arrival.can_stream {
        let why = "To listen, `Accept` must include `text/event-stream`.";
        return Err(Fault::refusal(StatusCode::NOT_ACCEPTABLE, why));
    }
    let seat = dispatcher.open_stream(&arrival.caller.principal)?;
    let (dispatcher, caller) = (dispatcher.clone(), arrival.caller.clone());
    Ok(Exchange::listener(|outbox| async move {
        let _seat = seat;
        let end = listen(&dispatcher, caller, filter, &responder, &outbox).await;
        Some(end.unwrap_or_else(|fault| responder.fault(fault)))
    }))
}

async fn listen(
    dispatcher: &Dispatcher,
    caller: Arc<Caller>,
    filter: Filter,
    responder: &Responder,
    outbox: &Outbox,
) -> Result<Response, Fault> {
    let tag =
        |meta: &mut Json| meta.key("io.modelcontextprotocol/subscriptionId").raw(&responder.id);
    // Boxed, because an idle listener would otherwise keep the room that subscribing took.
    let (mut changes, agreed) = Box::pin(subscribe(dispatcher, caller.clone(), filter)).await?;
    let mut message = Json::notification("notifications/subscriptions/acknowledged", |json| {
        json.key("_meta").object(tag);
        json.put("notifications", &agreed);
    });
    while outbox.send(message).await.is_ok() {
        tokio::select! {
            biased;
            () = closing_time(dispatcher, &caller) => break,
            change = changes.next() => message = change.notification(tag),
        }
    }
    Ok(responder.result("complete", 0, |_| {}, tag))
}

async fn subscribe(
    dispatcher: &Dispatcher,
    caller: Arc<Caller>,
    mut filter: Filter,
) -> Result<(Changes, Filter), Fault> {
    let lists = [
        (List::Tools, filter.tools_list_changed),
        (List::Prompts, filter.prompts_list_changed),
        (List::Resources, filter.resources_list_changed),
        (List::ResourceTemplates, filter.resources_list_changed),
    ];
    let lists = lists.into_iter().filter_map(|(list, wanted)| wanted?.then_some(list));
    let mut changes = Changes::new(&dispatcher.frontend, caller, lists);
    if let Some(uris) = &mut filter.resource_subscriptions {
        for uri in std::mem::take(uris) {
            if changes.follow(&dispatcher.frontend, &uri).await? {
                uris.push(uri);
            }
        }
    }
    Ok((changes, filter))
}
