//! The CUDA sources of a `compile_commands.json`, each with those of its flags that shape the device code.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::cli::input::InputFile;
use crate::cli::{Failure, files};

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The flags that take a value, as clang or nvcc spells each, and then as clang does.
const WITH_VALUE: [(&str, &str); 16] = [
    ("--include-path", "-I"),
    ("--system-include", "-isystem"),
    ("--pre-include", "-include"),
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--cuda-path", "--cuda-path="),
    ("--std", "-std="),
    ("-std", "-std="),
    ("-isystem", "-isystem"),
    ("-iquote", "-iquote"),
    ("-include", "-include"),
    ("--cuda-gpu-arch", "--cuda-gpu-arch="),
    ("--offload-arch", "--cuda-gpu-arch="),
    ("-I", "-I"),
    ("-D", "-D"),
    ("-U", "-U"),
];

pub fn read(database: &InputFile) -> Result<Vec<InputFile>, Failure> {
    let blame = |problem: String| Failure::Input(format!("{}: {problem}", database.name()));
    let entries: Vec<Entry> = serde_json::from_str(&files::read_text(&database.input)?)
        .map_err(|error| blame(format!("this is no compile_commands.json: {error}")))?;
    let mut inputs = vec![];
    for Entry { directory, file, command, arguments } in entries {
        let directory = database.input.with_file_name(directory);
        let words = arguments.or_else(|| shlex::split(command.as_deref()?));
        let words = words
            .ok_or_else(|| blame(format!("the command for {} cannot be read", file.display())))?;
        let is_cuda = file.extension().is_some_and(|end| end == "cu")
            || words.windows(2).any(|pair| pair[0] == "-x" && pair[1].starts_with("cu"));
        if is_cuda {
            let flags = device_flags(expand(words, &directory)?);
            inputs.push(database.for_source(directory.join(file), directory, flags));
        }
    }
    if inputs.is_empty() { Err(blame("it compiles no CUDA source".into())) } else { Ok(inputs) }
}

/// CMake puts nvcc's include folders in a file of their own.
fn expand(words: Vec<String>, directory: &Path) -> Result<Vec<String>, Failure> {
    let (mut all, mut words) = (vec![], words.into_iter());
    while let Some(word) = words.next() {
        let file = match word.as_str() {
            "--options-file" | "-optf" => words.next(),
            _ => word.strip_prefix('@').or(word.strip_prefix("--options-file=")).map(String::from),
        };
        match file {
            Some(file) => all.extend(
                shlex::split(&files::read_text(&directory.join(file))?).unwrap_or_default(),
            ),
            None => all.push(word),
        }
    }
    Ok(all)
}

fn device_flags(words: Vec<String>) -> Vec<String> {
    let (mut flags, mut gpu, mut words) = (vec![], None, words.into_iter().skip(1));
    while let Some(word) = words.next() {
        let spelled =
            WITH_VALUE.iter().find_map(|&(theirs, ours)| Some((ours, word.strip_prefix(theirs)?)));
        let named_gpu = ["sm_", "compute_"].iter().find_map(|prefix| word.split_once(prefix));
        match (spelled, named_gpu) {
            (Some(("--cuda-gpu-arch=", _)) | None, Some((before, rest)))
                if before.contains("arch") || before.is_empty() && !rest.contains('.') =>
            {
                let number: String = rest.chars().take_while(char::is_ascii_alphanumeric).collect();
                gpu = Some(format!("--cuda-gpu-arch=sm_{number}"));
            }
            (Some(("--cuda-gpu-arch=", _)), _) => {}
            (Some((ours, "")), _) => {
                flags.extend(words.next().map(|value| format!("{ours}{value}")))
            }
            (Some((ours, value)), _) => {
                flags.push(format!("{ours}{}", value.strip_prefix('=').unwrap_or(value)))
            }
            _ if matches!(word.trim_start_matches('-'), "use_fast_math" | "ffast-math") => {
                flags.push("-ffast-math".into())
            }
            _ => {}
        }
    }
    flags.extend(gpu);
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvcc_s_flags_become_clang_s() {
        let flags = |command| device_flags(shlex::split(command).unwrap()).join(" ");
        let nvcc = "nvcc -forward-unknown-to-host-compiler -DA=1 -I inc -isystem=/sys -std=c++20 --use_fast_math \
            '--generate-code=arch=compute_80,code=[sm_80]' -Xcompiler -fPIC -x cu -c sm_1.cu -o k.o";
        assert_eq!(
            flags(nvcc),
            "-DA=1 -Iinc -isystem/sys -std=c++20 -ffast-math --cuda-gpu-arch=sm_80"
        );
        assert_eq!(flags("clang++ --offload-arch=sm_90a -O0 -c k.cu"), "--cuda-gpu-arch=sm_90a");
        assert_eq!(flags("nvcc -arch sm_86 -c k.cu"), "--cuda-gpu-arch=sm_86");
    }
}
