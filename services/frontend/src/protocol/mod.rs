//! MCP, in each revision that we speak. Revisions end here: the pipeline knows none of them.
//!
//! A transport parses a [`Message`] and hands it to the [`Dispatcher`], which returns an
//! [`Exchange`]: any notifications and requests for the client, then the response.

// Reading a message.
mod client;
pub mod headers;
mod message;
mod revision;

// Acting on it.
mod calls;
mod capacity;
mod changes;
mod dispatcher;
pub mod legacy;
mod listen;
mod lists;
mod records;
mod tasks;

// Wording the reply.
mod exchange;
mod fault;
mod json;
mod notices;
mod response;
mod results;

pub use self::{
    capacity::{Capacity, Share},
    client::Arrival,
    dispatcher::Dispatcher,
    exchange::{Exchange, Step},
    fault::Fault,
    message::Message,
    response::Response,
};
