//! The control-flow graph as a listing with arrows, which stays legible at thousands of blocks.
//!
//! Blocks stand in one column, with each loop's together on a shaded band. Forward edges run down
//! the right and back edges up the left. The edges to one block share a lane.

use std::ops::RangeInclusive;

use index_vec::IndexVec;
use maud::{Markup, html};

use super::short_place;
use crate::explain::Explainer;
use crate::gpu::Level;
use crate::graph::{Block, Flow, Loop};
use crate::ir::divergence::Analysis;

const ROW: usize = 30;
const BOX_HEIGHT: usize = 20;
const BOX_WIDTH: usize = 560;
const LANE: usize = 10;
/// How much wider a loop's band is than those inside it.
const BAND: usize = 5;
const NAME_CHARACTERS: usize = 26;
/// Past these, blocks are left out, lanes are shared, and bands get no wider.
const MAX_ROWS: usize = 3000;
const MAX_LANES: usize = 30;
const MAX_BANDS: u32 = 8;

/// The edges to one block from one side.
struct Bundle {
    target: Block,
    sources: Vec<Block>,
    is_back: bool,
    rows: RangeInclusive<usize>,
    lane: usize,
}

struct Layout {
    blocks: Vec<Block>,
    rows: IndexVec<Block, Option<usize>>,
    bundles: Vec<Bundle>,
    /// The left edge of the boxes, and the room for bands on either side of them.
    left: usize,
    margin: usize,
}

/// Reverse postorder, but with each loop's blocks together.
fn order(Flow { dfs, loops, .. }: &Flow) -> Vec<Block> {
    // An inner loop is listed by its header.
    let (mut members, mut pending) = (loops.map(vec![]), vec![]);
    for &block in dfs.postorder() {
        let home = loops.around(block).nth(usize::from(loops.headed_by(block).is_some()));
        home.map_or(&mut pending, |id| &mut members[id]).push(block);
    }
    let mut order = vec![];
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(loops.headed_by(block).iter().flat_map(|&id| &members[id]));
    }
    order
}

impl Layout {
    fn new(Analysis { function, flow, .. }: &Analysis) -> Layout {
        let mut blocks = order(flow);
        blocks.truncate(MAX_ROWS);
        let mut rows = function.cfg.map(None);
        blocks.iter().enumerate().for_each(|(row, &block)| rows[block] = Some(row));
        let mut bundles = vec![];
        for (row, &target) in blocks.iter().enumerate() {
            for is_back in [false, true] {
                // The edge from the row above goes straight down.
                let is_member = |from: usize| if is_back { from >= row } else { from + 1 < row };
                let mut sources = function.cfg.predecessors(target).to_vec();
                sources.retain(|&from| rows[from].is_some_and(is_member));
                let ends = sources.iter().filter_map(|&from| rows[from]);
                let span = ends.clone().fold(row, usize::min)..=ends.fold(row, usize::max);
                bundles.extend((!sources.is_empty()).then_some(Bundle {
                    target,
                    sources,
                    is_back,
                    rows: span,
                    lane: 0,
                }));
            }
        }
        assign_lanes(&mut bundles, blocks.len());
        let depth = blocks.iter().map(|&block| flow.loops.depth(block)).max().unwrap_or(0);
        let margin = BAND * depth.min(MAX_BANDS) as usize;
        let mut layout = Layout { blocks, rows, bundles, left: 0, margin };
        layout.left = layout.side_width(true);
        layout
    }

    fn side_width(&self, is_back: bool) -> usize {
        let lanes = self
            .bundles
            .iter()
            .filter(|bundle| bundle.is_back == is_back)
            .map(|bundle| bundle.lane + 1);
        self.margin + LANE * (lanes.max().unwrap_or(0) + 1)
    }

    /// The middle of a block's row.
    fn y(&self, block: Block) -> usize {
        self.rows[block].map_or(0, |row| row * ROW + ROW / 2)
    }
}

/// Short bundles get the inner lanes, so that nested branches do not cross.
fn assign_lanes(bundles: &mut [Bundle], rows: usize) {
    bundles.sort_by_key(|bundle| bundle.rows.end() - bundle.rows.start());
    // For each side and each gap below a row, a bit for each lane that is taken.
    let mut taken = [vec![0_u32; rows], vec![0_u32; rows]];
    for bundle in bundles {
        let (&start, &end) = (bundle.rows.start(), bundle.rows.end());
        let gaps =
            &mut taken[usize::from(bundle.is_back)][start..end + usize::from(bundle.is_back)];
        bundle.lane = (gaps.iter().fold(0, |all, lanes| all | lanes).trailing_ones() as usize)
            .min(MAX_LANES - 1);
        gaps.iter_mut().for_each(|lanes| *lanes |= 1 << bundle.lane);
    }
}

pub fn render(explainer: &Explainer) -> Markup {
    let Analysis { function, flow, .. } = explainer.analysis;
    let layout = Layout::new(explainer.analysis);
    let width = layout.left + BOX_WIDTH + layout.side_width(false);
    let mut spans: IndexVec<Loop, Option<(Block, Block)>> = flow.loops.map(None);
    for &block in &layout.blocks {
        flow.loops.around(block).for_each(|id| spans[id] = Some((flow.loops[id].header, block)));
    }
    let hidden = flow.dfs.preorder().len() - layout.blocks.len();
    html! {
        p.legend {
            span.key.divergent {} "divergent branch; point at it for the cause. "
            span.key.loop {} "loop. "
            span.quiet { "Back edges run on the left. This is the IR as given." }
        }
        div.scroll.tall { svg.flow width=(width) height=(layout.blocks.len() * ROW) role="img" aria-label="Control-flow graph" {
            @for id in flow.loops.preorder() {
                @if let Some((first, last)) = spans[id] { (band(&layout, first, last, flow.loops[id].depth)) }
            }
            @for pair in layout.blocks.windows(2).filter(|pair| function.cfg.successors(pair[0]).contains(&pair[1])) {
                @let (top, length) = (layout.y(pair[0]) + BOX_HEIGHT / 2, ROW - BOX_HEIGHT);
                path class=(edge_class(explainer, pair[0])) d={ "M" (layout.left + 24) " " (top) "v" (length) "l-3 -4m6 0l-3 4" } {}
            }
            @for bundle in &layout.bundles { (arrows(explainer, &layout, bundle)) }
            @for &block in &layout.blocks { (row(explainer, &layout, block)) }
        } }
        @if hidden > 0 {
            p.notice { (hidden) " more blocks are not drawn. " code { "heddle analyze --dot" } " prints the whole graph." }
        }
    }
}

fn branch_level(explainer: &Explainer, block: Block) -> Option<Level> {
    let function = explainer.analysis.function;
    function
        .has_conditional_branch(block)
        .then(|| explainer.analysis.level(function.terminator(block)))
}

fn edge_class(explainer: &Explainer, from: Block) -> &'static str {
    if branch_level(explainer, from) == Some(Level::Divergent) { "edge divergent" } else { "edge" }
}

fn band(layout: &Layout, first: Block, last: Block, depth: u32) -> Markup {
    let reach = layout.margin + BAND - BAND * depth.min(MAX_BANDS) as usize;
    let height = layout.y(last) - layout.y(first) + ROW - 4;
    html! {
        rect.loop x=(layout.left - reach) y=(layout.y(first) + 2 - ROW / 2) width=(BOX_WIDTH + 2 * reach) height=(height) rx="5" {}
    }
}

/// Edges leave a box below its middle, and arrive above it.
fn arrows(explainer: &Explainer, layout: &Layout, bundle: &Bundle) -> Markup {
    let reach = layout.margin + LANE * (bundle.lane + 1);
    let (side, lane, head) = match bundle.is_back {
        true => (layout.left, layout.left - reach, "l-5 -3m0 6l5 -3"),
        false => (layout.left + BOX_WIDTH, layout.left + BOX_WIDTH + reach, "l5 -3m0 6l-5 -3"),
    };
    html! { @for &from in &bundle.sources {
        path class=(edge_class(explainer, from))
            d={ "M" (side) " " (layout.y(from) + 4) "H" (lane) "V" (layout.y(bundle.target) - 4) "H" (side) (head) } {}
    } }
}

fn row(explainer: &Explainer, layout: &Layout, block: Block) -> Markup {
    let Analysis { function, flow, .. } = explainer.analysis;
    let (name, level, y) =
        (&explainer.names.blocks[block], branch_level(explainer, block), layout.y(block));
    let location =
        function.instructions(block).rev().find_map(|value| explainer.names.location(value));
    let roles = [
        flow.loops.headed_by(block).map(|_| "loop header".to_owned()),
        flow.acyclic.cycle_of(block).map(|_| "irreducible".to_owned()),
        level.map(|level| {
            if level == Level::Divergent { "divergent".into() } else { format!("{level}-uniform") }
        }),
    ];
    let why = level.map(|_| explainer.why_in_brief(function.terminator(block), 2));
    html! {
        g.block.divergent[level == Some(Level::Divergent)] {
            title {
                (name) ": " (function.blocks[block].len()) " instructions"
                @for step in why.iter().flatten() { "\n" (step.text) }
            }
            rect x=(layout.left) y=(y - BOX_HEIGHT / 2) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="3" {}
            text x=(layout.left + 6) y=(y + 4) { (clip(name)) }
            @if let Some(at) = location { text.quiet x=(layout.left + 190) y=(y + 4) { (clip(&short_place(at))) } }
            text.end x=(layout.left + BOX_WIDTH - 6) y=(y + 4) { (roles.into_iter().flatten().collect::<Vec<_>>().join(", ")) }
        }
    }
}

/// The end of a name tells it from its neighbours, so that is what stays.
fn clip(text: &str) -> String {
    match text.chars().count().checked_sub(NAME_CHARACTERS + 1) {
        Some(excess) => "…".chars().chain(text.chars().skip(excess + 2)).collect(),
        None => text.into(),
    }
}
