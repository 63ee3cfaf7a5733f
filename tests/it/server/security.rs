use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustix::process::Signal;
use serde_json::json;
use tonic::Code;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Client, Server};

/// An authority, and one certificate that it signed, as PEM.
struct Pki {
    authority: String,
    certificate: String,
    key: String,
}

impl Pki {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        Self { authority: authority.pem(), certificate: certificate.pem(), key: key.serialize_pem() }
    }

    /// Whether a client that trusts this authority, and presents `identity`, is served.
    async fn reaches(&self, server: &Server, identity: Option<&Self>) -> bool {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&self.authority));
        if let Some(own) = identity {
            tls = tls.identity(Identity::from_pem(&own.certificate, &own.key));
        }
        let endpoint =
            Channel::from_shared(format!("https://{}", server.address)).unwrap().tls_config(tls).unwrap();
        Client::new(endpoint.connect_lazy()).call("GetInfo", json!({})).await.is_ok()
    }
}

#[tokio::test]
async fn certificates_rotate_as_a_pair() {
    let (old, new) = (Pki::new(), Pki::new());
    let as_notepad_saves = |pem: &str| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let files = [("crt", &*as_notepad_saves(&old.certificate)), ("key", &*as_notepad_saves(&old.key))];
    let server = Server::with(&files, &["--tls-cert", "crt", "--tls-key", "key"]);
    assert!(server.client().await.call("GetInfo", json!({})).await.is_err());

    fs::write(server.path("crt"), &new.certificate).unwrap();
    server.signal(Signal::HUP);
    server.logged("reload refused", 1);
    assert!(old.reaches(&server, None).await && !new.reaches(&server, None).await);
    fs::write(server.path("key"), &new.key).unwrap();
    server.logged("reloaded", 1);
    assert!(new.reaches(&server, None).await && !old.reaches(&server, None).await);
}

#[tokio::test]
async fn mutual_tls_needs_a_certificate_from_the_named_authority() {
    let (own, clients) = (Pki::new(), Pki::new());
    let files = [("crt", &*own.certificate), ("key", &own.key), ("ca", &clients.authority)];
    let server = Server::with(&files, &["--tls-cert", "crt", "--tls-key", "key", "--tls-client-ca", "ca"]);
    assert!(own.reaches(&server, Some(&clients)).await);
    assert!(!own.reaches(&server, Some(&own)).await && !own.reaches(&server, None).await);
}

#[tokio::test]
async fn tokens_guard_all_but_health_and_rotate() {
    let server = Server::with(
        &[("tokens", "\u{feff}first\r\n\r\n# second\r\n third \r\n")],
        &["--token-file", "tokens"],
    );
    let client = server.client().await;
    let code = async |header: &str| {
        client
            .clone()
            .with_header("authorization", header)
            .call("GetInfo", json!({}))
            .await
            .map_or_else(|fault| fault.code, |_| Code::Ok)
    };
    assert_eq!((code("Bearer first").await, code("bearer third").await), (Code::Ok, Code::Ok));
    for wrong in ["first", "Bearer firs", "Bearer firstt", "Bearer ", "Bearer # second", "Basic  first"] {
        assert_eq!(code(wrong).await, Code::Unauthenticated, "{wrong}");
    }
    assert_eq!(client.call("Fuse", json!({})).await.unwrap_err().code, Code::Unauthenticated);
    HealthClient::new(server.channel().await).check(HealthCheckRequest::default()).await.unwrap();

    // An emptied file must not open the server.
    fs::write(server.path("tokens"), "").unwrap();
    server.signal(Signal::HUP);
    server.logged("reload refused", 1);
    assert_eq!((code("Bearer first").await, code("Bearer ").await), (Code::Ok, Code::Unauthenticated));
    fs::write(server.path("tokens"), "fourth").unwrap();
    server.logged("reloaded", 1);
    assert_eq!((code("Bearer first").await, code("Bearer fourth").await), (Code::Unauthenticated, Code::Ok));
}

#[tokio::test]
async fn a_revoked_token_ends_its_open_streams() {
    let server = Server::with(&[("tokens", "kept\nrevoked")], &["--token-file", "tokens"]);
    let client = server.client().await;
    let mut kept = client.clone().with_header("authorization", "Bearer kept").stream("Fuse").await;
    let mut revoked = client.with_header("authorization", "Bearer revoked").stream("Fuse").await;
    fs::write(server.path("tokens"), "kept").unwrap();
    server.signal(Signal::HUP);
    server.logged("reloaded", 1);
    kept.ask("q", json!({})).await.unwrap();
    revoked.send(json!({"query_id": "q"}));
    assert_eq!(revoked.try_next().await.unwrap_err().code, Code::Unauthenticated);
}
