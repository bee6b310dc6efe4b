//! From the arguments that a model wrote to the request that the worker gets.

use cloakroom_core::{
    arguments::{ArgumentError, hosts, own},
    json::Node,
    operation::{Arguments, KeySource},
};

use super::{JsonCodec, as_uuid, own::RENAMED};
use crate::{
    schema::{Step, Walk},
    tree::{Json, MAX_DEPTH, members},
};

impl JsonCodec {
    pub(super) fn read(&self, json: Node<'_>) -> Result<Arguments, ArgumentError> {
        let offered = self.schema(self.offered.as_ref().unwrap_or(&self.request));
        let mut given = members(json);
        for name in self.own.names() {
            given.shift_remove(name);
        }
        for extra in hosts::extras(|name| given.contains_key(name)) {
            if offered.find(&[Step::Name(extra.into())]).schemas.is_empty() {
                given.shift_remove(extra);
            }
        }

        let mut data = Json::Object(given);
        let walk = Walk::new(&data);
        walk.coerce(offered, offered.root, &mut data, &self.own.listed())?;
        if data.depth() > MAX_DEPTH {
            return Err(ArgumentError::too_deep(MAX_DEPTH));
        }
        self.fields.guard(&data)?;
        let canonical = data.canonical();
        let handles = own::handles(&self.own.signature.loads, json)?;
        let chosen_key = own::key(json)?;

        if let Json::Object(members) = &mut data {
            for name in &self.own.renamed {
                let value = members.shift_remove(&format!("{RENAMED}{name}"));
                members.extend(value.map(|value| (name.clone(), value)));
            }
            // This is for the check alone. A host may supply the key, so the model may give none.
            if let Some((name, required)) = self.own.workers_key {
                let key = chosen_key.map(Into::into).or_else(|| required.then(|| as_uuid("")));
                members.extend(key.map(|key| (name.into(), Json::String(key))));
            }
        }
        let key = match self.own.signature.key {
            KeySource::Fields => Some(self.key_from_fields(&data)),
            _ => chosen_key.map(Into::into),
        };
        self.fields.add_fixed(&mut data)?;
        walk.check(self.schema(&self.request), &self.request, &data)?;
        self.check.iter().try_for_each(|check| check(&data))?;
        let request = Some(data.to_string()).filter(|request| *request != canonical);
        Ok(Arguments {
            canonical: canonical.into(),
            with_fixed: request.map(Into::into),
            handles,
            key: key.map(Into::into),
            ..Arguments::default()
        })
    }

    /// Stored records are found by this, so its form is fixed.
    fn key_from_fields(&self, data: &Json) -> String {
        Json::List(self.own.key_fields.iter().map(|path| select(data, path)).collect()).canonical()
    }
}

fn select(value: &Json, path: &[Step]) -> Json {
    match (value, path) {
        (Json::List(items), [_, ..]) => {
            Json::List(items.iter().map(|item| select(item, path)).collect())
        }
        (Json::Object(members), [Step::Name(name), rest @ ..]) => {
            members.get(name).map_or(Json::Null, |member| select(member, rest))
        }
        _ => value.clone(),
    }
}
