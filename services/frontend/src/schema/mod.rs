//! JSON Schemas for protobuf messages, in the subset that real clients accept.

use std::{collections::BTreeMap, time::Duration};

use cloakroom_proto::v1::{FieldOptions, HandleOptions};
use prost_reflect::MethodDescriptor;
use serde_json::Value;

/// Options from the configuration, by full name. They take precedence over the descriptors' own.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub handles: BTreeMap<String, HandleOptions>,
    pub fields: BTreeMap<String, FieldOptions>,
}

/// How a method's messages divide into data, handles and the contract's own fields.
pub struct Shape {
    /// Handles in the request.
    pub loads: Vec<HandleField>,
    /// Handles in the response.
    pub stores: Vec<HandleField>,
    /// The number of the request's `InputAnswers` field.
    pub answers: Option<u32>,
    /// Whether the response has an `InputRequest` field.
    pub asks: bool,
    pub key: KeySource,
    /// Arguments that clients repeat in an `Mcp-Param-*` header: argument, then header suffix.
    pub headers: Vec<(String, String)>,
}

pub struct HandleField {
    pub number: u32,
    /// `<field>_id`.
    pub argument: String,
    /// The message's full name, which the signature covers.
    pub kind: String,
    /// `<message in snake_case>_`.
    pub prefix: String,
    pub ttl: Duration,
    pub optional: bool,
    /// In a request: whether success closes it.
    pub closes: bool,
    /// In a response: the index in `loads` of the handle that it replaces. Otherwise it mints.
    pub replaces: Option<usize>,
}

/// Where a call's idempotency key comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// A READ has none.
    None,
    /// These request fields, by number.
    Fields(Vec<u32>),
    /// The host, or else the `idempotency_key` argument.
    Argument { required: bool },
}

/// What the catalog knows of a method besides its descriptor.
pub struct Usage<'a> {
    pub effect: crate::catalog::Effect,
    pub key_fields: &'a [String],
    pub closes: &'a [String],
    pub overrides: &'a Overrides,
}

impl Shape {
    /// The error says why the method cannot be served.
    pub fn of(method: &MethodDescriptor, usage: &Usage<'_>) -> Result<Self, String> {
        todo!()
    }

    pub fn input_schema(&self) -> Value {
        todo!()
    }

    /// `None` for a response that holds content blocks and no data.
    pub fn output_schema(&self) -> Option<Value> {
        todo!()
    }
}
