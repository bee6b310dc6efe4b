//! A session's standing stream of change notifications: its `GET`, or its share of stdout.

use std::sync::Arc;

use bytes::Bytes;

use super::{Session, preferences::Preferences};
use crate::{
    auth::Caller,
    catalog::List,
    error::CallError,
    protocol::{
        Arrival, Dispatcher,
        changes::{Changes, closing_time},
        exchange::{Exchange, Outbox},
        fault::Fault,
        records::soon,
    },
    store::Event,
};

/// The first message is empty, and means only that the stream is open.
pub fn stream(dispatcher: &Arc<Dispatcher>, arrival: &Arrival<'_>) -> Result<Exchange, Fault> {
    let session = arrival.ambient_terms(&dispatcher.frontend.keys)?.required_session()?;
    let share = dispatcher.open_stream().map_err(|full| Fault::unavailable(&full))?;
    let (dispatcher, caller) = (dispatcher.clone(), arrival.caller.clone());
    Ok(Exchange::talking(|outbox| async move {
        let _share = share;
        let mut opened = false;
        tokio::select! {
            biased;
            () = closing_time(&dispatcher, &caller) => None,
            ended = relay(&dispatcher, &caller, &session, &outbox, &mut opened) => {
                // Once open, it just ends, and the client opens another.
                ended.err().filter(|_| !opened).map(|error| Fault::unavailable(&error).into())
            }
        }
    }))
}

async fn relay(
    dispatcher: &Dispatcher,
    caller: &Arc<Caller>,
    session: &Session,
    outbox: &Outbox,
    opened: &mut bool,
) -> Result<(), CallError> {
    let frontend = &*dispatcher.frontend;
    let store = &frontend.store;
    let lists = [List::Tools, List::Prompts, List::Resources, List::ResourceTemplates];
    let mut changes = Changes::new(frontend, caller.clone(), lists.into_iter());
    let key = Preferences::key(store, &caller.principal, session);
    // The commands are boxed so that an idle stream does not keep room for them.
    let mut edits = Box::pin(store.subscribe(&key, soon())).await?;
    // A message must go out on one stream only, so a session's newest ends its others.
    let name = Bytes::from(rand::random::<[u8; 8]>().to_vec());
    Box::pin(store.publish(&key, name.clone(), soon())).await?;
    loop {
        let preferences = Box::pin(Preferences::load(store, &key)).await?;
        Box::pin(changes.follow_only(frontend, &preferences.resources)).await?;
        if !std::mem::replace(opened, true) {
            let _ = outbox.send(Vec::new()).await;
        }
        loop {
            tokio::select! {
                biased;
                edit = edits.next() => match edit {
                    Event::Message(from) if from == name => {}
                    Event::Message(from) if !from.is_empty() => return Ok(()),
                    Event::Message(_) | Event::Gap => break,
                },
                change = changes.next() => {
                    let _ = outbox.send(change.notification(|_| {})).await;
                }
            }
        }
    }
}
