// Both sides of the bridge, and conversions between their strings.

#pragma once

#include "heddle-ptx/src/llvm/bridge.rs.h"

#include "llvm/ADT/StringRef.h"

namespace heddle {

inline llvm::StringRef fromRust(rust::Str Text) { return {Text.data(), Text.size()}; }

/// LLVM's names and assembly are bytes; whatever is not UTF-8 becomes U+FFFD.
inline rust::String toRust(llvm::StringRef Text) {
  return Text.empty() ? rust::String() : rust::String::lossy(Text.data(), Text.size());
}

} // namespace heddle
