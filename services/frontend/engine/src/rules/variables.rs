//! The variables that a condition can use.

use std::collections::HashMap;

use cel::{
    Context,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString},
        value::Val,
    },
};
use cloakroom_core::{
    caller::Scopes,
    json::{Kind, Node},
};

use super::Facts;

pub const NAMES: [&str; 4] = ["args", "tool", "caller", "tainted"];
pub const CALLER_FIELDS: [&str; 5] = ["subject", "issuer", "client", "agent", "scopes"];

pub fn add<'a>(context: &mut Context<'_, 'a>, call: &Facts<'a>) {
    let (issuer, subject) = call.caller.principal.issuer_and_subject();
    let scopes = match &call.caller.scopes {
        Scopes::Only(scopes) => scopes.clone(),
        Scopes::All => ["read", "write"]
            .map(Into::into)
            .into_iter()
            .chain(call.operation.scopes.clone())
            .collect(),
    };
    let caller = HashMap::<_, cel::Value>::from([
        ("subject", subject.as_ref().into()),
        ("issuer", issuer.as_ref().into()),
        ("client", call.caller.client.as_str().into()),
        ("agent", call.caller.agent.as_deref().unwrap_or_default().into()),
        ("scopes", scopes.into()),
    ]);
    context.add_variable_as_val("args", to_cel(call.arguments));
    context.add_variable_from_value("tool", call.operation.name.clone());
    context.add_variable_from_value("caller", caller);
    context.add_variable_from_value("tainted", call.tainted);
}

/// The library's own conversion copies the value twice, and makes a positive integer a `uint`,
/// which `+ 1` then refuses.
fn to_cel<'a>(value: Node<'a>) -> Box<dyn Val + 'a> {
    let text = value.text();
    match value.kind() {
        Kind::Null => Box::new(CelNull),
        Kind::Bool => Box::new(CelBool::from(text == "true")),
        Kind::Number => match text.parse::<i64>() {
            Ok(integer) => Box::new(CelInt::from(integer)),
            Err(_) => Box::new(CelDouble::from(text.parse().unwrap_or(f64::NAN))),
        },
        Kind::String => Box::new(CelString::from(text)),
        Kind::List => Box::new(CelList::from(Vec::from_iter(value.items().map(to_cel)))),
        Kind::Object => {
            let members = value.members().map(|(name, value)| (name.into(), to_cel(value)));
            Box::new(CelMap::from(HashMap::from_iter(members)))
        }
    }
}
