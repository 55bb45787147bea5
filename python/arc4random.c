// LLVM and libstdc++ would need glibc 2.36 for this function alone, and Ubuntu 22.04 has 2.35.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t bits;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
    abort();
  return bits;
}
