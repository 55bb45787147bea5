//! A place in a kernel's source, as IR and machine code both record it.

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location {
    pub file: String,
    /// Where the compiler ran; `file` may be relative to it.
    #[serde(skip)]
    pub directory: String,
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub fn path(&self) -> std::path::PathBuf {
        std::path::Path::new(&self.directory).join(&self.file)
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}
