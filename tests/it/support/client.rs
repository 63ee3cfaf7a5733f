//! A client that can send any bytes, so that one set of tests serves `Fuse` and `Rank`, sound or not.

use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use rankmeld::proto::DESCRIPTOR;
use rankmeld::server::RawCodec;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::client::Grpc;
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Code, Request, Status, Streaming};
use tonic_types::StatusExt;

use super::Server;

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| DescriptorPool::decode(DESCRIPTOR).unwrap());

/// Encodes a message of the contract from protobuf's JSON form.
pub fn from_json(message: &str, json: &Value) -> Vec<u8> {
    let descriptor = POOL.get_message_by_name(&format!("rankmeld.v1.{message}")).unwrap();
    DynamicMessage::deserialize(descriptor, json).unwrap().encode_to_vec()
}

fn to_json(message: &str, bytes: Bytes) -> Value {
    let message =
        DynamicMessage::decode(POOL.get_message_by_name(&format!("rankmeld.v1.{message}")).unwrap(), bytes)
            .unwrap();
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    message.serialize_with_options(serde_json::value::Serializer, &options).unwrap()
}

/// A stream message that more will follow.
pub fn piece(query_id: &str, request: Value) -> Value {
    json!({"query_id": query_id, "request": request, "more": true})
}

/// An error, from a status or from a stream's `QueryError`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub code: Code,
    pub reason: String,
    pub field: String,
    pub message: String,
}

impl Fault {
    pub fn is(&self) -> (&str, &str) {
        (&self.reason, &self.field)
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        let info = status.get_details_error_info().inspect(|info| assert_eq!(info.domain, "rankmeld"));
        Self {
            code: status.code(),
            reason: info.map(|info| info.reason).unwrap_or_default(),
            field: status
                .get_details_bad_request()
                .map(|bad| bad.field_violations[0].field.clone())
                .unwrap_or_default(),
            message: status.message().to_owned(),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    grpc: Grpc<Channel>,
    pub headers: MetadataMap,
}

impl Server {
    pub async fn channel(&self) -> Channel {
        Channel::from_shared(format!("http://{}", self.address)).unwrap().connect().await.unwrap()
    }

    pub async fn client(&self) -> Client {
        Client::new(self.channel().await)
    }
}

impl Client {
    pub fn new(channel: Channel) -> Self {
        Self { grpc: Grpc::new(channel).max_decoding_message_size(usize::MAX), headers: MetadataMap::new() }
    }

    pub fn compressing(self, encoding: CompressionEncoding) -> Self {
        Self { grpc: self.grpc.send_compressed(encoding), ..self }
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    /// `rpc` is `Fuse`, `Rank` or `GetInfo`.
    pub async fn call(&self, rpc: &str, request: Value) -> Result<Value, Fault> {
        self.call_raw(rpc, from_json(&format!("{rpc}Request"), &request)).await
    }

    pub async fn call_raw(&self, rpc: &str, request: Vec<u8>) -> Result<Value, Fault> {
        let (mut grpc, path) = self.ready(rpc).await?;
        let response = grpc.unary(self.request(request.into()), path, RawCodec).await?;
        Ok(to_json(&format!("{rpc}Response"), response.into_inner()))
    }

    /// `rpc` is `Fuse` or `Rank`.
    pub async fn stream(&self, rpc: &str) -> Stream {
        let (mut grpc, path) = self.ready(&format!("{rpc}Stream")).await.unwrap();
        let (sender, receiver) = mpsc::unbounded_channel();
        let answers = grpc
            .streaming(self.request(UnboundedReceiverStream::new(receiver)), path, RawCodec)
            .await
            .unwrap();
        Stream { rpc: rpc.to_owned(), sender: Some(sender), answers: answers.into_inner() }
    }

    async fn ready(&self, rpc: &str) -> Result<(Grpc<Channel>, http::uri::PathAndQuery), Status> {
        let mut grpc = self.grpc.clone();
        grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        Ok((grpc, format!("/rankmeld.v1.RankingService/{rpc}").parse().unwrap()))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }
}

pub struct Stream {
    rpc: String,
    sender: Option<mpsc::UnboundedSender<Bytes>>,
    answers: Streaming<Bytes>,
}

/// A stream's response.
#[derive(Debug)]
pub struct Answer {
    pub query_id: String,
    pub provisional: bool,
    pub messages: u64,
    pub outcome: Result<Value, Fault>,
}

impl Stream {
    pub fn send(&self, message: Value) {
        self.send_raw(from_json(&format!("{}StreamRequest", self.rpc), &message));
    }

    pub fn send_raw(&self, message: Vec<u8>) {
        // The stream may have ended, which `try_next` reports.
        let _ = self.sender.as_ref().unwrap().send(message.into());
    }

    pub fn close(&mut self) {
        self.sender = None;
    }

    pub async fn try_next(&mut self) -> Result<Option<Answer>, Fault> {
        let next = tokio::time::timeout(std::time::Duration::from_secs(60), self.answers.message());
        let Some(bytes) = next.await.expect("the stream stays silent")? else { return Ok(None) };
        let mut json = to_json(&format!("{}StreamResponse", self.rpc), bytes);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let outcome = match json["error"].take() {
            Value::Null => Ok(json["response"].take()),
            error => Err(Fault {
                code: Code::from(error["code"].as_i64().unwrap() as i32),
                reason: text(&error["reason"]),
                field: text(&error["field"]),
                message: text(&error["message"]),
            }),
        };
        let (provisional, messages) = (json["provisional"] == true, json["messages"].as_u64().unwrap());
        Ok(Some(Answer { query_id: text(&json["query_id"]), provisional, messages, outcome }))
    }

    pub async fn next(&mut self) -> Answer {
        self.try_next().await.unwrap().expect("the stream has ended")
    }

    /// Sends a query in one message, and reads one answer.
    pub async fn ask(&mut self, query_id: &str, request: Value) -> Result<Value, Fault> {
        self.send(json!({"query_id": query_id, "request": request}));
        let answer = self.next().await;
        assert_eq!((&*answer.query_id, answer.provisional), (query_id, false));
        answer.outcome
    }

    /// Closes the sending side, and reads to the end.
    pub async fn finish(mut self) -> Vec<Answer> {
        self.close();
        let mut answers = Vec::new();
        while let Some(answer) = self.try_next().await.unwrap() {
            answers.push(answer);
        }
        answers
    }
}
