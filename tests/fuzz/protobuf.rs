//! Arguments to protobuf, protobuf to results, and descriptors to schemas.

use bytes::Bytes;
use cloakroom_core::{
    error::{CallError, Code},
    json::Document,
    limits::Limits,
    operation::{Codec, Effect, Kind},
};
use cloakroom_grpc::{
    arguments,
    descriptors::Descriptors,
    render::Collector,
    schema::{Overrides, Shape, Types, Usage},
};
use prost::Message;
use prost_reflect::{DynamicMessage, MethodDescriptor};
use serde_json::Value;

use crate::Target;

const ARGUMENTS: [&str; 4] = [
    r#"{"text":"é\n","flag":"true","small":-1,"signed":"-9007199254740993","wide":1e3,"single":"NaN"}"#,
    r#"{"blob":"AP8=","level":"high","maybe":0,"reals":"[0.1,-0]","nodes":[{"word":""},{"child":{}}]}"#,
    r#"{"byName":{"a":{}},"by_number":{"-1":1},"time":"2027-01-02T03:04:05.6+01:00","span":"-1.5s"}"#,
    r#"{"mask":"a.b,c","value":{"a":[null,1]},"wrapped":"7","any":{"@type":"Node","small":1}}"#,
];

const PLAIN: &str = "enum E { X = 0; Y = 2; } service S { rpc Do(A) returns (stream A); }
    message A { optional E e = 1 [default = Y]; map<int32, A> m = 2; oneof o { A a = 3; bytes b = 4; }
    repeated group G = 5 { required sint64 n = 1; } }";

/// What is accepted is valid protobuf, and reads the same again from what a person is shown.
pub fn arguments() -> Target {
    let operation = mirror();
    Target::new(&ARGUMENTS, move |input| {
        let Ok(json) = serde_json::from_slice::<Document>(input) else { return };
        if !json.root().is_object() {
            return;
        }
        match arguments::read(&operation.shape, &json) {
            Ok(read) => {
                DynamicMessage::decode(operation.method.input(), &read.canonical[..]).unwrap();
                let shown = operation.shape.show(&read);
                let again = arguments::read(&operation.shape, &shown).unwrap();
                // A mask of no paths is shown as "", which stands for absent.
                let has_empty_mask = shown.root().text().contains(r#""mask":"""#);
                assert!(has_empty_mask || operation.shape.show(&again).to_map() == shown.to_map());
            }
            Err(error) => assert!(error.code == Code::InvalidArgument && error.cause.len() < 2000),
        }
    })
}

/// Any bytes give JSON that fits the output schema, or else an internal error.
pub fn reply() -> Target {
    let operation = mirror();
    let schema = jsonschema::validator_for(&operation.shape.output_schema().unwrap()).unwrap();
    let encode = |json| arguments::read(&operation.shape, &serde_json::from_str(json).unwrap());
    let seeds = ARGUMENTS.map(|json| encode(json).unwrap().canonical);
    Target::new(&seeds, move |input| match render(&operation, input) {
        Ok(json) => schema.validate(&serde_json::from_str(&json).unwrap()).unwrap(),
        Err(error) => assert_eq!(error.code, Code::Internal),
    })
}

/// A method of any file is refused, or has schemas that compile and that its empty reply fits.
pub fn descriptors() -> Target {
    // libFuzzer's hook would abort even on the panics that the frontend catches.
    drop(std::panic::take_hook());
    let plain = protox::file::File::from_source("plain.proto", PLAIN).unwrap();
    let seeds = [
        mirror().method.parent_file().encode_to_vec(),
        plain.file_descriptor_proto().encode_to_vec(),
    ];
    Target::new(&seeds, |input| {
        let mut set = Vec::new();
        prost::encoding::bytes::encode(1, &input.to_vec(), &mut set);
        let Ok(descriptors) = Descriptors::from_set(set.into()) else { return };
        for operation in descriptors.methods().filter_map(operation) {
            assert_eq!(operation.shape.input_schema()["type"], "object");
            jsonschema::validator_for(&operation.shape.input_schema()).unwrap();
            if let Ok(read) = arguments::read(&operation.shape, &Document::default()) {
                operation.shape.show(&read);
            }
            if let (Some(schema), Ok(json)) =
                (operation.shape.output_schema(), render(&operation, b""))
            {
                jsonschema::validate(&schema, &serde_json::from_str::<Value>(&json).unwrap())
                    .unwrap();
            }
        }
    })
}

struct Operation {
    method: MethodDescriptor,
    shape: Shape,
}

fn render(operation: &Operation, reply: &[u8]) -> Result<String, CallError> {
    let mut collector = Collector::new(&operation.shape, true);
    collector.push(Bytes::copy_from_slice(reply))?;
    Ok(collector.finish().render(&operation.shape, &Kind::Tool, &Limits::default())?.structured)
}

fn mirror() -> Operation {
    let mut compiler =
        protox::Compiler::new([concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz")]).unwrap();
    let pool = compiler.open_file("everything.proto").unwrap().descriptor_pool();
    operation(pool.get_service_by_name("Mirror").unwrap().methods().next().unwrap()).unwrap()
}

fn operation(method: MethodDescriptor) -> Option<Operation> {
    let types = &Types::new(method.parent_pool(), &Overrides::default());
    let usage = Usage { effect: Effect::Read, key_fields: &[], closes: &[], types };
    Some(Operation { shape: Shape::of(&method, &usage).ok()?, method })
}
