//! The sizes past which Heddle does less, or refuses. `docs/limits.md` states them for users.
//!
//! Each bounds work that would otherwise grow faster than the input. All count steps or entries,
//! so the output never depends on the clock. The corpus stays below every one.

/// The command refuses a larger file.
pub const INPUT_BYTES: u64 = 1 << 30;
/// The memory that reading a file may take: this, and so much for each byte.
pub const PARSER_BYTES: u64 = 2 << 30;
pub const PARSER_BYTES_PER_BYTE: u64 = 256;
/// The command refuses loops nested deeper. LLVM's printer is cubic in the depth: at half of this
/// it writes 1 GB.
pub const LOOP_DEPTH: u32 = 2000;

/// A function's values times its block's threads. Past it, the block shape is not used.
pub const THREAD_TABLE_ENTRIES: usize = 1 << 24;

/// Once `check` has walked through so many times a function's instructions, each loop gets one trip.
pub const EXECUTED_TIMES: usize = 8;
/// The accesses and barriers before an access that it is compared with, in search of a race.
pub const RACE_WINDOW: usize = 512;

/// The registers live into each block, summed. Past it, the machine stage leaves the function alone.
pub const LIVE_ENTRIES: usize = 1 << 20;
/// Each attempt to lower the peak surveys the whole function. These bound the attempts, and the
/// instructions and live entries that they look at together.
pub const ATTEMPTS: usize = 64;
pub const SURVEYED_INSTRUCTIONS: usize = 1_000_000;
pub const SURVEYED_LIVE_ENTRIES: usize = 1 << 22;
/// The values that one minimum cut weighs; it is quadratic in them. With more than this live at
/// the peak, nothing could bring a kernel near the 255 registers that it may have.
pub const CUT_VALUES: usize = 2048;
/// Longer runs of instructions are cut, because list scheduling is quadratic in the worst case.
pub const REGION_INSTRUCTIONS: usize = 2048;

/// The values that are traced, in one function, to find what the indices of its stack arrays depend on.
pub const TRACED_INDICES: usize = 1 << 18;
/// The instructions that unrolling may add to a function, in all and for each word that leaves the stack.
pub const UNROLLED_INSTRUCTIONS: u64 = 1 << 14;
pub const UNROLLED_FOR_EACH_WORD: u64 = 256;
/// Those that one round of it may copy, before they are folded.
pub const COPIED_INSTRUCTIONS: u64 = 1 << 15;
/// The instructions that are run, with constants for inputs, to count those loops' trips.
pub const REHEARSED_INSTRUCTIONS: usize = 1 << 18;
/// A kernel's loads times its writes. Past it, no load is found to be read-only.
pub const ALIAS_QUESTIONS: usize = 1 << 20;
/// The loops of one function that each pass on loops looks at, and the instructions of each.
pub const MEMORY_LOOPS: usize = 64;
pub const LOOP_INSTRUCTIONS: usize = 4096;
/// The instructions of all that call a function. Past it, no pass gives that function more registers.
pub const CALLERS_INSTRUCTIONS: usize = 1 << 14;
/// The divisors of one function whose divisions may share a reciprocal outside loops.
pub const DIVISORS: usize = 64;
/// The instructions that are looked at, in one function, in search of loads to issue early.
pub const LOOKAHEAD_STEPS: usize = 1 << 20;
/// A larger kernel is not specialised.
pub const SPECIALISED_INSTRUCTIONS: usize = 1 << 14;
/// The instructions of all the copies of a kernel on which facts are tried. After that, the other facts stay in the guard.
pub const TRIED_INSTRUCTIONS: usize = 1 << 18;
