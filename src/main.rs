//! The `heddle` command.

/// It replaces `malloc` for LLVM too, which allocates much and in small pieces. The plugin leaves
/// its host's allocator alone.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    heddle::main()
}
