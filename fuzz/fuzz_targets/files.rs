//! The readers of runs, judgments and requests give sound data or an error with its line, and neither a
//! byte order mark nor Windows line ends change what they read.
#![no_main]

use std::fmt::Debug;

use rankmeld::eval::files::{FileError, read_qrels, read_requests, read_run};
use rankmeld::wire::Rpc;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for ranking in read(bytes, |file| read_run(file)).iter().flat_map(|run| run.queries.values()) {
        assert_eq!(ranking.ids().len(), ranking.scores.len());
        assert!(ranking.ids().iter().all(|id| std::str::from_utf8(id.0).is_ok_and(|id| !id.is_empty())));
        assert!(ranking.scores.iter().all(|score| score.is_finite()));
    }
    for judgments in read(bytes, |file| read_qrels(file)).iter().flat_map(|qrels| qrels.queries.values()) {
        assert!(judgments.ideal.is_sorted_by(|a, b| a >= b));
    }
    for query in read(bytes, |file| read_requests(file)).unwrap_or_default() {
        assert!(query.decode(Rpc::Rank).err().is_none_or(|error| error.line >= query.line()));
    }
});

fn read<T: Debug + PartialEq>(bytes: &[u8], reader: impl Fn(&[u8]) -> Result<T, FileError>) -> Option<T> {
    let result = reader(bytes);
    if let Ok(text) = std::str::from_utf8(bytes) {
        match &result {
            Err(error) => assert!((1..=text.split(['\n', '\r']).count()).contains(&error.line), "{error}"),
            Ok(_) if text.contains(['\r', '\u{feff}']) => {}
            Ok(_) => assert_eq!(reader(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()), result),
        }
    }
    result.ok()
}
