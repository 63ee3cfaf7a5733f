//! What the targets share.

use prost::Message;
use rankmeld::config::Settings;
use rankmeld::proto::{FuseResponse, RankResponse};
use rankmeld::wire::{Request, RequestError, Rpc, Unmetered};

/// The encoded answer to a unary call, which must hold only finite scores and be just what prost writes.
pub fn unary(message: &[u8], rpc: Rpc, settings: &Settings) -> Result<Vec<u8>, RequestError> {
    let (mut request, mut answer) = (Request::default(), Vec::new());
    request.read(message, rpc, &settings.limits, &Unmetered)?;
    settings.apply(&mut request.outline.params)?;
    request.answer(rpc, &settings.limits, &Unmetered, &mut answer)?;
    let again = match rpc {
        Rpc::Fuse => {
            let response = FuseResponse::decode(&answer[..]).unwrap();
            assert!(response.results.iter().all(|result| result.score.unwrap().is_finite()));
            assert!(response.results.is_sorted_by(|a, b| a.score >= b.score));
            response.encode_to_vec()
        }
        Rpc::Rank => {
            let response = RankResponse::decode(&answer[..]).unwrap();
            assert!(response.results.iter().all(|result| (0.0..=1.0).contains(&result.score.unwrap())));
            response.encode_to_vec()
        }
    };
    assert_eq!(answer, again);
    Ok(answer)
}
