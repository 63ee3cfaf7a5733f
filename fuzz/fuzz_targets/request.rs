//! The hand-written decoders accept, refuse and read what prost does, and what they accept can be ranked.
#![no_main]

use std::collections::HashSet;

use bytes::Bytes;
use prost::{DecodeError, Message};
use rankmeld::config::Settings;
use rankmeld::proto::{Document, FuseRequest, RankRequest, RankStreamRequest};
use rankmeld::wire::{Envelope, Limits, Parts, Reason, Request, RequestError, Rpc, Unmetered};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let as_rank = |fuse: FuseRequest| RankRequest::decode(&fuse.encode_to_vec()[..]).unwrap();
    compare(decode(bytes, Rpc::Fuse), FuseRequest::decode(bytes).map(as_rank));
    compare(decode(bytes, Rpc::Rank), RankRequest::decode(bytes));

    let theirs = RankStreamRequest::decode(bytes);
    match Envelope::decode(&Bytes::copy_from_slice(bytes), &Limits::default()) {
        Err(_) => assert!(theirs.is_err()),
        Ok(Envelope { query_id, request, more, quiet }) => {
            if let Ok(theirs) = &theirs {
                assert_eq!((&query_id, more, quiet), (&theirs.query_id, theirs.more, theirs.quiet));
            }
            let ours = request.and_then(|request| decode(&request, Rpc::Rank));
            compare(ours, theirs.map(|theirs| theirs.request.unwrap_or_default()));
        }
    }

    for rpc in [Rpc::Fuse, Rpc::Rank] {
        if let Err(error) = rankmeld_fuzz::unary(bytes, rpc, &Settings::default()) {
            assert_ne!(error.reason, Reason::Internal);
            assert!(error.to_string().len() < 1024, "too long for a trailer: {error}");
        }
    }
});

/// Our decoding, in prost's types.
fn decode(bytes: &[u8], rpc: Rpc) -> Result<RankRequest, RequestError> {
    let mut request = Request::default();
    request.read(bytes, rpc, &Limits::default(), &Unmetered)?;
    let Parts { params, candidates, documents } = request.parts();
    let (mut whole, text) = (params.clone(), |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap());
    assert_eq!(whole.lists.len(), candidates.len());
    for (list, (ids, scores)) in whole.lists.iter_mut().zip(candidates) {
        (list.ids, list.scores) = (ids.iter().map(|id| text(id.0)).collect(), scores.to_vec());
    }
    whole.documents.extend(documents.iter().map(|document| Document {
        id: text(document.id.0),
        kind: document.kind.into(),
        group: document.group.into(),
        tokens: document.tokens,
        signals: document.signals.iter().map(|&(name, value)| (name.into(), value)).collect(),
        embedding: document.embedding.to_vec(),
    }));
    Ok(whole)
}

fn compare(ours: Result<RankRequest, RequestError>, theirs: Result<RankRequest, DecodeError>) {
    match (ours, theirs) {
        // Encoded, since a NaN differs from itself.
        (Ok(ours), Ok(theirs)) => assert_eq!(ours.encode_to_vec(), theirs.encode_to_vec()),
        (Ok(_), Err(error)) => panic!("only prost refuses it: {error}"),
        (Err(error), Ok(theirs)) => assert!(deserves(&theirs, error.reason), "only we refuse it: {error}"),
        (Err(_), Err(_)) => {}
    }
}

/// Whether a well-formed request breaks one of the rules that decoding checks.
fn deserves(request: &RankRequest, reason: Reason) -> bool {
    let RankRequest { lists, documents, .. } = request;
    let mut ids = lists.iter().flat_map(|list| &list.ids).chain(documents.iter().map(|own| &own.id));
    let mut seen = HashSet::new();
    match reason {
        Reason::EmptyId => ids.any(String::is_empty),
        Reason::DuplicateName => lists.iter().any(|list| !list.name.is_empty() && !seen.insert(&list.name)),
        // Limits count what was sent, which prost's result no longer shows where a later field replaced it.
        Reason::LimitExceeded => true,
        _ => false,
    }
}
