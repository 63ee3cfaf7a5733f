//! Bearer tokens.

use anyhow::ensure;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use http::HeaderValue;
use subtle::{Choice, ConstantTimeEq};

use super::tls::without_bom;
use crate::wire::{Reason, RequestError};

/// Digests, so that comparing takes the same time whatever a token's length.
pub(super) struct Tokens(Vec<Digest>);

impl Tokens {
    /// Reads one token to a line, skipping blank lines and those that start with `#`.
    pub fn parse(file: &[u8]) -> anyhow::Result<Self> {
        let mut digests = Vec::new();
        for (line, number) in without_bom(file).split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(1..)
        {
            if !line.is_empty() && !line.starts_with(b"#") {
                ensure!(
                    line.iter().all(u8::is_ascii_graphic),
                    "line {number}: a token is printable ASCII with no spaces"
                );
                digests.push(digest(&SHA256, line));
            }
        }
        ensure!(!digests.is_empty(), "holds no token; write one to a line");
        Ok(Self(digests))
    }

    /// Checks a call's `authorization` header.
    pub fn check(&self, header: Option<&HeaderValue>) -> Result<(), RequestError> {
        let refuse = |problem| RequestError::new(Reason::Unauthenticated, "", problem);
        let token = header
            .and_then(|header| header.as_bytes().split_at_checked("Bearer ".len()))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .ok_or_else(|| refuse("this server needs the header \"authorization: Bearer TOKEN\""))?
            .1;
        let sent = digest(&SHA256, token.trim_ascii());
        let known =
            self.0.iter().fold(Choice::from(0), |known, own| known | own.as_ref().ct_eq(sent.as_ref()));
        if known.into() { Ok(()) } else { Err(refuse("the bearer token is not one that this server knows")) }
    }
}
