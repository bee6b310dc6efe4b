//! Pages through a result that was cut short.

use cloakroom_proto::{
    builtin::ReadOutputRequest,
    v1::{Content, content::Kind},
};

use super::request;
use crate::{
    error::CallError,
    pipeline::{Admitted, Reply},
    render::{Output, pages::Pages},
};

pub async fn call(admitted: &Admitted<'_>) -> Result<Reply, CallError> {
    let ReadOutputRequest { output_id, offset } = request(admitted)?;
    let pages = Pages::of(admitted.frontend, admitted.principal());
    let page = pages.read(&output_id, offset as usize, admitted.deadline).await?;
    let content = [page.text, page.footer].map(|text| Content { kind: Some(Kind::Text(text)) });
    let output = Output { content: content.into(), untrusted: page.untrusted, ..Output::default() };
    Ok(Reply::Done { output, replayed: false })
}
