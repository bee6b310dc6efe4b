//! Seeded random messages, held to their own schema and to prost-reflect's reading of them.

use cloakroom_core::error::Code;
use prost::Message;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, SerializeOptions, Value as Proto,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::Value;

use super::tests::{data, render};
use crate::{
    arguments,
    schema::fixture::{EVERYTHING, Fixture},
};

pub fn text(rng: &mut StdRng, max_chars: usize) -> String {
    let awkward = ['"', '\\', '\n', '\0', '\u{1f}', ' ', 'é', '語', '🧺', '\u{200b}', 'a', '1'];
    let chars = 0..rng.random_range(0..=max_chars);
    chars.map(|_| if rng.random() { *awkward.choose(rng).unwrap() } else { rng.random() }).collect()
}

fn message(rng: &mut StdRng, of: &MessageDescriptor, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(of.clone());
    match of.full_name().strip_prefix("google.protobuf.") {
        Some("Timestamp" | "Duration") => {
            message.set_field_by_number(1, Proto::I64(rng.random_range(0..4_000_000_000)));
            message.set_field_by_number(2, Proto::I32(rng.random_range(0..1_000_000_000)));
        }
        Some("FieldMask") => {
            message.set_field_by_number(1, Proto::List(vec![Proto::String("leaf.name".into())]));
        }
        Some("Any") => {
            let name = ["t.Leaf", "google.protobuf.Int64Value"].choose(rng).unwrap();
            let inner = of.parent_pool().get_message_by_name(name).unwrap();
            let bytes = self::message(rng, &inner, depth + 1).encode_to_vec();
            message.set_field_by_number(1, Proto::String(format!("type.googleapis.com/{name}")));
            message.set_field_by_number(2, Proto::Bytes(bytes.into()));
        }
        Some("Value") => {
            let field = of.get_field(rng.random_range(2..=if depth < 5 { 6 } else { 4 })).unwrap();
            let number = Proto::F64(f64::from(rng.random::<i16>()) / 4.0);
            let value = if field.number() == 2 { number } else { value(rng, &field, depth) };
            message.set_field(&field, value);
        }
        _ => {
            for field in of.fields() {
                if depth < 5 && rng.random() {
                    message.set_field(&field, field_value(rng, &field, depth));
                }
            }
        }
    }
    message
}

fn field_value(rng: &mut StdRng, field: &FieldDescriptor, depth: usize) -> Proto {
    let count = 0..rng.random_range(0..4);
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let (key, item) = (entry.map_entry_key_field(), entry.map_entry_value_field());
            let entry =
                |_| (value(rng, &key, depth).into_map_key().unwrap(), value(rng, &item, depth));
            Proto::Map(count.map(entry).collect())
        }
        _ if field.is_list() => Proto::List(count.map(|_| value(rng, field, depth)).collect()),
        _ => value(rng, field, depth),
    }
}

fn value(rng: &mut StdRng, field: &FieldDescriptor, depth: usize) -> Proto {
    let choices = [0, 1, u64::MAX, 1 << 63, 1 << 31, rng.random(), rng.random::<u8>().into()];
    let bits = *choices.choose(rng).unwrap();
    let reals = [0.0, 3.0, 0.1, -1e30, f64::NAN, f64::INFINITY, rng.random()];
    let real = *reals.choose(rng).unwrap();
    match field.kind() {
        Kind::Bool => Proto::Bool(rng.random()),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(bits as i64),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(bits),
        Kind::Float => Proto::F32(real as f32),
        Kind::Double => Proto::F64(real),
        Kind::String => Proto::String(text(rng, 60)),
        Kind::Bytes => Proto::Bytes(text(rng, 5).into()),
        Kind::Enum(_) => Proto::EnumNumber(*[0, 1, -2].choose(rng).unwrap()),
        Kind::Message(of) => Proto::Message(message(rng, &of, depth + 1)),
    }
}

/// prost-reflect's JSON for `bytes`, with whole numbers written as ours are.
fn reference(of: &MessageDescriptor, bytes: &[u8]) -> Value {
    fn whole(json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(whole),
            Value::Object(members) => members.values_mut().for_each(whole),
            _ => match json.as_f64() {
                Some(number) if f64::from(number as i32) == number => {
                    *json = (number as i32).into()
                }
                _ => {}
            },
        }
    }
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    let mut text = serde_json::Serializer::new(Vec::new());
    let message = DynamicMessage::decode(of.clone(), bytes).unwrap();
    message.serialize_with_options(&mut text, &options).unwrap();
    let mut json = serde_json::from_slice(&text.into_inner()).unwrap();
    whole(&mut json);
    json
}

fn everything() -> Fixture {
    Fixture::new(&format!("{EVERYTHING} service S {{ rpc Do(Out) returns (Out); }}"))
}

#[test]
fn any_message_reads_as_in_prost_reflect_and_fits_its_own_schema() {
    let operation = everything().operation();
    let of = operation.method.output();
    let schema = jsonschema::validator_for(&operation.shape.output_schema().unwrap()).unwrap();
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut bytes = message(rng, &of, 0).encode_to_vec();
        // Messages end to end are one message, with fields out of order, repeated and displaced.
        for _ in 0..rng.random_range(0..3) {
            let mut more = message(rng, &of, 0);
            more.clear_field_by_name("any");
            bytes.extend(more.encode_to_vec());
        }
        let data = data(&render(&operation, &bytes).unwrap());
        assert_eq!(data, reference(&of, &bytes), "seed {seed}");
        assert!(schema.is_valid(&data), "seed {seed}");
    }
}

#[test]
fn any_result_sent_back_as_arguments_is_the_same_message() {
    let operation = everything().operation();
    let of = operation.method.input();
    for seed in 0..150 {
        let bytes = message(&mut StdRng::seed_from_u64(seed), &of, 0).encode_to_vec();
        let json = reference(&of, &bytes);
        let read = arguments::read(&operation.shape, &(&json).into()).unwrap();
        assert_eq!(reference(&of, &read.canonical), json, "seed {seed}");
    }
}

#[test]
fn a_damaged_message_fits_the_schema_or_is_an_internal_error() {
    let mut operation = everything().operation();
    operation.untrusted = true;
    let schema = jsonschema::validator_for(&operation.shape.output_schema().unwrap()).unwrap();
    let mut refused = 0;
    for seed in 0..500 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut bytes = message(rng, &operation.method.output(), 2).encode_to_vec();
        let at = rng.random_range(0..bytes.len());
        bytes[at] = rng.random();
        match render(&operation, &bytes) {
            Ok(output) => assert!(schema.is_valid(&data(&output)), "seed {seed}"),
            Err(error) => {
                assert_eq!(error.code, Code::Internal);
                refused += 1;
            }
        }
    }
    assert!((50..450).contains(&refused), "{refused}");
}
