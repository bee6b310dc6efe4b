//! Turns the four requests that reach a worker into calls for the pipeline.

use std::sync::Arc;

use cloakroom_core::operation::{Operation, Task};
use cloakroom_engine::{builtin::call_tool, catalog::Catalog, pipeline::Resumption};

use crate::{
    client::{ClientProfile, RequestInfo},
    context::Context,
    encoder::ResponseEncoder,
    error::RpcError,
    exchange::Exchange,
    headers,
    id::is_id,
    legacy,
    message::{Meta, Params},
    notices::NoticeFilter,
    options::{caller, checked_answers, hints, trace},
    response::Responder,
    target::Target,
    tasks,
};

pub fn start(
    context: &Arc<Context>,
    catalog: &Catalog,
    info: &RequestInfo<'_>,
    client: ClientProfile,
    mut target: Target,
    params: Params<'_>,
    responder: Responder,
) -> Result<Exchange, RpcError> {
    let modern = !client.revision.is_legacy();
    if let Some(all) = info.headers.filter(|_| modern) {
        headers::check_arguments(all, &target.operation, &target.arguments)?;
    }
    // After the headers, which a client derives from the tool that it names.
    call_tool::unwrap(
        catalog,
        context.pipeline.controls(),
        &mut target.operation,
        &mut target.arguments,
    );
    let mut meta = params.meta.unwrap_or_default();
    let operation = target.operation.clone();
    let streams = info.can_stream && has_notices(&operation);
    let notice_filter = if streams { notice_filter(&meta)? } else { NoticeFilter::default() };
    let trace = trace(info, &meta);
    let uri = std::mem::take(&mut target.uri);
    let encoder = ResponseEncoder { responder, operation, uri, trace: trace.clone() };

    let mut call = target.into_call(&caller(info, &meta)?, info.received_at, trace);
    call.abilities = client.abilities;
    call.hints = hints(info, &mut meta)?;
    if modern {
        let answers = checked_answers(params.input_responses.unwrap_or_default())?;
        call.resumption = Resumption { state: params.request_state, answers };
    }

    let context = context.clone();
    Ok(match call.operation.task {
        Task::Required if !client.has_tasks => encoder.failed(&tasks::unsupported()).into(),
        Task::Required | Task::Optional if client.has_tasks => {
            Exchange::unary(async move { Some(tasks::call(context, call, encoder).await) })
        }
        _ if !modern => {
            legacy::call(context, client.session, call, encoder, notice_filter, streams)
        }
        _ if notice_filter.is_empty() => {
            Exchange::unary(async move { Some(encoder.ended(context.run(&call).await)) })
        }
        _ => Exchange::streaming(|outbox| async move {
            let mut notice_filter = notice_filter;
            Some(encoder.ended(notice_filter.relay(&context, call, &outbox).await))
        }),
    })
}

/// Whether the operation can report progress or logs. Many clients send a progress token with every
/// call, and most operations need no channel for it.
fn has_notices(operation: &Operation) -> bool {
    operation.is_builtin() || operation.signature.streams
}

fn notice_filter(meta: &Meta<'_>) -> Result<NoticeFilter, RpcError> {
    if meta.progress_token.is_some_and(|token| !is_id(token)) {
        return Err(RpcError::malformed_params("`progressToken` must be a string or an integer."));
    }
    let progress_token = meta.progress_token.map(|token| token.get().into());
    Ok(NoticeFilter { progress_token, log_level: meta.log_level, ..NoticeFilter::default() })
}
