//! `heddle compile`.

use std::path::PathBuf;

use super::{Failure, files};
use crate::llvm::{self, Context, Module, Target};
use crate::options::Options;
use crate::session::Session;

const DEFAULT_GPU: &str = "sm_90";

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    input: PathBuf,
    /// Where to write the PTX, or - for standard output [default: the input's name with .ptx]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The GPU, such as sm_80 or sm_90a [default: the one that the IR names, or else sm_90]
    #[arg(long, value_parser = parse_gpu)]
    arch: Option<String>,
    /// The PTX version, such as 8.8 [default: the one that the IR names, or else the GPU's lowest]
    #[arg(long, value_name = "VERSION", value_parser = parse_ptx_version)]
    ptx_version: Option<u32>,
    /// Run LLVM's O3 pipeline on the IR first
    #[arg(long)]
    optimize: bool,
    /// Link the functions that the IR needs from this libdevice bitcode
    #[arg(long, value_name = "FILE")]
    libdevice: Option<PathBuf>,
    /// Set one of Heddle's options; --help lists them
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Pass a flag to LLVM, such as -fp-contract=fast or -pass-remarks=heddle
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    llvm: Vec<String>,
    /// Write what the machine stage did to each function and region, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

pub fn options_help() -> String {
    let describe = |spec: crate::options::Spec| {
        format!(
            "\n  {}={} [default: {}]\n          {}",
            spec.name, spec.values, spec.default, spec.help
        )
    };
    "Options for --set:".to_owned()
        + &Options::specs().into_iter().map(describe).collect::<String>()
}

fn parse_gpu(name: &str) -> Result<String, String> {
    let known = llvm::known_gpus();
    known
        .iter()
        .find(|gpu| *gpu == name)
        .cloned()
        .ok_or_else(|| format!("the GPUs are {}", known.join(", ")))
}

fn parse_ptx_version(text: &str) -> Result<u32, String> {
    let known = llvm::known_ptx_versions();
    let spell = |version: &u32| format!("{}.{}", version / 10, version % 10);
    let found = known.iter().copied().find(|version| spell(version) == text);
    found.ok_or_else(|| {
        format!("the versions are {}", known.iter().map(spell).collect::<Vec<_>>().join(", "))
    })
}

impl Arguments {
    fn options(&self) -> Result<Options, Failure> {
        let mut options = Options::default();
        for setting in &self.set {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            options.set(name, value).map_err(|error| Failure::Usage(error.to_string()))?;
        }
        Ok(options)
    }

    fn output(&self) -> Result<PathBuf, Failure> {
        match &self.output {
            Some(path) => Ok(path.clone()),
            None if files::is_standard_stream(&self.input) => Ok("-".into()),
            None if self.input.extension().is_some_and(|extension| extension == "ptx") => Err(
                Failure::Usage("the output would replace the input; name another with -o".into()),
            ),
            None => Ok(self.input.with_extension("ptx")),
        }
    }

    /// clang records its GPU and PTX version on each function. The version serves only that GPU.
    fn target(&self, module: &Module) -> Target {
        let recorded = module.function_attribute("target-cpu").and_then(|gpu| parse_gpu(&gpu).ok());
        let gpu = self.arch.as_deref().or(recorded.as_deref()).unwrap_or(DEFAULT_GPU);
        let ptx_version = self.ptx_version.or_else(|| {
            let features = module
                .function_attribute("target-features")
                .filter(|_| recorded.as_deref() == Some(gpu))?;
            let versions =
                features.split(',').filter_map(|name| name.strip_prefix("+ptx")?.parse().ok());
            versions.filter(|version| llvm::known_ptx_versions().contains(version)).max()
        });
        Target::new(gpu, ptx_version)
    }
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (options, output) = (arguments.options()?, arguments.output()?);
    llvm::set_llvm_flags(&arguments.llvm).map_err(Failure::Usage)?;
    let session = if arguments.stats.is_some() {
        Session::with_stats(options)
    } else {
        Session::new(options)
    };

    let context = Context::new();
    let mut module = files::read_module(&context, &arguments.input)?;
    require_nvptx64(&module, &files::display_name(&arguments.input))?;
    let mut target = arguments.target(&module);
    if let Some(path) = &arguments.libdevice
        && !module.link(files::read_module(&context, path)?)
    {
        return Err(Failure::Input(format!("cannot link {}", path.display())));
    }
    let ptx = module.compile(&mut target, arguments.optimize, &session).map_err(Failure::Input)?;

    let stats = session.stats().map(|stats| super::to_json(&*stats));
    let mut outputs = vec![(output.as_path(), &ptx[..])];
    outputs.extend(arguments.stats.as_deref().zip(stats.as_deref().map(str::as_bytes)));
    files::write_outputs(&outputs)
}

fn require_nvptx64(module: &Module, name: &str) -> Result<(), Failure> {
    let triple = module.triple();
    let problem = match triple.split('-').next() {
        None | Some("" | "nvptx64") => return Ok(()),
        Some("nvptx") => {
            "uses 32-bit addresses, which ptxas no longer takes; build it for nvptx64".into()
        }
        Some(other) => format!(
            "is host IR for {other}, not device IR; clang makes that with --cuda-device-only"
        ),
    };
    Err(Failure::Input(format!("{name} {problem}")))
}
