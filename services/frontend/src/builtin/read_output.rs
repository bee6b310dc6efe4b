//! Pages through a result that was cut short.

use cloakroom_proto::{
    builtin::ReadOutputRequest,
    v1::{Content, content::Kind},
};
use prost::Message;
use tokio::time::Instant;

use crate::{
    Frontend,
    arguments::Arguments,
    error::CallError,
    pipeline::{Call, Reply},
    render::{Output, pages::Pages},
};

pub async fn call(
    frontend: &Frontend,
    call: &Call,
    arguments: Arguments,
    deadline: Instant,
) -> Result<Reply, CallError> {
    let request = ReadOutputRequest::decode(arguments.message.as_slice())
        .map_err(|_| CallError::internal("The arguments of read_output do not decode."))?;
    let pages = Pages::of(frontend, &call.caller.principal);
    let page = pages.read(&request.output_id, request.offset as usize, deadline).await?;
    let content = [page.text, page.footer].map(|text| Content { kind: Some(Kind::Text(text)) });
    let output = Output { content: content.into(), untrusted: page.untrusted, ..Output::default() };
    Ok(Reply::Done { output, replayed: false })
}
