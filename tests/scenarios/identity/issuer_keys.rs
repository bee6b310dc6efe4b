//! Where an issuer's keys come from, and what happens when they change or cannot be had.

use futures_util::future::join_all;
use jsonwebtoken::Algorithm;
use serde_json::json;

use super::issuer::{Issuer, Key, assert_refused, present};
use crate::harness::{Deployment, eventually};

#[tokio::test]
async fn keys_come_from_a_file_or_a_url_and_the_settings_can_narrow_what_is_accepted() {
    let issuer = Issuer::start("").await;
    let filed = Key::new("filed", Algorithm::EdDSA);
    let yaml = format!(
        "auth:
           own_tokens: false
           issuers:
             - {{ issuer: by-url, jwks_url: '{}/keys' }}
             - {{ issuer: by-file, jwks_file: jwks.json, algorithms: [EdDSA] }}",
        issuer.name
    );
    let jwks = json!({"keys": [filed.jwk, issuer.key.jwk]}).to_string();
    let deployment = Deployment::builder().config(&yaml).file("jwks.json", jwks).start().await;
    let from = async |name: &str, key: &Key| {
        present(&deployment, &key.sign(&issuer.claims(&deployment, json!({"iss": name})))).await
    };
    assert_eq!(from("by-url", &issuer.key).await.status, 200);
    assert_eq!(from("by-file", &filed).await.status, 200);
    assert_refused(&from("by-file", &issuer.key).await, "algorithm");
    assert_refused(&from("cloakroom", &filed).await, "issuer is not one");
}

#[tokio::test]
async fn oauth_metadata_is_discovered_too_but_only_if_it_names_the_issuer() {
    let issuer = Issuer::start("/realms/acme").await;
    issuer.served().metadata_path = "/.well-known/oauth-authorization-server/realms/acme".into();
    issuer.served().metadata["issuer"] = "https://another.example".into();
    let deployment = issuer.deploy("keys_min_interval: 0s").await;
    let token = issuer.token(&deployment, json!({}));
    assert_eq!(present(&deployment, &token).await.status, 503);
    assert_eq!(issuer.served().key_fetches, 0);

    issuer.served().metadata["issuer"] = issuer.name.clone().into();
    assert_eq!(present(&deployment, &token).await.status, 200);
}

#[tokio::test]
async fn keys_of_unknown_types_are_skipped_and_a_new_key_id_costs_one_fetch() {
    let issuer = Issuer::start("").await;
    let odd = [json!({"kty": "AKP", "kid": "odd", "pub": "x"}), json!({"kty": "RSA"}), json!(7)];
    issuer.served().jwks.splice(..0, odd);
    let deployment = issuer.deploy("keys_min_interval: 1h").await;
    let claims = issuer.claims(&deployment, json!({}));
    assert_eq!(present(&deployment, &issuer.key.sign(&claims)).await.status, 200);

    let next = Key::new("next", Algorithm::ES256);
    issuer.served().jwks.push(next.jwk.clone());
    let tokens: Vec<_> = (0..8).map(|_| next.sign(&claims)).collect();
    let replies = join_all(tokens.iter().map(|token| present(&deployment, token))).await;
    assert!(replies.iter().all(|reply| reply.status == 200));
    for n in 0..8 {
        let made_up = next.with(|header| header.kid = Some(n.to_string())).sign(&claims);
        assert_refused(&present(&deployment, &made_up).await, "not signed by");
    }
    assert_eq!(issuer.served().key_fetches, 2);
}

#[tokio::test]
async fn the_last_good_keys_stay_while_the_provider_is_down_and_go_when_it_withdraws_them() {
    let issuer = Issuer::start("").await;
    let mut deployment = issuer.deploy("keys_max_age: 0s, keys_min_interval: 0s").await;
    let tokens = [1, 2, 3].map(|n| issuer.token(&deployment, json!({"jti": n})));
    assert_eq!(present(&deployment, &tokens[0]).await.status, 200);

    issuer.served().down = true;
    assert_eq!(present(&deployment, &tokens[1]).await.status, 200);
    deployment.frontends[0].process.wait_for_line("cannot fetch an issuer's keys").await;

    issuer.served().down = false;
    issuer.served().jwks = vec![Key::new("next", Algorithm::ES256).jwk];
    assert_refused(&present(&deployment, &tokens[2]).await, "not signed by");
}

#[tokio::test]
async fn a_frontend_starts_while_the_provider_is_down_and_does_not_blame_the_token() {
    let issuer = Issuer::start("").await;
    issuer.served().down = true;
    let deployment = issuer.deploy("keys_min_interval: 50ms").await;
    let token = issuer.token(&deployment, json!({}));
    let reply = present(&deployment, &token).await;
    assert_eq!((reply.status, reply.header("www-authenticate")), (503, None));
    assert!(reply.header("retry-after").is_some());

    issuer.served().down = false;
    let accepted = async || (present(&deployment, &token).await.status == 200).then_some(());
    eventually("the token is accepted", accepted).await;
}
