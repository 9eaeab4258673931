//! Measures an encoded value before it is decoded, since the decoder has no limits of its own.

use parlor_net::json::MAX_DEPTH;

use crate::encoding::MOST_VALUES;

const DESCRIBED: u8 = 0;
const MAPS: [u8; 2] = [0xc1, 0xd1];
/// In an array, a null takes no bytes. Without this limit, ten bytes could cost a million steps.
const MOST_EMPTY: usize = 16;

/// Takes the first value off `input`.
pub fn split<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], String> {
    let whole = *input;
    Walk { values: 0 }.value(input, 0)?;
    Ok(&whole[..whole.len() - input.len()])
}

struct Walk {
    values: usize,
}

impl Walk {
    fn value(&mut self, input: &mut &[u8], mut depth: usize) -> Result<(), String> {
        let code = self.constructor(input, &mut depth)?;
        self.data(code, input, depth)
    }

    fn constructor(&mut self, input: &mut &[u8], depth: &mut usize) -> Result<u8, String> {
        loop {
            match take(input, 1)?[0] {
                DESCRIBED => {
                    *depth = deeper(*depth)?;
                    self.value(input, *depth)?;
                }
                code => return Ok(code),
            }
        }
    }

    /// The upper half of a format code says how its data is laid out.
    fn data(&mut self, code: u8, input: &mut &[u8], depth: usize) -> Result<(), String> {
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(format!("it has more than the limit of {MOST_VALUES} values"));
        }
        let width = match code >> 4 {
            0..4 => return Err(format!("no value begins with the byte {code:#04x}")),
            4 => return Ok(()),
            fixed @ 5..=9 => return take(input, 1 << (fixed - 5)).map(drop),
            0xa | 0xc | 0xe => 1,
            _ => 4,
        };
        let size = number(input, width)?;
        let inner = &mut take(input, size)?;
        if code < 0xc0 {
            return Ok(());
        }
        let (count, mut depth) = (number(inner, width)?, deeper(depth)?);
        if MAPS.contains(&code) && count % 2 == 1 {
            return Err("a map has a key with no value".to_owned());
        }
        if code < 0xe0 {
            (0..count).try_for_each(|_| self.value(inner, depth))?;
        } else if count > 0 || !inner.is_empty() {
            let code = self.constructor(inner, &mut depth)?;
            if count > inner.len().max(MOST_EMPTY) {
                return Err("an array has more values than bytes".to_owned());
            }
            (0..count).try_for_each(|_| self.data(code, inner, depth))?;
        }
        if inner.is_empty() { Ok(()) } else { Err("a size does not match its count".to_owned()) }
    }
}

fn deeper(depth: usize) -> Result<usize, String> {
    match depth {
        MAX_DEPTH.. => Err(format!("it is nested deeper than the limit of {MAX_DEPTH}")),
        _ => Ok(depth + 1),
    }
}

fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], String> {
    input.split_off(..count).ok_or_else(|| "it ends too soon".to_owned())
}

fn number(input: &mut &[u8], width: usize) -> Result<usize, String> {
    Ok(take(input, width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

#[cfg(test)]
mod tests {
    use serde_amqp::Value;

    use super::*;

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| {
            let value = (0..depth).fold(Value::Bool(true), |inner, _| Value::List(vec![inner]));
            serde_amqp::to_vec(&value).unwrap()
        };
        let most = nested(MAX_DEPTH);
        assert_eq!(split(&mut &most[..]), Ok(&most[..]));
        assert!(split(&mut &nested(MAX_DEPTH + 1)[..]).unwrap_err().contains("limit of 64"));
        for descriptors in [vec![0; 100_000], b"\0\x40".repeat(100_000)] {
            assert!(split(&mut &descriptors[..]).unwrap_err().contains("limit of 64"));
        }
    }

    #[test]
    fn a_map_has_whole_pairs() {
        let in_an_array = b"\xe0\x05\x01\xc1\x02\x01\x40";
        for odd in [&b"\xc1\x02\x01\x40"[..], b"\xd1\0\0\0\x05\0\0\0\x01\x40", in_an_array] {
            assert_eq!(split(&mut &odd[..]).unwrap_err(), "a map has a key with no value");
        }
    }

    #[test]
    fn a_declared_size_or_count_is_not_believed() {
        assert!(split(&mut &b"\xb0\xff\xff\xff\xff"[..]).unwrap_err().contains("too soon"));
        let nulls = |count: u32| [&b"\xf0\0\0\0\x05"[..], &count.to_be_bytes(), b"\x40"].concat();
        assert!(split(&mut &nulls(16)[..]).is_ok());
        assert!(split(&mut &nulls(1_000_000)[..]).unwrap_err().contains("more values than bytes"));
    }
}
