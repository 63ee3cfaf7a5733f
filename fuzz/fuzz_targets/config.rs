//! A configuration is refused with one of its lines, or else none of its profiles holds a bad parameter.
#![no_main]

use std::path::Path;

use prost::Message;
use rankmeld::config::{self, Parsed};
use rankmeld::proto::{CandidateList, RankRequest};
use rankmeld::wire::{Reason, Rpc};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let settings = match config::parse(Path::new("rankmeld.toml"), bytes) {
        Ok(Parsed { settings, .. }) => settings,
        Err(error) => {
            return assert!(
                (1..=bytes.split(|&byte| byte == b'\n').count()).contains(&error.line),
                "{error}"
            );
        }
    };
    for (profile, params) in settings.profiles.iter().chain([(&String::new(), &settings.broker)]) {
        let list = |known: &CandidateList| CandidateList {
            name: known.name.clone(),
            ids: vec!["a".into(), "b".into()],
            scores: vec![2.0, 1.0],
            ..CandidateList::default()
        };
        let lists = params.lists.iter().map(list).collect();
        let request = RankRequest { profile: profile.clone(), lists, ..RankRequest::default() };
        if let Err(error) = rankmeld_fuzz::unary(&request.encode_to_vec(), Rpc::Rank, &settings) {
            use Reason::{KindClash, LimitExceeded, MissingField, ScalingRequired};
            let depends_on_the_query = [KindClash, LimitExceeded, MissingField, ScalingRequired];
            assert!(depends_on_the_query.contains(&error.reason), "{error}");
        }
    }
});
