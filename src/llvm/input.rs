//! Files as people bring them: other encodings of IR, and things that are not IR at all.

use std::borrow::Cow;

/// Plain bitcode, and bitcode in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (b"\x7fELF", "an object file or a cubin"),
    (b"\x50\xed\x55\xba", "a fatbin"),
    (b"!<arch>", "an archive"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"PK\x03\x04", "a zip archive"),
];
pub const LLVM_MAJOR: u32 = 22;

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
    let is_bitcode =
        BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(&magic[..bytes.len().clamp(2, 4)]));
    let writer =
        if is_bitcode { major_after(complaint, "Producer: 'LLVM") } else { writer_of(&text) };
    let complaint = abridge(complaint);
    if let Some(version) = writer.filter(|&version| version > LLVM_MAJOR) {
        format!(
            "{name} is from LLVM {version}, and Heddle reads IR up to LLVM {LLVM_MAJOR}\n{complaint}"
        )
    } else if is_bitcode {
        format!("{name}: the bitcode is truncated or damaged ({complaint})")
    } else if let Some((_, kind)) = OTHER_FORMATS.iter().find(|(magic, _)| bytes.starts_with(magic))
    {
        format!("{name} is {kind}, not LLVM IR")
    } else if text.contains("\u{1b}[") && !bytes.contains(&0) {
        format!("{name} holds a terminal's colour codes; save it without them")
    } else if has_line(&["define ", "declare ", "target ", "source_filename"]) {
        match is_cut_short(&text) {
            true => format!(
                "{name} ends in the middle of a definition; it may be truncated\n{complaint}"
            ),
            false => format!(
                "{complaint}\nnote: IR from an LLVM newer than {LLVM_MAJOR} can fail like this too"
            ),
        }
    } else if has_line(&[".version ", ".target "]) {
        format!("{name} is already PTX; Heddle starts from LLVM IR")
    } else if has_line(&["#include"]) || text.contains("__global__") || text.contains("__device__")
    {
        format!("{name} is CUDA source; Heddle takes that from a file whose name ends in .cu")
    } else if has_line(&["module {", "module attributes", "tt.func ", "llvm.func ", "func.func "]) {
        format!("{name} is MLIR, not LLVM IR; of Triton's files, Heddle takes the .llir")
    } else if bytes.contains(&0) {
        format!("{name} is a binary file, but not LLVM bitcode")
    } else {
        complaint
    }
}

/// The LLVM that a module of text names in `!llvm.ident`.
fn writer_of(text: &str) -> Option<u32> {
    ["clang version ", "LLVM version "].into_iter().find_map(|prefix| major_after(text, prefix))
}

fn major_after(text: &str, prefix: &str) -> Option<u32> {
    text.split_once(prefix)?.1.split_once('.')?.0.parse().ok()
}

/// Whether the last line that opens a body or an attribute group has no end.
fn is_cut_short(text: &str) -> bool {
    let code = text.lines().map(|line| line.split(';').next().unwrap_or_default().trim());
    let last = code.rev().find(|line| {
        line.ends_with('}')
            || line.starts_with("define ")
            || line.contains("= {")
            || line.contains("!{")
    });
    last.is_some_and(|line| !line.ends_with('}'))
}

/// The start of a message that quotes the input, without the input's control characters.
pub fn abridge(message: &str) -> String {
    const LINES: usize = 8;
    const COLUMNS: usize = 300;
    let shorten = |line: &str| {
        let shown: String =
            line.chars().take(COLUMNS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        if line.chars().nth(COLUMNS).is_some() {
            shown.trim_end().to_owned() + "..."
        } else {
            shown
        }
    };
    let more = message.lines().nth(LINES).map(|_| "...".to_owned());
    message.lines().take(LINES).map(shorten).chain(more).collect::<Vec<_>>().join("\n")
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
