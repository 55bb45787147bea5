//! The lines of source that debug info points to, where the files are at hand.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::gpu::Location;

/// A larger file is no source file.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Sources(RefCell<BTreeMap<PathBuf, Vec<String>>>);

impl Sources {
    /// Without control characters.
    pub fn line(&self, location: &Location) -> Option<String> {
        let mut files = self.0.borrow_mut();
        let lines = files.entry(location.path()).or_insert_with_key(|path| read(path));
        Some(lines.get((location.line as usize).checked_sub(1)?)?.replace(char::is_control, " "))
    }
}

fn read(path: &Path) -> Vec<String> {
    let is_source = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES);
    let bytes = is_source.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(String::from).collect()
}
