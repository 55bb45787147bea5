//! `heddle compile`.

use std::path::{Path, PathBuf};
use std::sync::Once;

use super::{Failure, files, tune};
use crate::llvm::{self, Context, Module, Target};
use crate::options::Options;
use crate::session::Session;
use crate::tune::Tuning;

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
    /// Build each kernel in several ways, and keep the one that ptxas makes most of
    #[arg(long)]
    tune: bool,
    /// Add the choices of --tune to this file, which the option `tuning` replays
    #[arg(long, value_name = "FILE", requires = "tune")]
    save_tuning: Option<PathBuf>,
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

    fn output(&self) -> PathBuf {
        match &self.output {
            Some(path) => path.clone(),
            None if files::is_standard_stream(&self.input) => "-".into(),
            None => self.input.with_extension("ptx"),
        }
    }

    /// clang records its GPU and PTX version on each function. The version serves only that GPU.
    fn target(&self, module: &Module) -> (String, Option<u32>) {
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
        (gpu.into(), ptx_version)
    }
}

/// The input files, read once. Each build parses them anew, since it uses its module up.
struct Sources<'a> {
    arguments: &'a Arguments,
    input: Vec<u8>,
    libdevice: Option<(&'a Path, Vec<u8>)>,
    noted: Once,
}

impl<'a> Sources<'a> {
    fn read(arguments: &'a Arguments) -> Result<Sources<'a>, Failure> {
        let libdevice = arguments.libdevice.as_deref().map(|path| Ok((path, files::read(path)?)));
        Ok(Sources {
            arguments,
            input: files::read(&arguments.input)?,
            libdevice: libdevice.transpose()?,
            noted: Once::new(),
        })
    }

    fn parse<'c>(&self, context: &'c Context) -> Result<Module<'c>, String> {
        let name = files::display_name(&self.arguments.input);
        let module = context.parse(&self.input, &name)?;
        require_nvptx64(&module, &name)?;
        module.require_printable().map_err(|problem| format!("{name}: {problem}"))?;
        self.noted.call_once(|| {
            module.notes().iter().for_each(|note| eprintln!("heddle: note: {name}: {note}"))
        });
        Ok(module)
    }

    fn build(&self, session: &Session) -> Result<Vec<u8>, String> {
        let context = Context::new();
        let mut module = self.parse(&context)?;
        let (gpu, ptx_version) = self.arguments.target(&module);
        if let Some((path, bytes)) = &self.libdevice
            && !module.link(context.parse(bytes, &files::display_name(path))?)
        {
            return Err(format!("cannot link {}", path.display()));
        }
        module.compile(&mut Target::new(&gpu, ptx_version), self.arguments.optimize, session)
    }

    /// Returns the choices, after those that the file to save them in holds already.
    fn tune(&self, options: &Options) -> Result<Tuning, Failure> {
        let (gpu, _) = self.arguments.target(&self.parse(&Context::new()).map_err(Failure::Input)?);
        let earlier =
            self.arguments.save_tuning.as_deref().map(|path| tune::earlier_choices(path, &gpu));
        let earlier = earlier.transpose()?.flatten();
        let build = |options, tuning| {
            let ptx = self.build(&Session::new(options, Some(tuning)))?;
            Ok(String::from_utf8_lossy(&ptx).into_owned())
        };
        let mut tuning = tune::run(options, &gpu, &build)?;
        for (kernel, settings) in earlier.into_iter().flat_map(|earlier| earlier.kernels) {
            tuning.kernels.entry(kernel).or_insert(settings);
        }
        Ok(tuning)
    }
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (options, output) = (arguments.options()?, arguments.output());
    let inputs = [Some(&arguments.input), arguments.libdevice.as_ref(), options.tuning.as_ref()];
    let outputs = [Some(&output), arguments.stats.as_ref(), arguments.save_tuning.as_ref()];
    let [inputs, outputs] = [inputs, outputs]
        .map(|all| all.into_iter().flatten().map(PathBuf::as_path).collect::<Vec<_>>());
    files::require_distinct(&inputs, &outputs)?;
    llvm::set_llvm_flags(&arguments.llvm).map_err(Failure::Usage)?;
    let sources = Sources::read(arguments)?;
    let tuning = match &options.tuning {
        Some(_) if arguments.tune => {
            return Err(Failure::Usage(
                "--tune makes new choices, and tuning= replays old ones; give one".into(),
            ));
        }
        Some(path) => Some(Tuning::read(path).map_err(Failure::Input)?),
        None => arguments.tune.then(|| sources.tune(&options)).transpose()?,
    };
    let choices = tuning.as_ref().map(super::to_json);
    let mut session = Session::new(options, tuning);
    if arguments.stats.is_some() {
        session.collect_stats();
    }
    let ptx = sources.build(&session).map_err(Failure::Input)?;

    let stats = session.stats().map(|stats| super::to_json(&*stats));
    let mut outputs = vec![(output.as_path(), &ptx[..])];
    for (path, json) in [(&arguments.stats, &stats), (&arguments.save_tuning, &choices)] {
        outputs.extend(path.as_deref().zip(json.as_deref().map(str::as_bytes)));
    }
    files::write_outputs(&outputs)
}

fn require_nvptx64(module: &Module, name: &str) -> Result<(), String> {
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
    Err(format!("{name} {problem}"))
}
