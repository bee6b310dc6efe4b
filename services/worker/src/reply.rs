//! A response body that cannot outlast its deadline, or hold up a drain for ever.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use http_body::Frame;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};

use crate::{deadline::Deadline, trace::Span};

pub(crate) struct Reply {
    body: Body,
    deadline: Option<Deadline>,
    closing: CancellationToken,
    /// Made when the body first has to wait, which a unary reply never does.
    end: Option<BoxFuture<'static, Status>>,
    span: Option<Span>,
}

impl Reply {
    pub fn new(
        body: Body,
        deadline: Option<Deadline>,
        closing: CancellationToken,
        span: Option<Span>,
    ) -> Self {
        Self { body, deadline, closing, end: None, span }
    }

    fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<Result<Frame<Bytes>, Status>> {
        let end = self.end.get_or_insert_with(|| match self.deadline {
            Some(deadline) => Box::pin(deadline.passed()),
            None => Box::pin(closed(self.closing.clone())),
        });
        let status = ready!(end.as_mut().poll(context));
        self.body = Body::empty();
        let mut trailers = HeaderMap::new();
        Poll::Ready(status.add_header(&mut trailers).map(|()| Frame::trailers(trailers)))
    }
}

/// A stream with no deadline is a subscription, such as a health watch.
async fn closed(closing: CancellationToken) -> Status {
    closing.cancelled().await;
    Status::unavailable("the worker is shutting down")
}

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        // A stream that never has to wait must end too.
        let late = !self.body.is_end_stream()
            && self.deadline.is_some_and(|deadline| deadline.remaining().is_zero());
        let next = if late { Poll::Pending } else { Pin::new(&mut self.body).poll_frame(context) };
        let frame = match next {
            Poll::Ready(frame) => frame,
            Poll::Pending => Some(ready!(self.poll_end(context))),
        };
        if let (Some(span), Some(Ok(frame))) = (&mut self.span, &frame)
            && let Some(trailers) = frame.trailers_ref()
        {
            span.note_status(trailers);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
