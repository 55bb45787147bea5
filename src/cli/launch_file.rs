//! `heddle launch-file`: a launch file to start from, guessed from each kernel's signature.
//!
//! Every integer is [`SIZE`], and every array has its square, so that most kernels over vectors and
//! matrices run as they are.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use super::input::InputFile;
use super::{Failure, files};
use crate::gpu::Format;
use crate::ir::{Function, Op, Type, Value};
use crate::llvm::{self, Context, Parameter};
use crate::options::launch::resolve_kernel;

const SIZE: u32 = 1024;
const USUAL_BLOCK: u32 = 256;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    file: InputFile,
    /// Launch only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// A file that does not exist yet [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let output = arguments.output.as_deref().unwrap_or(Path::new("-"));
    if output.is_file() {
        let name = output.display();
        return Err(Failure::Input(format!("{name} exists, and may hold your edits; it is kept")));
    }
    let (context, name) = (Context::new(), arguments.file.name());
    let bytes = arguments.file.read()?;
    let module = arguments.file.parse(&bytes, &context).map_err(Failure::Input)?;
    let all = module.kernels();
    let symbols: Vec<&str> = all.iter().map(String::as_str).collect();
    let resolve = |kernel: &String| resolve_kernel(kernel, &symbols, llvm::demangled);
    let named: Result<Vec<&str>, String> = arguments.kernel.iter().map(resolve).collect();
    let named = named.map_err(|problem| Failure::Input(format!("{name}: {problem}")))?;
    if all.is_empty() {
        return Err(Failure::Input(format!("{name} has no kernel")));
    }

    let (functions, _) = module.functions();
    let (mut draft, mut launches) = (Draft::default(), vec![]);
    for &kernel in if named.is_empty() { &symbols } else { &named } {
        let function = functions.iter().find(|function| function.name == kernel);
        launches.push(draft.launch(function.expect("it is defined"), &module.parameters(kernel)));
    }
    let arrays = draft.arrays.iter().map(|(name, array)| format!("{}: {array}", json!(name)));
    let text = format!(
        "{{\"format\": 1,\n \"arrays\": {{{}}},\n \"launches\": [{}]}}\n",
        one_on_each_line(arrays, 2),
        one_on_each_line(launches.into_iter(), 2),
    );
    files::write_outputs(vec![(output, Box::new(text.as_bytes()))])?;
    eprintln!("heddle: note: grids, sizes and contents are guesses; give them the real ones");
    Ok(())
}

fn one_on_each_line(items: impl Iterator<Item = String>, indent: usize) -> String {
    items.map(|item| format!("\n{:indent$}{item}", "")).collect::<Vec<_>>().join(",")
}

#[derive(Default)]
struct Draft {
    arrays: Map<String, Json>,
}

impl Draft {
    fn launch(&mut self, kernel: &Function, parameters: &[(String, Parameter)]) -> String {
        let threads = kernel.bounds.threads.unwrap_or(USUAL_BLOCK).clamp(1, SIZE);
        let block = kernel.block_shape.map_or(vec![threads], |shape| shape.0.into());
        let mut arguments = vec![];
        for (index, (name, parameter)) in parameters.iter().enumerate() {
            let name = if name.is_empty() { format!("argument{index}") } else { name.clone() };
            let is_plain_pointer = *parameter == Parameter::Pointer;
            let element =
                is_plain_pointer.then(|| element_behind(kernel, Value::new(index))).flatten();
            arguments.push(self.value(parameter, &name, element).to_string());
        }
        format!(
            "{{\"kernel\": {}, \"grid\": [{}], \"block\": {}, \"shared_bytes\": 0, \"arguments\": [{}]}}",
            json!(kernel.name),
            SIZE / threads,
            json!(block),
            one_on_each_line(arguments.into_iter(), 4),
        )
    }

    fn value(&mut self, parameter: &Parameter, name: &str, element: Option<&str>) -> Json {
        match parameter {
            Parameter::Pointer => json!({"array": self.array(name, element.unwrap_or("f32"))}),
            Parameter::Padding => json!({"u8": 0}),
            Parameter::Number(ty) => match (type_name(*ty).unwrap_or("u8"), ty) {
                (kind, Type::Float(_)) => json!({kind: 1.0}),
                (kind, Type::Integer(16..)) => json!({kind: SIZE}),
                (kind, _) => json!({kind: 1}),
            },
            Parameter::Struct(members) => {
                let members: Vec<Json> =
                    members.iter().map(|member| self.value(member, name, None)).collect();
                json!({"struct": members})
            }
        }
    }

    /// Returns its name, which is the wanted one if that is free.
    fn array(&mut self, wanted: &str, element: &str) -> String {
        let stem = wanted.replace(|c: char| !c.is_alphanumeric() && c != '_', "_");
        let names =
            [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
        let name = names.into_iter().find(|name| !self.arrays.contains_key(name));
        let name = name.expect("there is no last number");
        let mut array = json!({"type": element, "length": SIZE * SIZE, "fill": "random"});
        // They may be indices.
        if matches!(element, "i16" | "i32" | "i64") {
            array["range"] = json!([0, SIZE]);
        }
        self.arrays.insert(name.clone(), array);
        name
    }
}

fn type_name(ty: Type) -> Option<&'static str> {
    Some(match ty.scalar() {
        Type::Integer(..=8) => "u8",
        Type::Integer(..=16) => "i16",
        Type::Integer(..=32) => "i32",
        Type::Integer(..=64) => "i64",
        Type::Float(Format::Half) => "f16",
        Type::Float(Format::Brain) => "bf16",
        Type::Float(Format::Single) => "f32",
        Type::Float(Format::Double) => "f64",
        _ => return None,
    })
}

/// The type of the first access that is found through a pointer.
fn element_behind(kernel: &Function, pointer: Value) -> Option<&'static str> {
    let (users, mut reached, mut next) = (kernel.users(), vec![pointer], 0);
    while let Some(&at) = reached.get(next) {
        for &user in &users[at] {
            let data = &kernel[user];
            match data.op {
                Op::Load(_) | Op::Atomic(Some(_)) => return type_name(data.ty),
                Op::Store(_) => return type_name(kernel[data.operands[0]].ty),
                Op::Derive(_) | Op::Phi(_) | Op::Select if !reached.contains(&user) => {
                    reached.push(user)
                }
                _ => {}
            }
        }
        next += 1;
    }
    None
}
