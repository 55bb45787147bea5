//! The CUDA sources of a `compile_commands.json`, each with those of its flags that shape the device code.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::cli::input::InputFile;
use crate::cli::{Failure, cuda, cuda_flags, files};

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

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
        let is_cuda = cuda::is_source(&file)
            || words.windows(2).any(|pair| pair[0] == "-x" && pair[1].starts_with("cu"));
        if is_cuda {
            let flags = cuda_flags::of_command(expand(words, &directory)?);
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
