//! What gRPC adds to HTTP/2: a frame round each message, and a status in the trailers.

use axum::http::{HeaderMap, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, STANDARD_PAD_INDIFFERENT};
use bytes::{Buf, Bytes, BytesMut};
use parlor_hub::board::words::clip;
use parlor_net::body::BodyError;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde_json::{Value, json};

use super::error::{Code, ERROR_INFO, Error};
use super::protobuf;
use super::schema::{RPC_STATUS, Shape};

pub const SERVICE: &str = "/lf.a2a.v1.A2AService";
pub const MEDIA_TYPE: &str = "application/grpc";
/// A flag and a length.
pub const PREFIX: usize = 5;

const STATUS: &str = "grpc-status";
const MESSAGE: &str = "grpc-message";
const DETAILS: &str = "grpc-status-details-bin";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub fn frame(shape: Shape, value: &Value) -> Bytes {
    let message = protobuf::encode(shape, value);
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
}

/// Takes the first message out of `received`, if all of it has come.
pub fn unframe(received: &mut BytesMut, limit: usize) -> Result<Option<BytesMut>, Error> {
    let Some(&[is_compressed, a, b, c, d]) = received.first_chunk() else { return Ok(None) };
    let size = u32::from_be_bytes([a, b, c, d]) as usize;
    if is_compressed != 0 {
        return Err(Code::MethodNotFound.because("Compressed messages are not supported."));
    }
    if size > limit {
        return Err(BodyError::TooLarge(limit).into());
    }
    Ok((received.len() - PREFIX >= size).then(|| {
        received.advance(PREFIX);
        received.split_to(size)
    }))
}

pub fn trailers(error: Option<&Error>) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    let code = error.map_or(0, |error| error.code.terms().grpc.0);
    trailers.insert(STATUS, u16::from(code).into());
    if let Some(error) = error {
        // Clients take about 8 KiB of trailers in all.
        let message = &error.message[..error.message.floor_char_boundary(1_000)];
        let details = [json!({"type": ERROR_INFO, "value": error.info()})];
        let status = json!({"code": code, "message": message, "details": details});
        let texts = [
            (MESSAGE, utf8_percent_encode(message, ESCAPED).to_string()),
            (DETAILS, STANDARD_NO_PAD.encode(protobuf::encode(RPC_STATUS, &status))),
        ];
        for (name, text) in texts {
            HeaderValue::try_from(text).into_iter().for_each(|it| drop(trailers.insert(name, it)));
        }
    }
    trailers
}

/// None if there is no status among them.
pub fn read_trailers(trailers: &HeaderMap) -> Option<Result<(), Error>> {
    let number: u8 = trailers.get(STATUS)?.to_str().ok()?.parse().ok()?;
    if number == 0 {
        return Some(Ok(()));
    }
    let status = trailers.get(DETAILS).and_then(|it| STANDARD_PAD_INDIFFERENT.decode(it).ok());
    let status = status.and_then(|it| protobuf::decode(RPC_STATUS, &it).ok()).unwrap_or_default();
    let code = Code::find(|terms| status["details"][0]["value"]["reason"] == terms.reason)
        .or_else(|| Code::find(|terms| terms.grpc.0 == number));
    let message = trailers.get(MESSAGE).map(|it| percent_decode(it.as_bytes()).decode_utf8_lossy());
    Some(Err(code.unwrap_or(Code::Internal).because(clip(&message.unwrap_or_default(), 2_000))))
}
