//! The file of IR or of CUDA source that a command is given.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::cuda::CudaArguments;
use super::{Failure, files};
use crate::gpu::BlockShape;
use crate::ir::{Function, Names};
use crate::llvm::{self, Context, Module};
use crate::options::limits::{LOOP_DEPTH, PARSER_BYTES, PARSER_BYTES_PER_BYTE};

#[derive(Clone, clap::Args)]
pub struct InputFile {
    /// LLVM IR as text or bitcode, CUDA source, or - for standard input
    pub input: PathBuf,
    /// Take loops nested to any depth, however long that needs
    #[arg(long)]
    any_depth: bool,
    #[command(flatten)]
    cuda: CudaArguments,
    #[arg(skip)]
    was_parsed: OnceLock<()>,
}

impl InputFile {
    pub fn new(input: PathBuf, any_depth: bool, cuda: CudaArguments) -> InputFile {
        InputFile { input, any_depth, cuda, was_parsed: OnceLock::new() }
    }

    /// With the same flags, after those of a command that runs in `directory`.
    pub fn for_source(&self, source: PathBuf, directory: PathBuf, flags: Vec<String>) -> InputFile {
        let mut file = InputFile { input: source, ..self.clone() };
        file.cuda.command = Some((directory, flags));
        file
    }

    pub fn is_cuda(&self) -> bool {
        self.cuda.apply_to(&self.input)
    }

    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        self.read_for(None)
    }

    /// CUDA source becomes IR for that GPU.
    pub fn read_for(&self, gpu: Option<&str>) -> Result<Vec<u8>, Failure> {
        let bytes = files::read(&self.input)?;
        if self.is_cuda() {
            self.cuda.compile(&self.input, gpu).map_err(Failure::Input)
        } else if self.cuda.are_given() {
            let name = self.name();
            Err(Failure::Usage(format!(
                "{name} is no .cu file, so -I, -D and --clang do not apply"
            )))
        } else {
            Ok(bytes)
        }
    }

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

    pub fn parse_for_analysis<'c>(
        &self,
        bytes: &[u8],
        context: &'c Context,
    ) -> Result<Module<'c>, Failure> {
        let module = self.parse(bytes, context).map_err(Failure::Input)?;
        let triple = module.triple();
        if !triple.is_empty() && !triple.starts_with("nvptx") {
            eprintln!(
                "heddle: warning: this IR is for {triple}; it is analysed as if it ran on a GPU"
            );
        }
        Ok(module)
    }
}

/// What `analyze` takes.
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
        Ok(self.file.parse_for_analysis(&self.file.read()?, &context)?.functions())
    }
}
