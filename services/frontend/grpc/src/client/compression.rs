//! Inflates replies. We ask for no compression, but some servers compress whatever they are asked.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, HeaderName};

use super::error::SendError;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    /// To gRPC, as to HTTP, this means zlib's format.
    Deflate,
    Unsupported,
}

impl Compression {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let name = const { HeaderName::from_static("grpc-encoding") };
        Some(match headers.get(name)?.as_bytes() {
            b"identity" => return None,
            b"gzip" => Self::Gzip,
            b"deflate" => Self::Deflate,
            _ => Self::Unsupported,
        })
    }

    /// Stops one byte past `most`, so a small message cannot take much memory.
    pub fn inflate(self, message: &[u8], most: usize) -> Result<Bytes, SendError> {
        let decoder: &mut dyn Read = match self {
            Self::Gzip => &mut MultiGzDecoder::new(message),
            Self::Deflate => &mut ZlibDecoder::new(message),
            Self::Unsupported => {
                return Err(SendError::Malformed("is compressed with neither gzip nor deflate"));
            }
        };
        let mut inflated = Vec::new();
        let read = decoder.take((most as u64).saturating_add(1)).read_to_end(&mut inflated);
        read.map_err(|_| SendError::Malformed("is compressed, and damaged"))?;
        Ok(inflated.into())
    }
}

#[cfg(test)]
mod tests {
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn inflation_stops_past_the_limit_and_damage_is_an_error() {
        let mut packed = Vec::new();
        GzEncoder::new(&[7; 100_000][..], Default::default()).read_to_end(&mut packed).unwrap();
        assert_eq!(Compression::Gzip.inflate(&packed, 100_000).unwrap(), [7; 100_000][..]);
        assert_eq!(Compression::Gzip.inflate(&packed, 10).unwrap().len(), 11);
        assert!(Compression::Gzip.inflate(&packed[..packed.len() - 1], 100_000).is_err());
    }
}
