//! The file of IR that a command is given.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::{Failure, files};
use crate::gpu::BlockShape;
use crate::ir::{Function, Names};
use crate::llvm::{self, Context, Module};
use crate::options::limits::{LOOP_DEPTH, PARSER_BYTES, PARSER_BYTES_PER_BYTE};

#[derive(clap::Args)]
pub struct InputFile {
    /// LLVM IR as text or bitcode, or - for standard input
    pub input: PathBuf,
    /// Take loops nested to any depth, however long that needs
    #[arg(long)]
    any_depth: bool,
    #[arg(skip)]
    was_parsed: OnceLock<()>,
}

impl InputFile {
    pub fn name(&self) -> String {
        files::display_name(&self.input)
    }

    /// Parses the file's contents.
    pub fn parse<'c>(&self, bytes: &[u8], context: &'c Context) -> Result<Module<'c>, String> {
        let parse = || context.parse(bytes, &self.name());
        // One wrong bit in bitcode can ask for more memory than the machine has. The first parse
        // finds that out, and no other thread is at work then.
        let module = match self.was_parsed.set(()) {
            Ok(()) => llvm::with_memory_cap(
                PARSER_BYTES + PARSER_BYTES_PER_BYTE * bytes.len() as u64,
                parse,
            ),
            Err(()) => parse(),
        }?;
        match module.nest_deeper_than(if self.any_depth { u32::MAX } else { LOOP_DEPTH }) {
            Some((function, depth)) => Err(format!(
                "{}: the loops of '{function}' nest {depth} deep, and the limit is {LOOP_DEPTH}; --any-depth lifts it",
                self.name()
            )),
            None => Ok(module),
        }
    }
}

/// What `analyze` and `check` both take.
#[derive(clap::Args)]
pub struct AnalysisInput {
    #[command(flatten)]
    pub file: InputFile,
    /// The block's shape, for functions without reqntid
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub block_dim: Option<BlockShape>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl AnalysisInput {
    pub fn read(&self) -> Result<(Vec<Function>, Vec<Names>), Failure> {
        let context = Context::new();
        let module =
            self.file.parse(&files::read(&self.file.input)?, &context).map_err(Failure::Input)?;
        let triple = module.triple();
        if !triple.is_empty() && !triple.starts_with("nvptx") {
            eprintln!(
                "heddle: warning: this IR is for {triple}; it is analysed as if it ran on a GPU"
            );
        }
        Ok(module.functions())
    }
}
