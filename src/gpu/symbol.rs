//! How PTX spells the names of functions and variables.

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte)
}

/// The name that the back end gives an internal symbol, on its way to the machine stage.
pub fn ptx_name(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len());
    for byte in name.bytes() {
        if is_plain(byte) { spelled.push(byte.into()) } else { spelled += "_$_" }
    }
    spelled
}

/// Whether ptxas will take what the back end prints for a symbol.
pub fn is_spellable(name: &str, is_internal: bool) -> bool {
    /// The words of PTX that look like identifiers.
    const RESERVED: [&str; 5] = ["_", "$", "WARP_SZ", "function_name", "inlined_at"];
    // This first byte only tells LLVM to add no prefix.
    let name =
        if is_internal { &ptx_name(name) } else { name.strip_prefix('\u{1}').unwrap_or(name) };
    name.bytes().all(is_plain)
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && !RESERVED.contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_internal_symbols_are_respelled() {
        for name in ["a.b", "a-b", "größe", "%r"] {
            assert!(is_spellable(name, true) && !is_spellable(name, false), "{name}");
        }
        for name in ["1st", "_", "WARP_SZ"] {
            assert!(!is_spellable(name, true), "{name}");
        }
        assert!(["_Z1kv", "$k", "\u{1}k", ""].iter().all(|name| is_spellable(name, false)));
    }
}
