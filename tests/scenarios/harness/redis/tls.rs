//! A Redis that takes TLS from clients with a certificate, under an authority of the test's own.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::Redis;
use crate::harness::Port;

pub struct Tls {
    /// Its plain port stays open, for the test's own commands.
    pub redis: Redis,
    port: Port,
    directory: TempDir,
}

impl Tls {
    pub async fn start(settings: &str) -> Self {
        let (port, directory) = (Port::reserve(), TempDir::new().unwrap());
        let write = |name: &str, pem: String| fs::write(directory.path().join(name), pem).unwrap();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        write("ca.crt", authority.pem());
        for name in ["server", "client"] {
            let key = KeyPair::generate().unwrap();
            let subject = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
            write(&format!("{name}.crt"), subject.signed_by(&key, &authority).unwrap().pem());
            write(&format!("{name}.key"), key.serialize_pem());
        }
        let files = directory.path().display();
        let settings = format!(
            "tls-port {}\ntls-ca-cert-file {files}/ca.crt\n\
             tls-cert-file {files}/server.crt\ntls-key-file {files}/server.key\n{settings}",
            port.number()
        );
        Self { redis: Redis::start_with(&settings).await, port, directory }
    }

    /// The `store` section.
    pub fn config(&self) -> Value {
        let [ca, certificate, key] =
            ["ca.crt", "client.crt", "client.key"].map(|name| self.directory.path().join(name));
        json!({
            "url": format!("rediss://{}", self.port.address()),
            "tls": {"ca": ca, "cert": certificate, "key": key},
        })
    }
}
