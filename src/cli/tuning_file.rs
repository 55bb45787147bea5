//! Adds choices to a tuning file, which other commands may be adding to at the same time.

use std::fs::{self, File};
use std::path::Path;

use super::{Failure, files};
use crate::options::tuning::Tuning;

/// What the file holds, if there is one.
pub fn read_for(path: Option<&Path>, gpu: &str) -> Result<Tuning, Failure> {
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Tuning::new(gpu)) };
    let earlier = Tuning::read(path).map_err(Failure::Input)?;
    if earlier.gpu != gpu {
        let (name, other) = (path.display(), earlier.gpu);
        return Err(Failure::Input(format!(
            "{name} holds choices for {other}; use another file for {gpu}"
        )));
    }
    Ok(earlier)
}

/// The contents that the file is to have. Nobody else adds to it while this lives.
pub struct Update {
    pub contents: Vec<u8>,
    _lock: Option<File>,
}

impl Update {
    /// The file is replaced and not rewritten, so it is its folder that is locked.
    pub fn start(path: &Path, new: &Tuning) -> Result<Update, Failure> {
        let lock = || {
            let folder = File::open(files::folder_of(path)?)?;
            folder.lock().map(|()| folder)
        };
        let is_stream = files::is_standard_stream(path) || path.exists() && !path.is_file();
        let lock =
            (!is_stream).then(lock).transpose().map_err(|error| files::unwritable(path, error))?;
        let mut tuning = read_for(Some(path), &new.gpu)?;
        tuning.extend(new);
        Ok(Update { contents: super::to_json(&tuning).into_bytes(), _lock: lock })
    }
}

/// How a tuning file names an input, so that the two can move together. None for a stream.
pub fn path_from(tuning_file: &Path, input: &Path) -> Option<String> {
    let input = fs::canonicalize(input).ok().filter(|input| input.is_file())?;
    Some(pathdiff::diff_paths(input, files::folder_of(tuning_file).ok()?)?.display().to_string())
}
