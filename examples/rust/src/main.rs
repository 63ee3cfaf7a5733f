//! Calls rankmeld: one unary call, one stream, and one request that it refuses.

use std::{env, fs, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_types::StatusExt;

use pb::fuse_stream_response::Outcome;
use pb::ranking_service_client::RankingServiceClient;
use pb::{CandidateList, Direction, FuseRequest, FuseResponse, FuseStreamRequest};

mod pb {
    #![allow(dead_code)]
    tonic::include_proto!("rankmeld.v1");
}

/// Cheap to clone: the clones share one connection.
type Client = RankingServiceClient<InterceptedService<Channel, CallSettings>>;

/// Gives every call a deadline and the token.
#[derive(Clone)]
struct CallSettings {
    authorization: Option<AsciiMetadataValue>,
}

impl Interceptor for CallSettings {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.set_timeout(Duration::from_secs(5));
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}

/// Uses TLS if `RANKMELD_CA` names an authority.
fn connect() -> anyhow::Result<Client> {
    let address = env::var("RANKMELD_ADDR").unwrap_or("127.0.0.1:50051".into());
    let endpoint = match env::var_os("RANKMELD_CA") {
        Some(authority) => Endpoint::from_shared(format!("https://{address}"))?
            .tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(fs::read(authority)?)))?,
        None => Endpoint::from_shared(format!("http://{address}"))?,
    };
    let token = env::var("RANKMELD_TOKEN").ok();
    let authorization = token.map(|token| format!("Bearer {token}").parse()).transpose()?;
    Ok(RankingServiceClient::with_interceptor(endpoint.connect_lazy(), CallSettings { authorization }))
}

/// The retry policy, since tonic reads no service config. Overload and shutdown are `UNAVAILABLE`,
/// and every call is safe to repeat.
async fn retry<T, F: Future<Output = Result<T, Status>>>(call: impl FnMut() -> F) -> Result<T, Status> {
    let backoff = ExponentialBuilder::new()
        .with_max_times(4)
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .with_factor(3.0)
        .with_jitter();
    // A status with a source is the transport's: tonic can fail a call that it makes as a connection closes.
    let passing =
        |status: &Status| status.code() == Code::Unavailable || std::error::Error::source(status).is_some();
    call.retry(backoff).when(passing).await
}

fn show(label: &str, response: &FuseResponse) {
    let results: Vec<_> = response.results.iter().map(|r| format!("{} {:.4}", r.id, r.score())).collect();
    println!("{label}: {}", results.join(", "));
}

async fn fuse(mut client: Client, lists: Vec<CandidateList>) -> Result<FuseResponse, Status> {
    let request = FuseRequest { lists, top_k: Some(10), ..Default::default() };
    Ok(client.fuse(request).await?.into_inner())
}

/// Sends one query a list at a time, as you would when each retriever answers.
async fn stream(mut client: Client, lists: Vec<CandidateList>) -> Result<(), Status> {
    let count = lists.len();
    let messages = lists.into_iter().enumerate().map(move |(index, list)| FuseStreamRequest {
        query_id: "q1".into(),
        request: Some(FuseRequest { lists: vec![list], ..Default::default() }),
        more: index + 1 < count,
        quiet: false,
    });
    let mut answers = client.fuse_stream(tokio_stream::iter(messages)).await?.into_inner();
    while let Some(answer) = answers.message().await? {
        let label = if answer.provisional { "provisional" } else { "final" };
        match answer.outcome {
            Some(Outcome::Response(response)) => show(label, &response),
            Some(Outcome::Error(error)) => return Err(Status::new(error.code.into(), error.message)),
            None => {}
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = connect()?;
    let keyword = CandidateList {
        name: "keyword".into(),
        ids: vec!["a".into(), "b".into(), "c".into()],
        scores: vec![12.1, 9.4, 3.2],
        ..Default::default()
    };
    let vector = CandidateList {
        name: "vector".into(),
        ids: vec!["b".into(), "d".into(), "a".into()],
        scores: vec![0.12, 0.31, 0.45],
        direction: Direction::LowerIsBetter.into(),
        ..Default::default()
    };
    let lists = vec![keyword, vector.clone()];

    show("fused", &retry(|| fuse(client.clone(), lists.clone())).await?);
    retry(|| stream(client.clone(), lists.clone())).await?;

    // Distances that do not say so are refused, rather than ranked backwards.
    let distances = CandidateList { direction: Direction::Unspecified.into(), ..vector };
    if let Err(status) = retry(|| fuse(client.clone(), vec![distances.clone()])).await {
        // Branch on the reason: the message may be reworded.
        let (Some(info), Some(bad)) = (status.get_details_error_info(), status.get_details_bad_request())
        else {
            return Err(status.into());
        };
        for violation in bad.field_violations {
            println!("refused: {} at {}", info.reason, violation.field);
        }
    }
    Ok(())
}
