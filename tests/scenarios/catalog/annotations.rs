//! The usual annotations decide what a model sees, with or without the files that declare them.

use serde_json::{Value, json};

use super::fixture::*;
use crate::harness::*;

const LIBRARY: &str = r#"
    syntax = "proto3";
    package lib;
    import "google/api/field_behavior.proto";
    import "buf/validate/validate.proto";
    import "validate/validate.proto";
    import "protoc-gen-openapiv2/options/annotations.proto";
    service Library {
      // (-- api-linter: core::0133=disabled
      //     aip.dev/not-precedent: It is old. --)
      // Adds a book.
      // buf:lint:ignore RPC_REQUEST_STANDARD_NAME
      rpc CreateBook(CreateBookRequest) returns (Book);
      rpc UpdateBook(UpdateBookRequest) returns (Book) {
        option deprecated = true;
        option (grpc.gateway.protoc_gen_openapiv2.options.openapiv2_operation) = {
          tags: ["Books"], responses: { key: "200" value: { description: "Not this." } }
          description: "Changes "
            "a book."
        };
      }
    }
    message Book {
      string name = 1 [(google.api.field_behavior) = OUTPUT_ONLY];
      string title = 2 [(google.api.field_behavior) = IMMUTABLE, (google.api.field_behavior) = REQUIRED];
      int64 loans = 3 [(google.api.field_behavior) = OUTPUT_ONLY];
      string isbn = 4 [deprecated = true];
    }
    message CreateBookRequest {
      Book book = 1 [(validate.rules).message.required = true];
      // Where it goes.
      string shelf = 2 [(buf.validate.field).required = true,
        (buf.validate.field).string = { min_len: 1, max_len: 20, pattern: "^\\d+$" }];
      sint32 floor = 3 [(buf.validate.field).sint32.gte = -2, (buf.validate.field).sint32.lt = 9];
      repeated string tags = 4 [(buf.validate.field) = {
        cel: { id: "x", expression: "true" } repeated { max_items: 3 items { string { in: ["a", "b"] } } } }];
      string unchecked = 5 [(buf.validate.field) = { required: true, ignore: IGNORE_ALWAYS }];
    }
    message UpdateBookRequest { Book book = 1 [(google.api.field_behavior) = REQUIRED]; }
"#;

async fn library(fields: &str) -> cloakroom_engine::catalog::Catalog {
    let settings = format!("tools: {{lib.Library/*: {{}}}}, fields: {{{fields}}}");
    let (catalog, problems) = checked_from(&[proto_directory(LIBRARY).path()], &settings).await;
    assert_eq!(problems, "");
    catalog
}

fn keys(schema: &Value) -> Vec<&String> {
    schema["properties"].as_object().unwrap().keys().collect()
}

#[tokio::test]
async fn required_and_output_only_fields_and_bounds_reach_the_schema() {
    let catalog = library("").await;
    let create = &catalog.tool("create_book").unwrap().codec;
    let schema = create.input_schema();
    assert_eq!(schema["required"], json!(["book", "shelf", "idempotency_key"]));
    let book = &schema["properties"]["book"];
    assert_eq!(book["required"], json!(["title"]));
    assert_eq!(keys(book), ["title", "isbn"]);
    assert_eq!(keys(&create.output_schema().unwrap()), ["name", "title", "loans", "isbn"]);
    assert_eq!(book["properties"]["isbn"]["description"], "Deprecated.");
    for (field, description) in [
        ("shelf", r"Where it goes. Length at least 1, length at most 20, matches /^\d+$/."),
        ("floor", "At least -2, less than 9."),
        ("tags", r#"At most 3 items, each: one of ["a","b"]."#),
    ] {
        assert_eq!(schema["properties"][field]["description"], description);
    }
    let refusal = create.prepare(&(&json!({"book": {}, "shelf": "1"})).into());
    assert_has(&refusal.unwrap_err().cause, "`book.title` is required");
}

#[tokio::test]
async fn an_update_names_its_resource_and_sends_only_what_changes() {
    let schema = library("").await.tool("update_book").unwrap().codec.input_schema();
    assert_eq!(schema["required"], json!(["book", "idempotency_key"]));
    assert_eq!(keys(&schema["properties"]["book"]), ["name", "title", "isbn"]);
    assert_eq!(schema["properties"]["book"]["required"], Value::Null);
}

#[tokio::test]
async fn the_configuration_overrules_an_annotation() {
    let fields = "lib.CreateBookRequest.shelf: {required: false}, lib.Book.title: {hidden: true},
        lib.Book.loans: {hidden: false}";
    let catalog = library(fields).await;
    let schema = catalog.tool("create_book").unwrap().codec.input_schema();
    assert_eq!(schema["required"], json!(["book", "idempotency_key"]));
    assert_eq!(keys(&schema["properties"]["book"]), ["loans", "isbn"]);
    let update = catalog.tool("update_book").unwrap().codec.input_schema();
    assert_eq!(keys(&update["properties"]["book"]), ["name", "loans", "isbn"]);
}

#[tokio::test]
async fn descriptions_lose_what_is_for_linters_and_may_come_from_openapi() {
    let catalog = library("").await;
    assert_eq!(catalog.tool("create_book").unwrap().description, "Adds a book.");
    assert_eq!(catalog.tool("update_book").unwrap().description, "Deprecated. Changes a book.");
}

#[tokio::test]
async fn an_annotation_that_comes_by_reflection_is_known_by_its_number() {
    let proto = r#"syntax = "proto3"; import "google/protobuf/descriptor.proto";
        extend google.protobuf.FieldOptions { repeated int32 behavior = 1052; }
        service S { rpc Do(In) returns (In); } message In { string id = 1 [(behavior) = 2]; }"#;
    let worker = Script::new(proto).start();
    let (catalog, _) = checked(worker.address(), "tools: {S/Do: {effect: read}}").await;
    assert_eq!(catalog.tool("do").unwrap().codec.input_schema()["required"], json!(["id"]));
}

#[tokio::test]
async fn check_warns_of_a_description_that_some_clients_refuse() {
    for (length, warns) in [(1024, false), (3000, true)] {
        let files = proto_directory(&DEPOT.replace("Sends a product out.", &"é".repeat(length)));
        let (_, problems) = checked_from(&[files.path()], TOOLS).await;
        assert_eq!(problems.contains("Ship has a description of over 1,024"), warns, "{problems}");
    }
}
