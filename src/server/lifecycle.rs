//! Starts the server, and stops it without losing a query.

use std::time::Duration;

use anyhow::Context;
use arc_swap::{ArcSwap, ArcSwapOption};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Handle};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic_health::ServingStatus;

use super::gate::StandardServices;
use super::listen::{Acceptor, Worker, return_memory};
use super::pool::Pool;
use super::reload::Reloader;
use super::service::SERVICE_NAME;
use super::telemetry::{self, Telemetry};
use super::{Budget, Live, Options, Server};
use crate::config::Settings;

/// Serves until SIGTERM or SIGINT.
pub fn serve(options: Options) -> anyhow::Result<()> {
    telemetry::start_logging(&options);
    let threads = options.thread_count();
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(threads)
        .thread_name("heavy")
        .build()?;
    let result = runtime.block_on(run(options, threads));
    // Work that is still running has no caller left.
    runtime.shutdown_background();
    result
}

async fn run(options: Options, threads: usize) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangup = signal(SignalKind::hangup())?;
    let server: &'static Server = Box::leak(Box::new(Server {
        live: ArcSwap::new(Live::new(Settings::default())),
        tokens: ArcSwapOption::empty(),
        tls: ArcSwapOption::empty(),
        budget: Budget::default(),
        pool: Pool::new(Handle::current(), threads),
        telemetry: Telemetry::new(&options)?,
        standard: StandardServices::new()?,
        options,
    }));
    let options = &server.options;
    server.budget.resize(&server.live.load().settings.limits);
    tokio::spawn(Reloader::start(server)?.run(hangup));
    tokio::spawn(return_memory());
    tokio::spawn(async {
        loop {
            sleep(Duration::from_secs(1)).await;
            server.budget.forget_starvation();
        }
    });
    set_health(server, ServingStatus::Serving).await;

    let (draining, connections) = (CancellationToken::new(), TaskTracker::new());
    let acceptor = |workers, health_only, draining: &CancellationToken, connections: &TaskTracker| Acceptor {
        server,
        workers,
        health_only,
        draining: draining.clone(),
        connections: connections.clone(),
    };
    if let Some(address) = &options.metrics_listen {
        let listener = bind(address, "--metrics-listen").await?;
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        tokio::spawn(telemetry::serve_metrics(server, listener));
    }
    if let Some(address) = &options.health_listen {
        let listener = bind(address, "--health-listen").await?;
        tracing::info!(address = %listener.local_addr()?, "serving health");
        // It answers until the process ends, so it takes no part in the drain.
        tokio::spawn(
            acceptor(vec![Worker::current()], true, &CancellationToken::new(), &TaskTracker::new())
                .run(listener),
        );
    }
    let listener = bind(&options.listen, "--listen").await?;
    let (address, tls, tokens) =
        (listener.local_addr()?, options.tls_cert.is_some(), options.token_file.is_some());
    if !address.ip().is_loopback() && !tls {
        tracing::warn!("other hosts can reach this address without TLS; see --tls-cert and --token-file");
    }
    let workers = (0..threads).map(Worker::spawn).collect::<Result<_, _>>()?;
    tokio::spawn(acceptor(workers, false, &draining, &connections).run(listener));
    tracing::info!(%address, tls, tokens, threads, version = env!("CARGO_PKG_VERSION"), "listening");

    // Ctrl-C comes from a person, with no balancer to wait for.
    let delay = if stop_signal(&mut terminate, &mut interrupt).await {
        options.shutdown_delay
    } else {
        Duration::ZERO
    };
    tokio::select! {
        () = drain(server, delay, &draining, &connections) => {}
        _ = stop_signal(&mut terminate, &mut interrupt) => tracing::warn!("stopping at once on a second signal"),
    }
    server.telemetry.flush().await;
    tracing::info!("stopped");
    Ok(())
}

/// Tells whether the signal was SIGTERM.
async fn stop_signal(terminate: &mut Signal, interrupt: &mut Signal) -> bool {
    tokio::select! {
        _ = terminate.recv() => true,
        _ = interrupt.recv() => false,
    }
}

async fn drain(server: &Server, delay: Duration, draining: &CancellationToken, connections: &TaskTracker) {
    set_health(server, ServingStatus::NotServing).await;
    tracing::info!("draining");
    sleep(delay).await;
    draining.cancel();
    connections.close();
    // A peer that never acknowledges GOAWAY keeps its connection, which matters only while it has a call.
    let quiet_for_a_second = async {
        let mut quiet_ticks = 0;
        while quiet_ticks < 20 {
            sleep(Duration::from_millis(50)).await;
            quiet_ticks = if server.budget.used() == 0 { quiet_ticks + 1 } else { 0 };
        }
    };
    tokio::select! {
        () = quiet_for_a_second => {}
        closed = timeout(server.options.shutdown_timeout, connections.wait()) => if closed.is_err() {
            tracing::warn!(connections = connections.len(), "calls were still open at --shutdown-timeout");
        }
    }
}

async fn set_health(server: &Server, status: ServingStatus) {
    for service in ["", SERVICE_NAME] {
        server.standard.reporter.set_service_status(service, status).await;
    }
}

async fn bind(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    let bind = async {
        let address = tokio::net::lookup_host(address).await?.min().ok_or(std::io::ErrorKind::NotFound)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // Room for every client to come back at once after a restart.
        socket.listen(1024)
    };
    bind.await.with_context(|| format!("cannot listen on {address} ({flag} takes HOST:PORT)"))
}
