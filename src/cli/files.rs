//! Reading inputs and writing outputs. `-` is standard input or output.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::Failure;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let name = display_name(path);
    let mut bytes = vec![];
    let read = if is_standard_stream(path) {
        io::stdin().read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|error| Failure::Input(format!("cannot read {name}: {error}")))?;
    if bytes.trim_ascii().is_empty() {
        return Err(Failure::Input(format!("{name} is empty")));
    }
    Ok(bytes)
}

/// Writes every output, or as far as possible none: files are first written beside their places,
/// and moved there once all are complete.
pub fn write_outputs(outputs: &[(&Path, &[u8])]) -> Result<(), Failure> {
    let failure = |path: &Path, error: io::Error| {
        Failure::Input(format!("cannot write {}: {error}", path.display()))
    };
    let mut staged = vec![];
    for &(path, bytes) in outputs {
        staged.push(stage(path, bytes).map_err(|error| failure(path, error))?);
    }
    for (&(path, bytes), staged) in outputs.iter().zip(staged) {
        let written = match staged {
            Some((file, place)) => file.persist(place).map(drop).map_err(|error| error.error),
            None if is_standard_stream(path) || is_open_as(path, io::stdout()) => {
                write_stdout(bytes)
            }
            None if is_open_as(path, io::stderr()) => io::stderr().write_all(bytes),
            None => fs::write(path, bytes),
        };
        written.map_err(|error| failure(path, error))?;
    }
    Ok(())
}

/// A complete temporary file and the place that it is for; nothing for a stream or a device.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(ErrorKind::IsADirectory.into());
    }
    let is_stream = is_standard_stream(path)
        || is_open_as(path, io::stdout())
        || is_open_as(path, io::stderr());
    if is_stream || existing.as_ref().is_some_and(|found| !found.is_file()) {
        return Ok(None);
    }
    // A symbolic link stays. If it leads nowhere yet, there is nothing to lose by writing through it.
    let place = match fs::canonicalize(path) {
        Ok(place) => place,
        Err(_) if path.is_symlink() => return Ok(None),
        Err(_) => std::path::absolute(path)?,
    };
    let folder = place.parent().unwrap_or(&place);
    let created =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    // The library's own error would name the temporary file.
    let mut file = created.map_err(|error| io::Error::from(error.kind()))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    Ok(Some((file, place)))
}

/// Whether a path, such as `/dev/stdout`, names the file behind a stream.
fn is_open_as(path: &Path, stream: impl AsFd) -> bool {
    let open = stream.as_fd().try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    let both = open.ok().zip(fs::metadata(path).ok());
    both.is_some_and(|(open, named)| (open.dev(), open.ino()) == (named.dev(), named.ino()))
}

/// Refuses an output that would replace an input, or another output.
pub fn require_distinct(inputs: &[&Path], outputs: &[&Path]) -> Result<(), Failure> {
    let file = |path: &Path| {
        let is_file = !is_standard_stream(path) && (path.is_file() || !path.exists());
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok().filter(|_| is_file)
    };
    let mut taken: Vec<PathBuf> = inputs.iter().filter_map(|path| file(path)).collect();
    for (output, place) in outputs.iter().filter_map(|output| Some((output, file(output)?))) {
        if taken.contains(&place) {
            let name = output.display();
            return Err(Failure::Usage(format!(
                "the output {name} would replace an input or another output"
            )));
        }
        taken.push(place);
    }
    Ok(())
}

/// A reader that stops early, such as `head`, is no error.
fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
