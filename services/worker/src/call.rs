//! What a handler knows about its call, and passes on.

use tonic::{Request, Status, metadata::MetadataMap};

use crate::deadline::Deadline;

pub(crate) const PRINCIPAL: &str = "cloakroom-principal";
pub(crate) const ASSERTION: &str = "cloakroom-assertion";
const IDEMPOTENCY_KEY: &str = "cloakroom-idempotency-key";

/// Anything else, such as a secret meant for this worker, goes no further.
const FORWARDED: [&str; 6] =
    [PRINCIPAL, ASSERTION, IDEMPOTENCY_KEY, "traceparent", "tracestate", "baggage"];

/// All of a request but its message.
pub struct Call {
    metadata: MetadataMap,
    deadline: Option<Deadline>,
}

impl Call {
    pub fn open<T>(request: Request<T>) -> (Self, T) {
        let (metadata, extensions, message) = request.into_parts();
        (Self { metadata, deadline: extensions.get().copied() }, message)
    }

    /// Who is calling, as `<issuer>#<subject>`. It is proven only if the worker has a
    /// [`Trust`](crate::Trust); otherwise it is the word of whoever can reach the port.
    pub fn principal(&self) -> Result<&str, Status> {
        self.text(PRINCIPAL).ok_or_else(|| Status::unauthenticated(missing(PRINCIPAL)))
    }

    /// The same for every attempt at one intent.
    pub fn idempotency_key(&self) -> Result<&str, Status> {
        self.text(IDEMPOTENCY_KEY).ok_or_else(|| Status::invalid_argument(missing(IDEMPOTENCY_KEY)))
    }

    /// A request for the next hop: the same caller, key and trace, and the time that is left.
    pub fn forward<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        for name in FORWARDED {
            if let Some(value) = self.metadata.get(name) {
                request.metadata_mut().insert(name, value.clone());
            }
        }
        if let Some(deadline) = self.deadline {
            request.set_timeout(deadline.remaining());
        }
        request
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.metadata.get(name)?.to_str().ok().filter(|text| !text.is_empty())
    }
}

fn missing(name: &str) -> String {
    format!("the call has no {name} metadata")
}
