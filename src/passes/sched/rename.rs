//! Breaks anti dependences after coalescing, by giving a write a register of its own.
//!
//! The readers of the new value follow it. Unless the region writes the old register again, a copy
//! at the region's end puts the value back, since code beyond may read it there.

use super::dag::{Dependence, Node};
use super::region::{Region, Span};
use crate::machine::{Edit, Editor, Function, Inst, Reg};
use crate::options::Breaking;

/// A write that waits for earlier reads of its register.
pub struct Hazard {
    writer: Inst,
    reg: Reg,
    readers: Vec<Inst>,
    is_last_write: bool,
}

pub fn hazards(function: &Function, region: &Region, breaking: Breaking) -> Vec<Hazard> {
    let dag = &region.dag;
    let mut hazards = vec![];
    for (node, &writer) in region.insts.iter_enumerated() {
        let is_critical = |from: Node| dag.slack(node) == 0 && dag.slack(from) == 0;
        let edges = dag.predecessors[node].iter();
        let broken = edges.filter(|e| {
            e.kind == Dependence::Anti && (breaking == Breaking::All || is_critical(e.other))
        });
        let is_awaited = |reg: &&Reg| {
            broken.clone().any(|edge| function[region.insts[edge.other]].uses.contains(reg))
        };
        for &reg in function[writer].defs.iter().filter(is_awaited) {
            let later = &region.insts.raw[node.index() + 1..];
            let next_write = later.iter().position(|&inst| function[inst].defs.contains(&reg));
            let mut readers = later[..next_write.map_or(later.len(), |index| index + 1)].to_vec();
            readers.retain(|&inst| function[inst].uses.contains(&reg));
            if readers.iter().chain([&writer]).all(|&inst| function[inst].operation.is_renamable())
            {
                hazards.push(Hazard { writer, reg, readers, is_last_write: next_write.is_none() });
            }
        }
    }
    hazards
}

/// Breaks the hazards of one block's spans.
pub fn break_hazards(editor: &mut Editor, spans: &[(Span, Vec<Hazard>)]) {
    let block = spans[0].0.block;
    // Each instruction with the old index that it goes before. The sort below is stable.
    let mut placed = vec![];
    for (span, hazards) in spans {
        for &Hazard { writer, reg: from, ref readers, is_last_write } in hazards {
            editor.edit(Edit::Redefine { inst: writer, from });
            let to = editor.function().bits.last_idx();
            readers
                .iter()
                .for_each(|&inst| editor.edit(Edit::Rename { inst, edge: None, from, to }));
            if is_last_write {
                editor.edit(Edit::Copy { from: to, to: from });
                placed.push((span.range.end, editor.function().insts.last_idx()));
            }
        }
    }
    placed.extend(editor.function().blocks[block].iter().copied().enumerate());
    placed.sort_by_key(|&(index, _)| index);
    editor.edit(Edit::Arrange { block, order: placed.into_iter().map(|(_, inst)| inst).collect() });
}
