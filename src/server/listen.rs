//! Accepts connections and deals them to the threads that serve them.
//!
//! Each thread has a runtime of its own, so a small call is read, ranked and answered without waking
//! another thread.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Handle};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Server;
use super::gate::Gate;
use super::outflow::Watchdog;

/// HTTP/2's default of 64 KiB would make a usual request wait for a round trip. But a caller can send a whole
/// window before it hears a refusal, which costs time to read and memory outside the budget.
pub(super) const STREAM_WINDOW: u32 = 128 << 10;
/// Streams that are not being read hold their part of this, so it must outlast many of them.
const CONNECTION_WINDOW: u32 = 4 << 20;
const PREFACE_BYTES: usize = 24;

/// A thread that serves connections.
pub(super) struct Worker {
    runtime: Handle,
    /// Each of its connections holds a clone.
    load: Arc<()>,
}

impl Worker {
    pub fn spawn(number: usize) -> std::io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name(format!("io-{number}"))
            .spawn(move || runtime.block_on(return_memory()))?;
        Ok(Self { runtime: handle, load: Arc::new(()) })
    }

    /// The thread that is running now.
    pub fn current() -> Self {
        Self { runtime: Handle::current(), load: Arc::new(()) }
    }

    fn connections(&self) -> usize {
        Arc::strong_count(&self.load) - 1
    }
}

/// mimalloc gives freed pages back only when it is next called, which on an idle thread is never.
pub(super) async fn return_memory() {
    loop {
        sleep(Duration::from_secs(1)).await;
        mimalloc::collect(false);
    }
}

/// Waits out errors such as a lack of file descriptors.
pub(super) async fn next_socket(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => return socket,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

pub(super) struct Acceptor {
    pub server: &'static Server,
    pub workers: Vec<Worker>,
    /// The plaintext port for probes.
    pub health_only: bool,
    pub draining: CancellationToken,
    pub connections: TaskTracker,
}

impl Acceptor {
    pub async fn run(self, listener: TcpListener) {
        let (server, health_only) = (self.server, self.health_only);
        let metrics = &server.telemetry.metrics;
        while let Some(socket) = self.draining.run_until_cancelled(next_socket(&listener)).await {
            if self.workers.iter().map(Worker::connections).sum::<usize>()
                >= server.options.max_connections.get() as usize
            {
                metrics.refused_connections.inc();
                continue;
            }
            let Some(worker) = self.workers.iter().min_by_key(|worker| worker.connections()) else { return };
            // Taken out of this runtime, to be registered with the worker's.
            let Ok(socket) = socket.set_nodelay(true).and_then(|()| socket.into_std()) else { continue };
            let (load, retiring) = (Arc::clone(&worker.load), Arc::new(self.draining.child_token()));
            let connection = async move {
                metrics.connections.inc();
                if let Err(error) = connect(server, socket, health_only, retiring).await {
                    tracing::debug!(%error, "a connection failed");
                }
                drop(load);
                metrics.connections.dec();
            };
            self.connections.spawn_on(connection, &worker.runtime);
        }
    }
}

async fn connect(
    server: &'static Server,
    socket: std::net::TcpStream,
    health_only: bool,
    retiring: Arc<CancellationToken>,
) -> anyhow::Result<()> {
    let socket = TcpStream::from_std(socket)?;
    let gate = Gate::new(server, health_only, Arc::clone(&retiring));
    match server.tls.load_full().filter(|_| !health_only) {
        Some(config) => {
            let secured =
                timeout(server.options.keepalive, TlsAcceptor::from(config).accept(socket)).await??;
            serve(server, secured, gate, &retiring).await
        }
        None => serve(server, socket, gate, &retiring).await,
    }
}

async fn serve(
    server: &'static Server,
    socket: impl AsyncRead + AsyncWrite + Unpin,
    gate: Gate,
    retiring: &CancellationToken,
) -> anyhow::Result<()> {
    let options = &server.options;
    let received = AtomicUsize::new(0);
    let socket = InspectReader::new(socket, |bytes| {
        received.store(received.load(Relaxed).saturating_add(bytes.len()), Relaxed);
    });
    let connection = http2::Builder::new(Watchdog(&server.budget))
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(128 << 10)
        .max_concurrent_streams(options.max_streams.get())
        // A client may cancel all of its calls at once, as when their deadlines pass together.
        .max_pending_accept_reset_streams(options.max_streams.get() as usize)
        .keep_alive_interval(options.keepalive)
        .keep_alive_timeout(options.keepalive)
        .serve_connection(TokioIo::new(socket), service_fn(move |request| gate.call(request)));
    // Keepalive begins only after the preface.
    let silent = async {
        sleep(options.keepalive).await;
        if received.load(Relaxed) >= PREFACE_BYTES {
            std::future::pending::<()>().await;
        }
    };
    // Up to a fifth sooner, so that connections made together do not all come back together.
    let jitter = 1.0 - f64::from(RandomState::new().hash_one(()) as u8) / 1280.0;
    let age = options.max_connection_age.map_or(Duration::MAX, |age| age.mul_f64(jitter));
    tokio::pin!(connection, silent);
    tokio::select! {
        biased;
        result = &mut connection => return Ok(result?),
        () = &mut silent => anyhow::bail!("the peer sent no HTTP/2 preface"),
        _ = timeout(age, retiring.cancelled()) => {}
    }
    retiring.cancel();
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        result = connection => Ok(result?),
        () = silent => anyhow::bail!("the peer sent no HTTP/2 preface"),
    }
}
