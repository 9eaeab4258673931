//! Both ends of an AMQP connection, in memory.

use std::io;

use futures_util::stream;
use tokio::runtime::Builder;
use tokio_util::io::StreamReader;

use crate::amqp::{Connection, Event, Fault, Transport, sasl};

const NULL: &[u8] = b"\x40";
const TRUE: &[u8] = b"\x41";
const FALSE: &[u8] = b"\x42";
const ZERO: &[u8] = b"\x43";
const ONE: &[u8] = b"\x52\x01";
const MANY: &[u8] = b"\x52\x64";

fn list(descriptor: u8, fields: &[&[u8]]) -> Vec<u8> {
    let bytes = fields.concat();
    [&[0, 0x53, descriptor, 0xc0, bytes.len() as u8 + 1, fields.len() as u8][..], &bytes].concat()
}

fn frame(descriptor: u8, fields: &[&[u8]], payload: &[u8]) -> Vec<u8> {
    let (body, is_sasl) = ([&list(descriptor, fields), payload].concat(), descriptor >= 0x40);
    [&(body.len() as u32 + 8).to_be_bytes()[..], &[2, is_sasl.into(), 0, 0], &body].concat()
}

/// All that a client says to send one message, in two frames, and to take a reply at `back`.
pub fn client_bytes(logs_in: bool, message: &[u8]) -> Vec<u8> {
    let login = frame(0x41, &[b"\xa3\x05PLAIN", b"\xa0\x04\0a\0b"], b"");
    let [source, target] = [0x28, 0x29].map(|descriptor| list(descriptor, &[b"\xa1\x04back"]));
    let attach = |name: &[u8], handle: &[u8], is_receiver: &[u8]| {
        frame(0x12, &[name, handle, is_receiver, NULL, NULL, &source, &target], b"")
    };
    let (start, rest) = message.split_at(message.len() / 2);
    [
        if logs_in { [&b"AMQP\x03\x01\0\0"[..], &login].concat() } else { Vec::new() },
        b"AMQP\0\x01\0\0".into(),
        frame(0x10, &[b"\xa1\x01c"], b""),           // open
        frame(0x11, &[NULL, ZERO, MANY, MANY], b""), // begin
        attach(b"\xa1\x01s", ZERO, FALSE),
        attach(b"\xa1\x01r", ONE, TRUE),
        frame(0x13, &[ZERO, MANY, ZERO, MANY, ONE, ZERO, MANY], b""), // flow
        frame(0x14, &[ZERO, ZERO, b"\xa0\x01t", ZERO, FALSE, TRUE], start), // transfer
        frame(0x14, &[ZERO], rest),
        frame(0x15, &[TRUE, ZERO, NULL, FALSE, b"\0\x53\x24\x45"], b""), // disposition
        frame(0x16, &[ZERO, TRUE], b""),                                 // detach
        frame(0x17, &[NULL], b""),                                       // end
        frame(0x18, &[NULL], b""),                                       // close
    ]
    .concat()
}

/// The messages that a server gets when `input` arrives in pieces of `size`. It echoes each one.
pub fn serve(input: &[u8], size: usize, limit: usize) -> Vec<Vec<u8>> {
    let piece = |piece: &[u8]| io::Result::Ok(io::Cursor::new(piece.to_vec()));
    let pieces: Vec<_> = input.chunks(size).map(piece).collect();
    let stream = tokio::io::join(StreamReader::new(stream::iter(pieces)), tokio::io::sink());
    let mut delivered = Vec::new();
    if let Ok(runtime) = Builder::new_current_thread().enable_time().build() {
        let _ = runtime.block_on(echo(Transport::new(stream), limit, &mut delivered));
    }
    delivered
}

async fn echo(
    mut transport: Transport,
    limit: usize,
    delivered: &mut Vec<Vec<u8>>,
) -> Result<(), Fault> {
    if sasl::offer(&mut transport, false).await?.is_some() {
        sasl::conclude(&mut transport, None).await?;
    }
    let mut connection = Connection::open(transport, None, limit).await?;
    loop {
        if let Event::Delivery(delivery) = connection.next(true).await? {
            connection.settle(delivery.receipt, None);
            connection.send("back", delivery.bytes.clone())?;
            delivered.push(delivery.bytes);
        }
    }
}
