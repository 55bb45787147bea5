//! Findings in SARIF 2.1.0, which code review sites show beside the lines.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::explain::check::Finding;
use crate::gpu::Location;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn write(findings: &[Finding]) -> String {
    let mut kinds = Vec::from_iter(findings.iter().map(|finding| finding.kind));
    kinds.sort();
    kinds.dedup();
    let rules = Vec::from_iter(kinds.iter().map(|kind| json!({"id": kind.name()})));
    let driver = json!({"name": "heddle", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let run =
        json!({"tool": {"driver": driver}, "results": Vec::from_iter(findings.iter().map(result))});
    crate::cli::to_json(&json!({"version": "2.1.0", "runs": [run]}))
}

fn result(finding: &Finding) -> Json {
    let Finding { message, demangled, remedy, .. } = finding;
    let whole_input = || json!({"artifactLocation": {"uri": uri(Path::new(&finding.input))}});
    let related = finding.related.iter().zip(0..).filter_map(|(step, id)| {
        Some(json!({"id": id, "physicalLocation": place(step.location.as_ref()?), "message": {"text": step.text}}))
    });
    json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity,
        "message": {"text": format!("In '{demangled}', {message}. To mend it, {remedy}.")},
        "locations": [{"physicalLocation": finding.location.as_ref().map_or_else(whole_input, place)}],
        "relatedLocations": Vec::from_iter(related),
    })
}

fn place(location: &Location) -> Json {
    json!({
        "artifactLocation": {"uri": uri(&location.path())},
        "region": {"startLine": location.line, "startColumn": location.column.max(1)},
    })
}

/// Relative where the file is under the working folder, which is taken for the repository's root.
fn uri(path: &Path) -> String {
    let root = std::env::current_dir().unwrap_or_default();
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let path = path.strip_prefix(root).unwrap_or(&path);
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED))
}
