//! The load generator. It sends messages that are already encoded, and leaves the server most of the machine.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use prost::Message;
use rankmeld_compare::codec::RawCodec;
use rankmeld_compare::proto::{FuseStreamResponse, fuse_stream_response::Outcome};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Request;
use tonic::client::Grpc;
use tonic::transport::Channel;

use crate::process::Process;

const IN_FLIGHT: usize = 16;

/// Queries for one RPC, each of one message or, on a stream, of several that get one answer.
#[derive(Clone)]
pub struct Work {
    pub rpc: &'static str,
    pub queries: Vec<Vec<Bytes>>,
}

pub struct Cost {
    /// The server's CPU for one query.
    pub micros: f64,
    pub per_second: f64,
}

async fn ready(channel: &Channel, work: &Work) -> anyhow::Result<(Grpc<Channel>, http::uri::PathAndQuery)> {
    let mut grpc = Grpc::new(channel.clone()).max_decoding_message_size(usize::MAX);
    grpc.ready().await?;
    Ok((grpc, format!("/rankmeld.v1.RankingService/{}", work.rpc).parse()?))
}

pub async fn call(channel: &Channel, work: &Work, number: usize) -> anyhow::Result<Bytes> {
    let (mut grpc, path) = ready(channel, work).await?;
    Ok(grpc
        .unary(Request::new(work.queries[number % work.queries.len()][0].clone()), path, RawCodec)
        .await?
        .into_inner())
}

async fn unary_until(channel: &Channel, work: &Work, first: usize, end: Instant) -> anyhow::Result<usize> {
    let mut count = 0;
    while Instant::now() < end {
        call(channel, work, first + count * IN_FLIGHT).await?;
        count += 1;
    }
    Ok(count)
}

async fn stream_until(channel: &Channel, work: &Work, end: Instant) -> anyhow::Result<usize> {
    let (mut grpc, path) = ready(channel, work).await?;
    let (sender, receiver) = mpsc::unbounded_channel();
    let mut queries = work.queries.iter().cycle();
    let mut send =
        || queries.next().into_iter().flatten().try_for_each(|message| sender.send(message.clone()));
    (0..IN_FLIGHT).try_for_each(|_| send())?;
    let mut answers = grpc
        .streaming(Request::new(UnboundedReceiverStream::new(receiver)), path, RawCodec)
        .await?
        .into_inner();
    let (mut sent, mut answered) = (IN_FLIGHT, 0);
    while answered < sent {
        let answer = answers.message().await?.ok_or_else(|| anyhow::anyhow!("the stream ended"))?;
        // Only a query of several messages can get provisional answers.
        if answered == 0 || work.queries[0].len() > 1 {
            match FuseStreamResponse::decode(answer) {
                Ok(FuseStreamResponse { outcome: Some(Outcome::Error(error)), .. }) => {
                    anyhow::bail!(error.message)
                }
                Ok(answer) if answer.provisional => continue,
                _ => {}
            }
        }
        answered += 1;
        if Instant::now() < end {
            send()?;
            sent += 1;
        }
    }
    Ok(answered)
}

/// Keeps 16 queries in flight, over `connections` connections.
pub async fn saturate(
    server: &Process,
    work: &Work,
    connections: usize,
    time: Duration,
) -> anyhow::Result<Cost> {
    let channels = try_join_all((0..connections).map(|_| server.connect())).await?;
    let run = async |time: Duration| {
        let end = Instant::now() + time;
        if work.rpc.ends_with("Stream") {
            return stream_until(&channels[0], work, end).await;
        }
        let callers =
            (0..IN_FLIGHT).map(|first| unary_until(&channels[first % connections], work, first, end));
        Ok(try_join_all(callers).await?.into_iter().sum())
    };
    run(time / 8).await?;
    let (cpu, start) = (server.cpu_seconds()?, Instant::now());
    let count = run(time).await? as f64;
    Ok(Cost {
        per_second: count / start.elapsed().as_secs_f64(),
        micros: (server.cpu_seconds()? - cpu) * 1e6 / count,
    })
}

/// Sends calls on a fixed schedule, and gives their microseconds from when each was due, sorted.
pub async fn paced(server: &Process, work: &Work, per_second: f64, count: usize) -> anyhow::Result<Vec<f64>> {
    let channel = server.connect().await?;
    call(&channel, work, 0).await?;
    let (sender, mut due) = mpsc::unbounded_channel();
    // tokio's timers tick in milliseconds, so a thread keeps the schedule.
    std::thread::spawn(move || {
        let start = Instant::now();
        (0..count).try_for_each(|number| {
            let at = start + Duration::from_secs_f64(number as f64 / per_second);
            std::thread::sleep(at.saturating_duration_since(Instant::now()));
            sender.send((number, at))
        })
    });
    let (work, mut calls) = (std::sync::Arc::new(work.clone()), tokio::task::JoinSet::new());
    while let Some((number, at)) = due.recv().await {
        let (channel, work) = (channel.clone(), work.clone());
        calls.spawn(
            async move { call(&channel, &work, number).await.map(|_| at.elapsed().as_secs_f64() * 1e6) },
        );
    }
    let mut times = calls.join_all().await.into_iter().collect::<anyhow::Result<Vec<f64>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times)
}
