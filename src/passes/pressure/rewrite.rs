//! Carries out a [`Choice`]: each copy goes just before its first use, and serves the later ones.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::recompute::Choice;
use super::splice::Splice;
use super::survey::{Point, Survey, Use};
use crate::graph::Flow;
use crate::machine::{Edit, Editor, Reg};

/// How many of the latest copies of a value are tried before a new one is made.
const MAX_TRIED: usize = 256;

/// `peak` is the point that the chosen values are no longer to be live at.
pub fn rewrite(editor: &mut Editor, flow: &Flow, survey: &Survey, peak: Point, mut choice: Choice) {
    let mut rewriter =
        Rewriter { splice: Splice::new(editor), flow, survey, peak, copies: FxHashMap::default() };
    choice.uses.sort_by_key(|&(_, found)| rewriter.rank(found.point));
    // Renaming waits until all is copied, so that each copy starts from its source's old operands.
    let rename = |&(from, found): &(Reg, Use)| {
        let to = rewriter.make_available(from, found.point, &choice);
        Edit::Rename { inst: found.inst, edge: found.edge, from, to }
    };
    let renames: Vec<Edit> = choice.uses.iter().map(rename).collect();
    renames.into_iter().for_each(|rename| rewriter.splice.editor.edit(rename));
    rewriter.splice.finish(survey, choice.uses.iter().map(|&(reg, _)| reg).collect());
}

struct Rewriter<'a, 'f> {
    splice: Splice<'a, 'f>,
    flow: &'a Flow,
    survey: &'a Survey,
    peak: Point,
    /// The copies of each register so far, and where they stand.
    copies: FxHashMap<Reg, Vec<(Point, Reg)>>,
}

impl Rewriter<'_, '_> {
    /// Orders points so that control runs from lower to higher, except round a loop.
    fn rank(&self, point: Point) -> impl Ord + use<> {
        (self.flow.acyclic.node(point.block), point)
    }

    /// Whether a copy at `from` can be read at `to` without being live at the peak on the way.
    fn serves(&self, from: Point, to: Point) -> bool {
        let Flow { dominators, loops, acyclic, .. } = self.flow;
        let is_after_peak = |point: Point| self.rank(point) >= self.rank(self.peak);
        if from.block == to.block {
            return is_after_peak(from) == is_after_peak(to);
        }
        // Entering a loop keeps the copy live all through it.
        let encloses_peak =
            loops.left_between(to.block, from.block).any(|id| loops.contains(id, self.peak.block));
        dominators.dominates(from.block, to.block)
            && is_after_peak(from) == is_after_peak(to)
            && !encloses_peak
            && acyclic.cycle_of(to.block).is_none()
    }

    fn copy_for(&self, reg: Reg, at: Point) -> Option<Reg> {
        let mut copies = self.copies.get(&reg)?.iter().rev().take(MAX_TRIED);
        copies.find(|&&(from, _)| self.serves(from, at)).map(|&(_, copy)| copy)
    }

    /// Returns a copy of `reg` that can be read at a point, making it and its operands if needed.
    fn make_available(&mut self, reg: Reg, at: Point, choice: &Choice) -> Reg {
        let mut pending = vec![reg];
        while let Some(wanted) = pending.pop() {
            if self.copy_for(wanted, at).is_some() {
                continue;
            }
            let source =
                self.survey.definitions[wanted].expect("a recomputed value has a definition");
            let operands = self.splice.editor.function()[source].uses.iter().copied();
            let recomputed: BTreeSet<Reg> =
                operands.filter(|reg| choice.recomputed.contains(reg)).collect();
            if let Some(&missing) = recomputed.iter().find(|&&reg| self.copy_for(reg, at).is_none())
            {
                pending.extend([wanted, missing]);
                continue;
            }
            let inst = self.splice.insert_copy(source, at);
            for from in recomputed {
                let to = self.copy_for(from, at).expect("operands were made first");
                self.splice.editor.edit(Edit::Rename { inst, edge: None, from, to });
            }
            let function = self.splice.editor.function();
            for (&old, &new) in function[source].defs.iter().zip(&function[inst].defs) {
                self.copies.entry(old).or_default().push((at, new));
            }
        }
        self.copy_for(reg, at).expect("it was just made")
    }
}
