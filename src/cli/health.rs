//! `rankmeld health`: asks a server whether it is serving.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::server::DEFAULT_ADDRESS;

pub(super) const EXAMPLES: &str = "\
Exits with 0 if the server is SERVING, and with 1 otherwise.

Examples:
  rankmeld health
  rankmeld health rankmeld.internal:50051 --tls-ca ca.crt";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The server's HOST:PORT [default: $RANKMELD_HEALTH_LISTEN, $RANKMELD_LISTEN, or 127.0.0.1:50051]
    #[arg(value_name = "ADDR")]
    address: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Connects by TLS, trusting the authority in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The name in the server's certificate, where it is not the address's host
    #[arg(long, value_name = "NAME", requires = "tls_ca")]
    tls_name: Option<String>,
    /// A PEM client certificate, for mutual TLS
    #[arg(long, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The client certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let from_environment =
        || ["RANKMELD_HEALTH_LISTEN", "RANKMELD_LISTEN"].iter().find_map(|name| std::env::var(name).ok());
    let address = args.address.clone().or_else(from_environment).unwrap_or(DEFAULT_ADDRESS.to_owned());
    // A server that listens everywhere is probed on loopback.
    let address = match address.rsplit_once(':') {
        Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
        Some(("[::]", port)) => format!("[::1]:{port}"),
        _ => address,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status =
        runtime.block_on(async { tokio::time::timeout(args.timeout, probe(&address, &args)).await? });
    runtime.shutdown_background();
    let status =
        status.map_err(|error| anyhow::anyhow!("no health from {address}: {}", error.root_cause()))?;
    println!("{}", status.as_str_name());
    Ok(if status == ServingStatus::Serving { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn probe(address: &str, args: &Args) -> anyhow::Result<ServingStatus> {
    let read = |path: &PathBuf| {
        std::fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))
    };
    let scheme = if args.tls_ca.is_some() { "https" } else { "http" };
    let mut endpoint =
        Endpoint::from_shared(format!("{scheme}://{address}")).ok().context("ADDR must be HOST:PORT")?;
    if let Some(authority) = &args.tls_ca {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(authority)?));
        if let Some(name) = &args.tls_name {
            tls = tls.domain_name(name);
        }
        if let (Some(certificate), Some(key)) = (&args.tls_cert, &args.tls_key) {
            tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
        }
        endpoint = endpoint.tls_config(tls)?;
    }
    Ok(HealthClient::new(endpoint.connect().await?)
        .check(HealthCheckRequest::default())
        .await?
        .into_inner()
        .status())
}
