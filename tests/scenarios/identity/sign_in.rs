//! From a request with no token to a successful call.

use rmcp::{
    ServiceExt,
    model::CallToolRequestParams,
    transport::{
        StreamableHttpClientTransport,
        auth::{AuthClient, AuthorizationManager, AuthorizationRequest, OAuthState},
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, json};

use super::issuer::Issuer;
use crate::harness::{Client, Deployment, client::http};

pub async fn document(url: &str) -> Value {
    http().get(url).send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

#[tokio::test]
async fn the_challenge_and_the_metadata_at_both_paths_come_from_the_public_url() {
    let yaml = "
        public_url: https://mcp.example.com/mcp
        auth: { issuers: [{ issuer: 'https://id.example.com/' }], advertised_scopes: [read] }";
    let deployment = Deployment::builder().config(yaml).start().await;
    let frontend = &deployment.frontends[0];

    let reply = Client::new(frontend.url()).request("tools/list", json!({})).await;
    let metadata = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp";
    let challenge = format!(r#"Bearer resource_metadata="{metadata}", scope="read""#);
    assert_eq!((reply.status, reply.header("www-authenticate")), (401, Some(&*challenge)));

    for suffix in ["", "/mcp"] {
        let url =
            format!("http://{}/.well-known/oauth-protected-resource{suffix}", frontend.address());
        let expected = json!({
            "resource": "https://mcp.example.com/mcp",
            "authorization_servers": ["https://id.example.com/"],
            "scopes_supported": ["read"],
            "bearer_methods_supported": ["header"],
        });
        assert_eq!(document(&url).await, expected);
    }
}

#[tokio::test]
async fn the_official_rust_sdk_goes_from_a_401_through_discovery_to_a_call() {
    let issuer = Issuer::start("").await;
    let deployment = issuer.deploy("").await;
    let config = || StreamableHttpClientTransportConfig::with_uri(deployment.url());

    let anonymous = StreamableHttpClientTransport::with_client(http().clone(), config());
    let refused = ().serve(anonymous).await.err().unwrap();
    let request = AuthorizationRequest::new("http://127.0.0.1/callback")
        .with_challenge(refused.auth_challenge().unwrap());
    let manager = AuthorizationManager::new(deployment.url()).await.unwrap();
    let mut oauth = OAuthState::Unauthorized(manager);
    oauth.start_authorization(request).await.unwrap();

    let browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let visit = browser.build().unwrap().get(oauth.get_authorization_url().await.unwrap());
    let redirect = visit.send().await.unwrap();
    oauth.handle_callback_url(redirect.headers()["location"].to_str().unwrap()).await.unwrap();

    let signed_in = AuthClient::new(http().clone(), oauth.into_authorization_manager().unwrap());
    let client = ().serve(StreamableHttpClientTransport::with_client(signed_in, config())).await;
    let client = client.unwrap();
    let result = client.call_tool(CallToolRequestParams::new("create_basket")).await.unwrap();
    assert!(result.structured_content.unwrap()["basket_id"].is_string());

    let line = &deployment.audit(1).await[0];
    assert_eq!(line["principal"], format!("{}#alice", issuer.name));
    assert_eq!(line["client"], "registered-client");
}
