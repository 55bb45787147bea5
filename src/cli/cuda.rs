//! Turns CUDA source into IR, with clang.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure;

const DEFAULT_GPU: &str = "sm_90";
/// clang 22 asks for PTX 8.8 at most, and crashes on these.
const NEED_PTX_90: [&str; 2] = ["sm_88", "sm_110"];
/// Later ones write IR that LLVM 22 may not read.
const NAMES: [&str; 4] = ["clang++-22", "clang++-21", "clang++-20", "clang++"];

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "For CUDA source")]
pub struct CudaArguments {
    /// Search this folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Pass any flag to clang. The common ones of clang and nvcc, such as -std=c++20, need no --clang
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    clang: Vec<String>,
    /// From a compile command: where it runs, and its flags.
    #[arg(skip)]
    pub command: Option<(PathBuf, Vec<String>)>,
}

impl CudaArguments {
    pub fn are_given(&self) -> bool {
        !(self.include.is_empty() && self.define.is_empty() && self.clang.is_empty())
    }

    pub fn apply_to(&self, path: &Path) -> bool {
        self.command.is_some() || is_source(path)
    }

    /// Returns bitcode with line tables, optimised as by `-O3`.
    pub fn compile(&self, source: &Path, gpu: Option<&str>) -> Result<Vec<u8>, String> {
        let (clang, name) = (find_clang()?, source.display());
        let absolute =
            |path: &Path| std::path::absolute(path).map_err(|error| format!("{name}: {error}"));
        let mut command = Command::new(&clang);
        let mut flags: Vec<String> = vec![];
        let mut source = source.to_owned();
        if let Some((directory, own)) = &self.command {
            command.current_dir(directory);
            (source, flags) = (absolute(&source)?, own.clone());
        }
        for folder in &self.include {
            flags.push(format!("-I{}", absolute(Path::new(folder))?.display()));
        }
        flags.extend(self.define.iter().map(|definition| format!("-D{definition}")));
        flags.extend(self.clang.iter().cloned());
        let named = flags.iter().rev().find_map(|flag| gpu_in(flag));
        let gpu = gpu.or(named).unwrap_or(DEFAULT_GPU).to_owned();
        flags.retain(|flag| gpu_in(flag).is_none());
        let has = |prefix: &str| flags.iter().any(|flag| flag.starts_with(prefix));

        command.args([
            "-x",
            "cuda",
            "--cuda-device-only",
            "-c",
            "-emit-llvm",
            "-O3",
            "-w",
            "-o",
            "-",
        ]);
        command.args(["-gline-directives-only", "-fno-discard-value-names"]);
        // llc's PTX depends on the order of uses.
        command.args(["-Xclang", "-emit-llvm-uselists"]);
        command.arg(format!("--cuda-gpu-arch={gpu}"));
        if NEED_PTX_90.iter().any(|newest| gpu.starts_with(newest)) && !has("--cuda-feature") {
            command.arg("--cuda-feature=+ptx90");
        }
        if !has("--cuda-path") && !has("-nocudainc") {
            let toolkit = measure::find_headers().ok_or(format!(
                "{name}: cannot find CUDA's headers; set CUDA_HOME, or run \
                 `pip install nvidia-cuda-nvcc nvidia-cuda-runtime nvidia-cuda-cccl nvidia-curand`"
            ))?;
            command.arg(format!("--cuda-path={}", toolkit.display()));
            command.arg("-isystem").arg(toolkit.join("include/cccl"));
        }
        let done = command.args(&flags).arg("--").arg(source).output();
        let done = done.map_err(|error| format!("cannot run {}: {error}", clang.display()))?;
        match done.status.success() {
            true => Ok(done.stdout),
            false => Err(format!(
                "clang cannot compile {name}:\n{}",
                String::from_utf8_lossy(&done.stderr).trim_end()
            )),
        }
    }
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "cu" || end == "cuh")
}

fn gpu_in(flag: &str) -> Option<&str> {
    flag.strip_prefix("--cuda-gpu-arch=").or(flag.strip_prefix("--offload-arch="))
}

fn find_clang() -> Result<PathBuf, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = NAMES
        .iter()
        .find_map(|name| env::split_paths(&path).map(|at| at.join(name)).find(|at| at.is_file()));
    env::var_os("HEDDLE_CLANG").map(PathBuf::from).or(on_path).ok_or(
        "CUDA source needs clang, of version 22 at most; install clang-22 with apt or clangxx=22 from \
         conda-forge, or name one in HEDDLE_CLANG"
            .into(),
    )
}
