use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Server, eventually, ids, listing, piece};

fn is_healthy(address: &str) -> bool {
    Command::new(env!("CARGO_BIN_EXE_rankmeld")).args(["health", address]).output().unwrap().status.success()
}

#[tokio::test]
async fn shutdown_finishes_open_queries_and_sends_the_rest_elsewhere() {
    let mut server = Server::with(&[], &["--shutdown-delay", "0s", "--health-listen", "127.0.0.1:0"]);
    let probes = server.address_of("serving health");
    assert!(is_healthy(&server.address) && is_healthy(&probes));
    let client = server.client().await;
    let (mut busy, mut idle) = (client.stream("Fuse").await, client.stream("Fuse").await);
    let _silent = tokio::net::TcpStream::connect(&server.address).await.unwrap();
    let mut watch = HealthClient::new(server.channel().await)
        .watch(HealthCheckRequest::default())
        .await
        .unwrap()
        .into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    busy.send(piece("q", listing("first", ["a"])));
    busy.next().await;

    server.signal(Signal::TERM);
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    assert_eq!(watch.message().await.unwrap_err().code(), Code::Unavailable);
    assert!(!is_healthy(&probes));
    let fault = idle.try_next().await.unwrap_err();
    assert_eq!((fault.code, &*fault.reason), (Code::Unavailable, "RECONNECT"));
    assert_eq!(busy.ask("new", json!({})).await.unwrap_err().code, Code::Unavailable);
    assert_eq!(ids(&busy.ask("q", listing("second", ["b"])).await.unwrap()), ["a", "b"]);
    assert!(server.exit().await.success());
    assert!(!server.log().contains("--shutdown-timeout"));
}

#[tokio::test]
async fn shutdown_has_a_deadline() {
    let mut server = Server::with(&[], &["--shutdown-delay", "0s", "--shutdown-timeout", "100ms"]);
    let mut stream = server.client().await.stream("Fuse").await;
    stream.send(piece("never finished", json!({})));
    stream.next().await;
    server.signal(Signal::TERM);
    server.logged("--shutdown-timeout", 1);
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn an_old_connection_ends_its_streams_between_queries() {
    let server = Server::with(&[], &["--max-connection-age", "1s"]);
    let client = server.client().await;
    let (mut busy, mut idle) = (client.stream("Fuse").await, client.stream("Fuse").await);
    busy.send(json!({"query_id": "q", "request": listing("", ["a"]), "more": true, "quiet": true}));
    assert_eq!(idle.try_next().await.unwrap_err().reason, "RECONNECT");
    assert_eq!(ids(&busy.ask("q", json!({})).await.unwrap()), ["a"]);
    assert_eq!(busy.try_next().await.unwrap_err().reason, "RECONNECT");
    // tonic's client fails a call that it makes just as the old connection closes.
    eventually("a new connection", async || client.call("GetInfo", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn a_reload_is_whole_or_not_at_all_and_spares_open_queries() {
    let server = Server::with_config("[profiles.p]\ntop_k = 1");
    let client = server.client().await;
    let request = json!({"profile": "p", "lists": [{"ids": ["a", "b", "c"]}]});
    let mut stream = client.stream("Fuse").await;
    stream.send(piece("q", request.clone()));
    stream.next().await;
    let reload = |text: &str| {
        fs::write(server.path("rankmeld.toml"), text).unwrap();
        server.signal(Signal::HUP);
    };

    reload("[profiles.p]\ntop_k = 2");
    server.logged("reloaded", 1);
    assert_eq!(ids(&stream.ask("q", json!({})).await.unwrap()), ["a"]);
    assert_eq!(ids(&stream.ask("q", request.clone()).await.unwrap()), ["a", "b"]);
    for (bad, count) in
        ["[profiles.q]\ntop_k = 0", "[broker]\nnormalization = \"globl\""].into_iter().zip(1..)
    {
        reload(&format!("[profiles.p]\ntop_k = 3\n{bad}"));
        server.logged("reload refused", count);
        assert_eq!(ids(&client.call("Fuse", request.clone()).await.unwrap()), ["a", "b"]);
    }
    assert_eq!(server.metric("rankmeld_reload_failing{source=\"config\"}"), 1.0);
}

#[tokio::test]
async fn a_swapped_symlink_is_reloaded_with_no_signal() {
    // The layout of a mounted ConfigMap.
    let mount = tempfile::tempdir().unwrap();
    let at = |name: &str| mount.path().join(name);
    for version in ["old", "new"] {
        fs::create_dir(at(version)).unwrap();
        fs::write(at(version).join("rankmeld.toml"), format!("[profiles.{version}]")).unwrap();
    }
    symlink("old", at("..data")).unwrap();
    symlink("..data/rankmeld.toml", at("rankmeld.toml")).unwrap();
    let server = Server::with(&[], &["--config", at("rankmeld.toml").to_str().unwrap()]);
    symlink("new", at("..data_tmp")).unwrap();
    fs::rename(at("..data_tmp"), at("..data")).unwrap();
    server.logged("reloaded", 1);
    let info = server.client().await.call("GetInfo", json!({})).await.unwrap();
    assert!(info["profiles"].as_object().unwrap().keys().eq(["new"]));
}
