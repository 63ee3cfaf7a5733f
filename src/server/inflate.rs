//! Decompresses one message, never past the limit.

use std::io::Read;

use http::HeaderValue;
use tonic::Status;

use super::intake::HEADER_BYTES;
use crate::wire::{Meter, Reason, RequestError};

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Gzip,
    Zstd,
}

impl Encoding {
    pub const ACCEPTED: &str = "gzip,zstd,identity";

    pub fn named(header: Option<HeaderValue>) -> Result<Option<Self>, Status> {
        match header.as_ref().map(HeaderValue::as_bytes) {
            None | Some(b"identity") => Ok(None),
            Some(b"gzip") => Ok(Some(Self::Gzip)),
            Some(b"zstd") => Ok(Some(Self::Zstd)),
            Some(_) => Err(Status::unimplemented(format!("grpc-encoding must be one of {}", Self::ACCEPTED))),
        }
    }

    /// Gives the message behind the header of an uncompressed one, or `None` if it is longer than `most`.
    pub fn inflate(
        self,
        packed: &[u8],
        most: usize,
        meter: &dyn Meter,
    ) -> Result<Option<Vec<u8>>, RequestError> {
        const STEP: usize = 1 << 20;
        let corrupt =
            |cause| RequestError::new(Reason::Malformed, "request", format!("does not decompress: {cause}"));
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed).map_err(corrupt)?),
        };
        let most = most.min(u32::MAX as usize);
        let (mut reader, mut framed) = (reader.take(most as u64 + 1), vec![0; HEADER_BYTES]);
        loop {
            // The decoder's window and the growing buffer each hold about as much as has been read.
            meter.reserve(2 * STEP)?;
            if reader.by_ref().take(STEP as u64).read_to_end(&mut framed).map_err(corrupt)? < STEP {
                break;
            }
        }
        let length = framed.len() - HEADER_BYTES;
        framed[1..HEADER_BYTES].copy_from_slice(&(length as u32).to_be_bytes());
        Ok((length <= most).then_some(framed))
    }
}
