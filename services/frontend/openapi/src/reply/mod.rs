//! An HTTP reply as the end of an attempt.

mod content;
mod headers;
mod links;
mod problem;
mod status;

use std::time::Duration;

use cloakroom_core::{
    error::CallError,
    operation::{Answer, Attempt, Effect, Request, SMALL_REPLY_BYTES},
    output::Output,
};
use cloakroom_http::Response;
use cloakroom_json::{Json, JsonCodec};
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::time::Instant;

use self::{links::Redactor, status::Failed};
use crate::model::Route;

/// The member of a result that holds what the reply's head says.
const HEAD: &str = "_http";
/// The status says what happened, so the message beside it is not worth much room or a long wait.
const PROBLEM_BYTES: usize = 4 * SMALL_REPLY_BYTES;
const PROBLEM_TIME: Duration = Duration::from_secs(5);

pub struct Reader<'a> {
    pub call: &'a Request<'a>,
    pub codec: &'a JsonCodec,
    pub route: &'a Route,
}

impl Reader<'_> {
    pub async fn read(&self, response: Response) -> Attempt {
        let is_write = self.call.operation.effect == Effect::Action;
        if !status::is_answer(response.status, is_write) {
            return self.failed(response).await;
        }
        let (status, media_type) = (response.status, response.media_type());
        let Response { headers, body, .. } = response;
        // A redirect's body is a page for browsers.
        let body = if status.is_redirection() {
            Ok(Default::default())
        } else {
            body.whole(self.call.memory).await
        };
        let has_body = body.as_ref().is_ok_and(|body| !body.is_empty());
        let output = match body {
            Ok(body) => self.content(&body, &media_type, &headers),
            Err(failure) => Err(failure.into_error()),
        };
        let (mut output, unread) = match output {
            Ok(output) => (output, None),
            // The status says that the write is done, and no fault in the body changes that.
            Err(error) if is_write => (content::nothing(), Some(error.cause)),
            Err(error) => return Attempt::MayHaveRun(error),
        };
        let is_usual = has_body && matches!(status, StatusCode::OK | StatusCode::CREATED);
        let mut head = Vec::from_iter((!is_usual).then(|| ("status", status.as_u16().into())));
        head.extend(self.shown_headers(&headers));
        self.codec.annotate(&mut output, HEAD, head, self.call.arguments, self.is_untrusted());
        output.untrusted |= self.is_untrusted() && headers::has_free_name(&headers, self.route);
        if let Some(cause) = unread {
            output
                .add_notice(&format!("The call took effect, but its reply is not shown. {cause}"));
        }
        Attempt::Answered(Answer::Done { output, states: Vec::new() })
    }

    fn shown_headers<'h>(&self, headers: &'h HeaderMap) -> Vec<(&'h str, Value)> {
        let mut shown = Vec::from_iter(headers::shown(headers, self.route));
        if self.codec.hides_results() && !shown.is_empty() {
            let sent =
                Json::parse(cloakroom_json::request(self.call.arguments)).unwrap_or_default();
            let redactor = Redactor::new(self.codec, self.route, &sent);
            shown.iter_mut().for_each(|(name, value)| *value = redactor.header(name, value));
        }
        shown.into_iter().map(|(name, value)| (name, value.into())).collect()
    }

    async fn failed(&self, mut response: Response) -> Attempt {
        let (media_type, retry_after) = (response.media_type(), response.retry_after());
        response.body.set_limit(PROBLEM_BYTES);
        response.body.set_deadline(Some(self.call.deadline.min(Instant::now() + PROBLEM_TIME)));
        let body = response.body.whole(self.call.memory).await.unwrap_or_default();
        let failed = Failed {
            status: response.status,
            retry_after,
            message: problem::message(&body, &media_type, self.codec.hides_results()),
            is_problem_document: media_type == "application/problem+json",
            is_replay: response
                .headers
                .get("idempotent-replayed")
                .is_some_and(|flag| flag == "true"),
        };
        failed.into_attempt(self.is_untrusted())
    }

    fn is_untrusted(&self) -> bool {
        self.call.operation.untrusted
    }

    fn json(&self, json: &[u8]) -> Option<Output> {
        self.codec.result(json, self.call.arguments, self.is_untrusted())
    }
}

type Read = Result<Output, CallError>;
