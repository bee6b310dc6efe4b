//! What can be called, a switch for each tool, and a form to try it.

use std::sync::Arc;

use axum::{extract::Path, response::Redirect};
use cloakroom_core::{
    caller::{Caller, Scopes},
    catalog::{Entry, Problem, Severity},
    json::Document,
    json::parse_tree,
    operation::{KEY_ARGUMENT, Operation},
    time::Timestamp,
    trace::Trace,
};
use cloakroom_engine::{
    builtin::call_tool,
    catalog::ToolEntry,
    pipeline::{Audience, Call, Reply},
};
use http::StatusCode;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::{
    page::{Page, Result, see},
    schema_form,
    visitor::{Admin, Fields, Visitor},
};

/// The `client` of a call from the form.
pub const CLIENT: &str = "cloakroom-console";
const MOST_SHOWN: usize = 100;

pub async fn list(Admin(visitor): Admin) -> Result {
    let (catalog, search) = (visitor.console.registry.current(), visitor.fields.get("q").trim());
    let mut tools = visitor.console.operator.tools().await?;
    tools.retain(|status| status.tool.name.contains(search) || status.tool.worker == search);
    tools.sort_by_key(|status| {
        (status.held.is_empty(), status.disabled.is_none(), status.tool.worker.is_empty())
    });
    let rows = tools.iter().take(MOST_SHOWN).map(|status| {
        let mut row = json!(status);
        if let Some(entry) = catalog.tool_entry(&status.tool.name) {
            row["description"] = entry.operation.description.as_str().into();
            row["untrusted"] = entry.operation.untrusted.into();
            row["tokens"] = tokens(entry).into();
        }
        row
    });
    // A tool that is held back has a card of its own.
    let has_card = |problem: &&Problem| {
        catalog.held().iter().any(|held| problem.message.contains(&held.version))
    };
    let problems = catalog.problems().iter().filter(|problem| !has_card(problem)).map(|problem| {
        let error = problem.severity == Severity::Error;
        json!({ "error": error, "worker": problem.worker, "message": problem.message })
    });
    let (rows, problems) = (Vec::from_iter(rows), Vec::from_iter(problems));
    let data = json!({ "tools": rows, "count": tools.len(), "problems": problems, "q": search });
    Ok(Page::new("tools.html", data))
}

pub async fn show(Path(name): Path<String>, Admin(visitor): Admin) -> Result {
    page(&visitor, &name, &Fields::default(), Value::Null).await
}

pub async fn switch(Path(name): Path<String>, Admin(visitor): Admin) -> Result<Redirect> {
    let enabled = visitor.fields.get("to") == "on";
    visitor.console.operator.switch_tool(&visitor.actor(), &name, enabled).await?;
    Ok(see("/console/tools", &[("done", if enabled { "enabled" } else { "disabled" })]))
}

pub async fn accept(Path(name): Path<String>, Admin(visitor): Admin) -> Result<Redirect> {
    let version = Some(visitor.fields.get("version"));
    visitor.console.operator.accept_tool(&visitor.actor(), &name, version).await?;
    Ok(see("/console/tools", &[("done", "accepted")]))
}

pub async fn run(Path(name): Path<String>, Admin(visitor): Admin) -> Result {
    if !visitor.console.config.try_tools {
        return Err(Page::failure(StatusCode::FORBIDDEN, "`console.try_tools` is false."));
    }
    let operation = visitor.console.registry.current().tool(&name).cloned().ok_or_else(missing)?;
    let fields = schema_form::fields(&operation.codec.input_schema(), &visitor.fields);
    let result = match schema_form::arguments(&fields) {
        Ok(arguments) => call(&visitor, operation, arguments.into()).await,
        Err(cause) => json!({ "outcome": "invalid_argument", "cause": cause }),
    };
    page(&visitor, &name, &visitor.fields, result).await
}

/// Calls as the operator, through the pipeline that every call takes.
async fn call(visitor: &Visitor, mut operation: Arc<Operation>, mut arguments: Document) -> Value {
    let (catalog, pipeline) = (visitor.console.registry.current(), &visitor.console.pipeline);
    call_tool::unwrap(&catalog, pipeline.controls(), &mut operation, &mut arguments);
    let caller = Caller {
        principal: visitor.me.principal.clone(),
        client: CLIENT.into(),
        scopes: Scopes::Only(operation.scopes.clone()),
        issued: Timestamp(visitor.me.session.began),
        expires: visitor.me.expires,
        ..Caller::local()
    };
    let call = Call {
        operation,
        arguments,
        caller: Arc::new(caller),
        abilities: Default::default(),
        hints: Default::default(),
        resumption: Default::default(),
        arrived: Instant::now(),
        trace: Trace::begin(None, None, None),
        notices: None,
        audience: Audience::Client,
        program: None,
    };
    let reply = match pipeline.admission().call(&call.caller.principal) {
        Ok(place) => pipeline.run(&call, Some(place)).await.reply,
        Err(full) => Err(full),
    };
    let mut result = match reply {
        Ok(Reply::Done { output, replayed }) => {
            let data = parse_tree(&output.structured).unwrap_or_default();
            let stores = call.operation.signature.stores.iter();
            let handles =
                stores.map(|store| (store.argument.clone(), data[&store.argument].clone()));
            let mut texts = Vec::new();
            let blocks = cloakroom_core::output::Output { structured: String::new(), ..output };
            blocks.for_each_text(|text| texts.push(text.to_owned()));
            json!({
                "outcome": "ok",
                "replayed": replayed,
                "untrusted": blocks.untrusted,
                "handles": handles.filter(|(_, handle)| handle.is_string()).collect::<Map<_, _>>(),
                "data": data,
                "texts": texts,
            })
        }
        Ok(Reply::NeedsInput(questions)) => json!({
            "outcome": "input_required",
            "cause": "The worker has questions, which only an MCP client can answer.",
            "data": questions.requests,
        }),
        Err(error) => json!({
            "outcome": error.code,
            "cause": error.cause,
            "advice": error.advice,
            "approval": error.approval.map(|approval| approval.id),
        }),
    };
    result["ms"] = (call.arrived.elapsed().as_secs_f64() * 1000.0).into();
    result["trace_id"] = call.trace.id().into();
    result
}

async fn page(visitor: &Visitor, name: &str, sent: &Fields, result: Value) -> Result {
    let console = &visitor.console;
    let catalog = console.registry.current();
    let entry = catalog.tool_entry(name).ok_or_else(missing)?;
    let (operation, schema) = (&*entry.operation, entry.operation.codec.input_schema());
    let mut fields = schema_form::fields(&schema, sent);
    // A key is kept after a failure, so that sending the form again is a retry.
    if let Some(key) = fields.iter_mut().find(|field| field.name == KEY_ARGUMENT)
        && (key.value.is_empty() || result["outcome"] == "ok")
    {
        key.value = format!("console-{:016x}", rand::random::<u64>());
    }
    let takes_our_handles = |other: &&Arc<Operation>| {
        let mut kinds = other.signature.loads.iter().map(|load| &load.kind);
        other.name != name
            && kinds.any(|kind| operation.signature.stores.iter().any(|s| s.kind == *kind))
    };
    let next = catalog.tools().filter(takes_our_handles).map(|other| &other.name).take(12);
    let mentions = catalog.problems().iter().filter(|problem| problem.message.contains(name));
    let rules = console.pipeline.rules().of(operation).map(|rule| {
        let then = format!("{:?}", rule.then).to_lowercase();
        json!({ "name": rule.name, "when": rule.when.as_deref().unwrap_or("true"), "then": then })
    });
    let rules = Vec::from_iter(rules);
    // The call has been made, so its result is shown even if the store has gone since.
    let disabled = console.operator.disabled(name).await.unwrap_or_default();
    Ok(Page::new(
        "tool.html",
        json!({
            "tool": ToolEntry::from(operation),
            "description": operation.description,
            "method": operation.method,
            "untrusted": operation.untrusted,
            "scopes": operation.scopes,
            "timeout": humantime::format_duration(operation.timeout).to_string(),
            "tokens": tokens(entry),
            "rules": rules,
            "problems": mentions.map(|problem| &problem.message).collect::<Vec<_>>(),
            "disabled": disabled,
            "input_schema": schema,
            "output_schema": operation.codec.output_schema(),
            "can_try": console.config.try_tools,
            "fields": fields,
            "result": result,
            "next": next.collect::<Vec<_>>(),
        }),
    ))
}

/// An estimate. Counting, as `cloakroom check` does, takes a vocabulary larger than the server.
fn tokens(entry: &Entry) -> usize {
    entry.definition.len().div_ceil(4)
}

fn missing() -> Page {
    Page::failure(StatusCode::NOT_FOUND, "This server has no such tool.")
}
