//! The page that `heddle report` writes: HTML with inline SVG, no script and nothing to fetch.
//!
//! All markup goes through `maud`, which escapes whatever is spliced in, so names stay text.

mod chart;
mod figures;
mod flow;
mod tables;
mod time;
mod versions;

pub use time::{Launch, Timing};
pub use versions::Specialised;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::check::Finding;
use crate::estimate::Measurement;
use crate::explain::{Explainer, Sources};
use crate::gpu::{Level, Location};
use crate::machine::Profile;

/// A longer graph or list starts folded.
const UNFOLDED_ROWS: usize = 40;

pub struct Page<'a> {
    pub file: &'a str,
    pub gpu: &'a str,
    /// What the times are estimated for.
    pub card: &'a str,
    /// Why ptxas gave no figures, if it did not.
    pub unmeasured: Option<&'a str>,
    pub sections: Vec<Section<'a>>,
    pub launches: Vec<Launch>,
    pub specialised: &'a [Specialised],
}

/// One function.
pub struct Section<'a> {
    pub signature: String,
    /// From stock LLVM, and from Heddle.
    pub before: Version<'a>,
    pub after: Version<'a>,
    pub explainer: Explainer<'a>,
    pub findings: Vec<&'a Finding>,
}

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub profile: Option<&'a Profile>,
    pub measured: Option<&'a Measurement>,
}

impl Version<'_> {
    pub fn registers(&self) -> Option<u32> {
        self.measured.map(|kernel| kernel.registers).or(self.profile.map(Profile::peak_registers))
    }
}

impl Section<'_> {
    pub fn is_kernel(&self) -> bool {
        self.explainer.analysis.function.is_kernel
    }

    fn name(&self) -> &str {
        &self.explainer.names.demangled
    }

    /// How many of its conditional branches are divergent, and how many there are.
    fn branches(&self) -> (usize, usize) {
        let function = self.explainer.analysis.function;
        let branching =
            || function.cfg.blocks().filter(|&block| function.has_conditional_branch(block));
        let levels =
            branching().map(|block| self.explainer.analysis.level(function.terminator(block)));
        (levels.filter(|&level| level == Level::Divergent).count(), branching().count())
    }
}

pub fn render(page: &Page) -> String {
    let sources = Sources::default();
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (page.file) " - Heddle report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (page.file) }
                (introduction(page))
                (overview(&page.sections))
                @if !page.launches.is_empty() {
                    (time::render(&page.launches, page.card, &sources))
                }
                @if !page.specialised.is_empty() {
                    (versions::render(page.specialised))
                }
                @for (index, function) in page.sections.iter().enumerate() {
                    (section(index, function, &sources))
                }
            }
        }
    };
    document.into_string() + "\n"
}

fn introduction(page: &Page) -> Markup {
    html! {
        p.quiet {
            "Stock LLVM → Heddle " (env!("CARGO_PKG_VERSION")) ", for " (page.gpu) ". "
            @if page.unmeasured.is_none() { "The kernels' figures are ptxas's. " }
            "Warps are those that can be resident on one multiprocessor; more are not always faster."
        }
        @if let Some(reason) = page.unmeasured {
            p.notice { strong { "Registers, spills and warps are estimates" } ", marked ≈: " (reason) }
        }
        @if !page.sections.iter().any(Section::is_kernel) {
            p.notice { "This module has no kernel." }
        }
    }
}

fn overview(sections: &[Section]) -> Markup {
    html! {
        div.scroll { table.overview {
            thead { tr {
                th { "Function" }
                @for heading in figures::HEADINGS.into_iter().chain(["Divergent branches", "Findings"]) {
                    th.number { (heading) }
                }
            } }
            tbody { @for (index, section) in sections.iter().enumerate() {
                @let (divergent, all) = section.branches();
                tr {
                    td.name {
                        a href={ "#f" (index) } title=(section.signature) { (section.name()) }
                        @if !section.is_kernel() { span.quiet { " (device function)" } }
                    }
                    @for change in figures::changes(section) { td.number { (change) } }
                    td.number { (divergent) " of " (all) }
                    td.number { (section.findings.len()) }
                }
            } }
        } }
    }
}

fn section(index: usize, section: &Section, sources: &Sources) -> Markup {
    let analysis = section.explainer.analysis;
    let (blocks, (divergent, _)) = (analysis.flow.dfs.preorder().len(), section.branches());
    html! {
        section id={ "f" (index) } {
            h2 { (section.name()) @if !section.is_kernel() { span.quiet { " (device function)" } } }
            @if section.signature != section.name() { p.signature.quiet { (section.signature) } }
            dl.figures {
                @for (heading, change) in figures::HEADINGS.into_iter().zip(figures::changes(section)) {
                    div { dt { (heading) } dd { (change) } }
                }
            }
            @if let Some((before, after)) = section.before.profile.zip(section.after.profile) {
                h3 { "Register pressure along the code" }
                (chart::render(before, after))
                details {
                    summary { "Live at the peak: " (before.live.len()) " → " (after.live.len()) " values" }
                    (tables::live_values("Stock LLVM", before, sources))
                    (tables::live_values("Heddle", after, sources))
                }
            } @else {
                p.quiet { "No pressure is shown: this function is optnone, too large, or not in the PTX." }
            }
            details open[blocks <= UNFOLDED_ROWS] {
                summary {
                    "Control flow: " (count(blocks, "block", "blocks")) ", "
                    (count(analysis.flow.loops.ids().count(), "loop", "loops")) ", "
                    (count(divergent, "divergent branch", "divergent branches"))
                }
                (flow::render(&section.explainer))
            }
            @if section.findings.is_empty() {
                p.quiet { code { "heddle check" } " finds nothing." }
            } @else {
                details open[4 * section.findings.len() <= UNFOLDED_ROWS] {
                    summary { (count(section.findings.len(), "finding", "findings")) " of " code { "heddle check" } }
                    (tables::findings(&section.findings, sources))
                }
            }
        }
    }
}

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// A file's last name and a line.
fn short_place(location: &Location) -> String {
    format!("{}:{}", location.file.rsplit('/').next().unwrap_or_default(), location.line)
}
