//! A worker's questions, as the requests that MCP has a client answer.

use std::collections::BTreeMap;

use cloakroom_core::{
    error::{CallError, Code, Rejection},
    json,
    json::parse_tree,
};
use cloakroom_proto::v1::{Abilities, Question, question::Kind};
use serde_json::{Map, Value, json};

pub fn to_requests(
    questions: BTreeMap<String, Question>,
    client: Abilities,
) -> Result<Map<String, Value>, CallError> {
    questions.into_iter().map(|(name, asked)| Ok((name, to_request(asked, client)?))).collect()
}

fn to_request(question: Question, client: Abilities) -> Result<Value, CallError> {
    let (able, capability, request) = match question.kind {
        Some(Kind::Form(asked)) => {
            let schema = Some(&asked.schema).filter(|text| !text.is_empty()).map(parse_tree);
            let schema = schema
                .transpose()
                .map_err(|_| CallError::internal("The worker's form schema is not JSON."))?;
            (client.form, json!({"elicitation": {}}), form(&asked.message, schema))
        }
        Some(Kind::Visit(asked)) => {
            (client.visit, json!({"elicitation": {"url": {}}}), visit(&asked.message, &asked.url))
        }
        Some(Kind::Sampling(params)) => {
            let request =
                json!({"method": "sampling/createMessage", "params": json::from_struct(&params)});
            (client.sampling, json!({"sampling": {}}), request)
        }
        Some(Kind::Roots(())) => {
            (client.roots, json!({"roots": {}}), json!({"method": "roots/list", "params": {}}))
        }
        None => return Err(CallError::internal("The worker asked a question of no known kind.")),
    };
    if able {
        return Ok(request);
    }
    let cause =
        format!("This call needs input, which takes a client with the capability {capability}.");
    let error = CallError::new(
        Code::FailedPrecondition,
        cause,
        "Tell the user that it needs another client.",
    );
    Err(error.rejecting(Rejection::Capabilities(capability)))
}

/// With no schema, it is a plain confirmation.
pub fn form(message: &str, schema: Option<Value>) -> Value {
    let schema = schema.unwrap_or_else(|| json!({"type": "object", "properties": {}}));
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": schema}})
}

pub fn visit(message: &str, url: &str) -> Value {
    json!({"method": "elicitation/create", "params": {"mode": "url", "message": message, "url": url}})
}
