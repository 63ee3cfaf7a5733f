//! Deployment settings: the flags of `rankmeld serve`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use humantime::parse_duration;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The address to serve on. Port 0 picks a free one, which the log names
    #[arg(long, env = "RANKMELD_LISTEN", value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// A TOML file of defaults, profiles and limits; reloaded when it changes
    #[arg(long, env = "RANKMELD_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Threads for connections, and as many again for heavy calls [default: the cores available]
    #[arg(long, env = "RANKMELD_THREADS", value_name = "N")]
    pub threads: Option<NonZero<usize>>,

    /// Serves TLS with this PEM certificate chain; reloaded when it changes
    #[arg(
        long,
        env = "RANKMELD_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key",
        help_heading = "Security"
    )]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(
        long,
        env = "RANKMELD_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert",
        help_heading = "Security"
    )]
    pub tls_key: Option<PathBuf>,
    /// Requires client certificates signed by an authority in this PEM file
    #[arg(
        long,
        env = "RANKMELD_TLS_CLIENT_CA",
        value_name = "FILE",
        requires = "tls_cert",
        help_heading = "Security"
    )]
    pub tls_client_ca: Option<PathBuf>,
    /// Requires one of this file's bearer tokens, one to a line, except for health; reloaded when it changes
    #[arg(long, env = "RANKMELD_TOKEN_FILE", value_name = "FILE", help_heading = "Security")]
    pub token_file: Option<PathBuf>,
    /// Also serves health alone here, without TLS, for probes that cannot speak it
    #[arg(long, env = "RANKMELD_HEALTH_LISTEN", value_name = "ADDR", help_heading = "Security")]
    pub health_listen: Option<String>,

    /// The most connections at once; further ones are closed
    #[arg(
        long,
        env = "RANKMELD_MAX_CONNECTIONS",
        value_name = "N",
        default_value = "1000",
        help_heading = "Connections"
    )]
    pub max_connections: NonZero<u32>,
    /// The most calls at once on one connection; clients queue further ones
    #[arg(
        long,
        env = "RANKMELD_MAX_STREAMS",
        value_name = "N",
        default_value = "256",
        help_heading = "Connections"
    )]
    pub max_streams: NonZero<u32>,
    /// Asks clients to reconnect after about this long, so that new replicas get their share [default: never]
    #[arg(long, env = "RANKMELD_MAX_CONNECTION_AGE", value_name = "TIME", value_parser = positive, help_heading = "Connections")]
    pub max_connection_age: Option<Duration>,
    /// Pings a peer that is silent this long, and drops it after as long again; also bounds a handshake
    #[arg(long, env = "RANKMELD_KEEPALIVE", value_name = "TIME", value_parser = positive, default_value = "20s", help_heading = "Connections")]
    pub keepalive: Duration,
    /// After SIGTERM, how long to go on serving while health says NOT_SERVING
    #[arg(long, env = "RANKMELD_SHUTDOWN_DELAY", value_name = "TIME", value_parser = parse_duration, default_value = "2s", help_heading = "Connections")]
    pub shutdown_delay: Duration,
    /// After that, how long calls and open queries have to finish
    #[arg(long, env = "RANKMELD_SHUTDOWN_TIMEOUT", value_name = "TIME", value_parser = parse_duration, default_value = "15s", help_heading = "Connections")]
    pub shutdown_timeout: Duration,

    /// The form of the log, which goes to standard error
    #[arg(
        long,
        env = "RANKMELD_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Telemetry"
    )]
    pub log_format: LogFormat,
    /// error, warn, info, or debug for a line about each call
    #[arg(
        long,
        env = "RANKMELD_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info",
        help_heading = "Telemetry"
    )]
    pub log_level: tracing::Level,
    /// Serves Prometheus metrics at /metrics on this address
    #[arg(long, env = "RANKMELD_METRICS_LISTEN", value_name = "ADDR", help_heading = "Telemetry")]
    pub metrics_listen: Option<String>,
    /// Exports spans to this OTLP/gRPC collector [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or none]
    #[arg(long, env = "RANKMELD_OTLP_ENDPOINT", value_name = "URL", help_heading = "Telemetry")]
    pub otlp_endpoint: Option<String>,
}

impl Options {
    pub(super) fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }
}

fn positive(text: &str) -> anyhow::Result<Duration> {
    let time = parse_duration(text)?;
    anyhow::ensure!(!time.is_zero() && time.as_secs() < 1 << 30, "must be above 0 and under 34 years");
    Ok(time)
}
