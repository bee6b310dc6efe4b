//! A session's standing stream of change notifications: its `GET`, or its share of stdout.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::time::sleep;

use super::{Session, preferences::Preferences};
use crate::{
    Frontend,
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
    store::{Event, Key},
};

const RETRY: Duration = Duration::from_secs(1);

/// The first message is empty, and means only that the stream is open.
pub fn stream(dispatcher: &Arc<Dispatcher>, arrival: &Arrival<'_>) -> Result<Exchange, Fault> {
    let session = arrival.ambient_terms(&dispatcher.frontend.keys)?.required_session()?;
    let (dispatcher, caller) = (dispatcher.clone(), arrival.caller.clone());
    let seat = dispatcher.open_stream(&caller.principal)?;
    Ok(Exchange::listener(|outbox| async move {
        let _seat = seat;
        tokio::select! {
            biased;
            () = closing_time(&dispatcher, &caller) => None,
            ended = relay(&dispatcher.frontend, &caller, &session, &outbox) => {
                ended.err().map(|error| Fault::unavailable(&error).into())
            }
        }
    }))
}

/// It fails only before it opens. The commands are boxed, so that an idle stream keeps no room
/// for them.
async fn relay(
    frontend: &Frontend,
    caller: &Arc<Caller>,
    session: &Session,
    outbox: &Outbox,
) -> Result<(), CallError> {
    let store = &frontend.store;
    let lists = [List::Tools, List::Prompts, List::Resources, List::ResourceTemplates];
    let mut changes = Changes::new(frontend, caller.clone(), lists.into_iter());
    let key = Preferences::key(store, &caller.principal, session);
    let mut edits = Box::pin(store.subscribe(&key, soon())).await?;
    // A message must go out on one stream only, so each announces itself and ends those before it.
    let name = Bytes::from(rand::random::<[u8; 8]>().to_vec());
    let mut announced = false;
    Box::pin(store.publish(&key, name.clone(), soon())).await?;
    Box::pin(follow(frontend, &key, &mut changes)).await?;
    let _ = outbox.send(Vec::new()).await;
    loop {
        tokio::select! {
            biased;
            edit = edits.next() => match edit {
                Event::Message(from) if from == name => announced = true,
                Event::Message(from) if announced && !from.is_empty() => return Ok(()),
                Event::Message(_) | Event::Gap => {
                    while Box::pin(follow(frontend, &key, &mut changes)).await.is_err() {
                        sleep(RETRY).await;
                    }
                }
            },
            change = changes.next() => {
                let _ = outbox.send(change.notification(|_| {})).await;
            }
        }
    }
}

async fn follow(frontend: &Frontend, key: &Key, changes: &mut Changes) -> Result<(), CallError> {
    let preferences = Preferences::load(&frontend.store, key).await?;
    Ok(changes.follow_only(frontend, &preferences.resources).await?)
}
