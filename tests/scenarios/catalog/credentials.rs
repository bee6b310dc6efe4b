//! TLS and secrets between the frontend and a worker.

use std::{fs, net::SocketAddr, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::json;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{self, pki_types::PrivatePkcs8KeyDer, server::WebPkiClientVerifier},
};

use super::fixture::*;
use crate::harness::*;

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(name: &str, issuer: &CertifiedIssuer<'_, KeyPair>) -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, issuer).unwrap(), key)
}

async fn end_tls(listener: TcpListener, tls: TlsAcceptor, upstream: SocketAddr) {
    while let Ok((client, _)) = listener.accept().await {
        let client = tls.accept(client);
        tokio::spawn(async move {
            copy_bidirectional(&mut client.await?, &mut TcpStream::connect(upstream).await?).await
        });
    }
}

#[tokio::test]
async fn mutual_tls_works_and_each_way_of_getting_it_wrong_is_named() {
    let ca = authority();
    let ((server, server_key), (client, client_key)) = (issue("depot.test", &ca), issue("us", &ca));
    let mut roots = rustls::RootCertStore::empty();
    roots.add(ca.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![server.der().clone()],
            PrivatePkcs8KeyDer::from(server_key.serialize_der()).into(),
        );
    let (depot, (listener, address)) = (depot().start(), listen().await);
    tokio::spawn(end_tls(listener, Arc::new(tls.unwrap()).into(), depot.address()));

    let directory = tempfile::tempdir().unwrap();
    let file = |setting: &str, name: &str, pem: String| {
        fs::write(directory.path().join(name), pem).unwrap();
        format!("{setting}: {:?}", directory.path().join(name))
    };
    let (trust, distrust) = (file("ca", "ca", ca.pem()), file("ca", "other", authority().pem()));
    let identity =
        [file("cert", "cert", client.pem()), file("key", "key", client_key.serialize_pem())]
            .join(", ");
    let name = "server_name: depot.test";

    for (settings, reason) in [
        (String::new(), "if it uses TLS, set `tls`"),
        (
            format!("tls: {{{distrust}, {name}, {identity}}}"),
            "TLS failed: invalid peer certificate",
        ),
        (format!("tls: {{{trust}, {identity}}}"), "not valid for name"),
        (format!("tls: {{{trust}, {name}}}"), "check `tls.cert` and `tls.key`"),
    ] {
        assert_has(&checked(address, &settings).await.1, reason);
    }
    let settings = format!("tls: {{{trust}, {name}, {identity}}}, {TOOLS}");
    let rig = Rig::start(&config(&[worker("depot", &[address], &settings)], "")).await;
    rig.call("ship", json!({})).await.unwrap();
    assert_eq!(depot.count("Ship"), 1);
}

#[tokio::test]
async fn secrets_reach_only_their_worker_rotate_and_are_never_logged() {
    let (depot, other) = (depot().start(), depot().start());
    let settings = "
        tools: { depot.v1.Depot/GetStock: { effect: read } }
        metadata:
          authorization: { file: token, prefix: 'Bearer ' }
          x-api-key: { env: DEPOT_KEY }";
    let deployment = Deployment::builder()
        .worker_with("depot", &[depot.address()], settings)
        .worker_with(
            "other",
            &[other.address()],
            "tools: { depot.v1.Depot/Ship: { effect: read } }",
        )
        .file("token", "first-secret\n")
        .env("DEPOT_KEY", "other-secret")
        .env("RUST_LOG", "debug")
        .start()
        .await;
    let alice = deployment.client("alice");
    alice.call("get_stock", json!({})).await;
    alice.call("ship", json!({})).await;
    let call = depot.called("GetStock", 1).await;
    assert_eq!(call.header("authorization"), "Bearer first-secret");
    assert_eq!(call.header("x-api-key"), "other-secret");
    assert!(!other.called("Ship", 1).await.metadata.contains_key("authorization"));

    fs::write(deployment.path("token"), "second-secret").unwrap();
    eventually("the new token is sent", async || {
        alice.call("get_stock", json!({})).await;
        let last = depot.calls("GetStock").pop().unwrap();
        (last.header("authorization") == "Bearer second-secret").then_some(())
    })
    .await;
    assert!(!deployment.frontends[0].logs().contains("-secret"));
}
