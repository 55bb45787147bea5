//! Files as people bring them: other encodings of IR, and things that are not IR at all.

use std::borrow::Cow;

/// Plain bitcode, and bitcode in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// Text as UTF-8 without a byte-order mark; anything else as it is.
pub fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (text, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xef, 0xbb, 0xbf, text @ ..] => return text.into(),
        [0xff, 0xfe, text @ ..] => (text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => (text, u16::from_be_bytes),
        // IR starts in ASCII, so UTF-16 shows even without a mark.
        [1..=127, 0, 1..=127, 0, ..] => (bytes, u16::from_le_bytes),
        [0, 1..=127, 0, 1..=127, ..] => (bytes, u16::from_be_bytes),
        _ => return bytes.into(),
    };
    let units: Vec<u16> = text.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    String::from_utf16_lossy(&units).into_bytes().into()
}

/// Why a file did not parse: what it is instead, if that can be told, or else LLVM's complaint.
pub fn explain(bytes: &[u8], name: &str, complaint: &str) -> String {
    let text = String::from_utf8_lossy(bytes);
    let has_line = |starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|&start| line.trim_start().starts_with(start)))
    };
    if BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
        format!(
            "{name}: the bitcode is truncated or damaged, or from an LLVM newer than 22 ({complaint})"
        )
    } else if has_line(&["define ", "declare ", "target "]) {
        complaint.into()
    } else if has_line(&[".version ", ".target "]) {
        format!("{name} is already PTX; Heddle starts from LLVM IR")
    } else if has_line(&["#include"]) || text.contains("__global__") {
        format!(
            "{name} is CUDA source; make IR of it with\n  clang++-22 -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 -O3 -S -emit-llvm {name}"
        )
    } else {
        complaint.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_in_both_orders_with_and_without_a_mark() {
        for text in ["; größe\r\n", "\u{feff}; größe\r\n"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
                assert_eq!(&*decode(&bytes), "; größe\r\n".as_bytes());
            }
        }
    }
}
