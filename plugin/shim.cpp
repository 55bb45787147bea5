// The shim is compiled as one unit, since nearly all of the time goes to reading LLVM's headers.

#include "codegen.cpp"
#include "constants.cpp"
#include "ir.cpp"
#include "machine.cpp"
#include "mechanisms.cpp"
#include "passes.cpp"
#include "signatures.cpp"
#include "substitution.cpp"
#include "versions.cpp"
