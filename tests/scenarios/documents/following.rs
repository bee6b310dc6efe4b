//! A frontend follows a document as it changes, and trusts it only so far.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::{PETS, assert_has, run, site::Site};
use crate::harness::*;

fn worker(openapi: &str) -> String {
    format!(
        "catalog: {{ mode: direct, refresh: 100ms }}
workers:
  - name: pets
    openapi: {{ {openapi} }}
    metadata: {{ x-api-key: sesame }}
    tools: {{ '*': {{ effect: read }} }}\n"
    )
}

async fn check(yaml: &str, files: &[(&str, &[u8])]) -> (bool, String) {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files.iter().chain([&("cloakroom.yaml", yaml.as_bytes())]) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    run(&["check", "--config", folder.path().join("cloakroom.yaml").to_str().unwrap()]).await
}

async fn lists(client: &Client, tool: &str) {
    let has = async || client.tool_names().await.iter().any(|name| name == tool).then_some(());
    eventually(&format!("{tool} is listed"), has).await;
}

#[tokio::test]
async fn a_changed_document_is_served_and_a_broken_one_is_not() {
    let root = "openapi: 3.0.0\npaths: { /pets: { $ref: paths/pets.yaml } }";
    let pages = [("/api/doc", root), ("/api/paths/pets.yaml", "get: { operationId: first }")];
    let site = Site::start(&pages).await;
    let config = worker(&format!("document: {}", site.url("/api/doc")));
    let deployment = Deployment::builder().config(&config).start().await;
    let alice = deployment.client("alice");
    assert!(alice.tool_names().await.contains(&"first".into()));

    site.set("/api/paths/pets.yaml", "get: { operationId: second }");
    lists(&alice, "second").await;

    site.set("/pets", "[7]");
    for (path, junk, cause) in
        [("/api/paths/pets.yaml", "get: [", "bad YAML"), ("/api/doc", "<p>", "web page")]
    {
        site.set(path, junk);
        let is_logged = async || deployment.frontends[0].logs().contains(cause).then_some(());
        eventually(cause, is_logged).await;
        assert_eq!(alice.call("second", json!({})).await.data()["items"], json!([7]));
    }
}

#[tokio::test]
async fn a_frontend_that_starts_while_the_service_is_down_has_its_tools() {
    let site = Site::start(&[("/doc", PETS), ("/v1/pets", r#"[{"name": "Tom"}]"#)]).await;
    let proxy = Proxy::to(site.address).await;
    let config = worker(&format!("document: http://{}/doc", proxy.address()));
    let mut deployment = Deployment::builder().config(&config).start().await;
    let alice = deployment.client("alice");
    let before = alice.tools().await;

    let closed = Port::reserve();
    proxy.redirect(closed.address());
    deployment.frontends[0].restart().await;
    assert_eq!(alice.tools().await, before);
    assert_eq!(alice.call("listPets", json!({})).await.outcome(), "unavailable");

    proxy.redirect(site.address);
    let answer =
        async || Some(alice.call("listPets", json!({})).await).filter(|of| of.outcome() == "ok");
    assert_eq!(eventually("it answers", answer).await.data()["items"][0]["name"], "Tom");
}

#[tokio::test]
async fn credentials_go_only_where_the_settings_say() {
    let service = Site::start(&[("/v1/pets", "[]")]).await;
    let other = Site::start(&[]).await;
    let moved = PETS.replace("url: /v1", &format!("url: {}", other.url("/v1")));
    let moved = moved.replace("#/components/schemas/Pet", &other.url("/pet.yaml"));
    let docs = Site::start(&[("/doc", &moved)]).await;
    let document = format!("document: {}", docs.url("/doc"));

    let config = worker(&format!("{document}, url: {}", service.url("/v1")));
    let deployment = Deployment::builder().config(&config).start().await;
    assert_eq!(deployment.client("alice").call("listPets", json!({})).await.outcome(), "ok");
    assert_eq!(service.headers("/v1/pets", "x-api-key"), [Some("sesame".into())]);
    assert!(docs.headers("/doc", "x-api-key").iter().all(Option::is_none));

    let (succeeded, report) = check(&worker(&document), &[]).await;
    assert!(!succeeded);
    assert_has(&report, "set `openapi.url`");
    let (succeeded, report) =
        run(&["init", "--openapi", &docs.url("/doc"), "-H", "x-api-key: a"]).await;
    assert!(!succeeded);
    assert_has(&report, "--url BASE");
    assert!(!other.was_visited());
}

#[tokio::test]
async fn a_file_is_read_with_any_byte_order_mark_and_within_the_limit() {
    let site = Site::start(&[]).await;
    let config = worker(&format!("document: pets.yaml, url: {}", site.url("")));
    let marked = format!("\u{feff}{}", PETS.replace('\n', "\r\n"));
    let wide: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.as_bytes(), &wide] {
        let (succeeded, report) = check(&config, &[("pets.yaml", bytes)]).await;
        assert!(succeeded, "{report}");
        assert_has(&report, "listPets");
    }
    let small = config.clone() + "limits: { descriptor_bytes: 100 }";
    for (config, file, cause) in [
        (&small, "pets.yaml", "larger than limits.descriptor_bytes"),
        (&config, "other.yaml", "pets.yaml: No such file"),
        (&worker("document: pets.yaml"), "pets.yaml", "`openapi.url` is needed"),
        (&config.replace("'*'", "listPet"), "pets.yaml", "the nearest is `listPets`"),
    ] {
        let (succeeded, report) = check(config, &[(file, PETS.as_bytes())]).await;
        assert!(!succeeded, "{report}");
        assert_has(&report, cause);
    }
}

#[tokio::test]
async fn a_file_refers_only_to_files_in_its_own_folder() {
    let (site, elsewhere) = (Site::start(&[]).await, TempDir::new().unwrap());
    let private = elsewhere.path().join("private.yaml");
    fs::write(&private, "get: { operationId: outside }").unwrap();
    let paths = json!({"/a": {"$ref": "near.yaml"}, "/b": {"$ref": private}});
    let root = json!({"openapi": "3.0.0", "paths": paths}).to_string();
    let files = [("api.json", root.as_bytes()), ("near.yaml", b"get: { operationId: inside }")];

    let config = worker(&format!("document: api.json, url: {}", site.url("")));
    let (_, report) = check(&config, &files).await;

    assert_has(&report, "GET /a");
    assert_has(&report, "private.yaml: it is outside the document's folder");
    assert!(!report.contains("GET /b"), "{report}");
}
