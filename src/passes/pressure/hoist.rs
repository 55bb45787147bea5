//! Computes values before a point where that frees more registers than it takes.
//!
//! LLVM's machine sinking moves an instruction to its use even if that keeps two operands live in
//! place of one result. This undoes it. The choice is the same cut as for recomputing, seen from
//! the other side: imagine all that could be computed early to be so, and ask what is best left late.

use rustc_hash::FxHashMap;

use super::cost::Costs;
use super::cut::{self, Candidate};
use super::splice::Splice;
use super::survey::{Point, Survey, Use};
use crate::graph::Flow;
use crate::machine::{Edit, Editor, Function, REGISTER, Reg};

/// The most values that are weighed at one point.
const MAX_MEMBERS: usize = 512;

/// A value that is live at the point, or that can be computed from those.
struct Member {
    reg: Reg,
    /// The earliest point at which it can be there.
    available: Point,
    /// Empty for a value that is live already.
    operands: Vec<usize>,
}

/// The values to compute early, operands first, each with its new place.
pub fn choose(
    function: &Function,
    flow: &Flow,
    survey: &Survey,
    costs: &Costs,
    point: Point,
) -> Vec<(Reg, Point)> {
    let live = survey.live_at(function, point).into_iter();
    let defined =
        live.filter_map(|reg| Some((reg, survey.point_after(function, survey.definitions[reg]?))));
    let mut members: Vec<Member> =
        defined.map(|(reg, available)| Member { reg, available, operands: vec![] }).collect();
    let mut numbers: FxHashMap<Reg, usize> =
        members.iter().map(|member| member.reg).zip(0..).collect();
    let mut readers = vec![];
    while let Some(member) = members.get(readers.len()) {
        // A value that takes no register is no reason to move anything.
        let uses = match member.operands[..] {
            _ if function.weights[member.reg] == 0 => vec![],
            [] => survey.uses_beyond(function, member.reg, point),
            _ => survey.uses[member.reg].to_vec(),
        };
        for reader in uses.iter().map(|found| found.inst) {
            let instruction = &function[reader];
            let (&[reg], Some(home)) = (&instruction.defs[..], survey.points[reader]) else {
                continue;
            };
            if numbers.contains_key(&reg)
                || !instruction.operation.is_speculable()
                || members.len() >= MAX_MEMBERS
            {
                continue;
            }
            let operands: Option<Vec<usize>> =
                instruction.uses.iter().map(|reg| numbers.get(reg).copied()).collect();
            let Some(operands) = operands else { continue };
            // All of them dominate the reader, so the last in order is dominated by the others.
            let places = operands.iter().map(|&operand| members[operand].available);
            let Some(available) = places.max_by_key(|&at| (flow.dfs.preorder_number(at.block), at))
            else {
                continue;
            };
            if flow.dfs.reaches(home.block)
                && available.block != home.block
                && costs.per_instruction(available.block) <= costs.per_instruction(home.block)
            {
                numbers.insert(reg, members.len());
                members.push(Member { reg, available, operands });
            }
        }
        readers.push(uses);
    }

    let can_move =
        |reg: &Reg| numbers.get(reg).is_some_and(|&number| !members[number].operands.is_empty());
    // There are only seven predicates, so one more across the peak is as bad as a register.
    let is_new_predicate = |reg: Reg| function.bits[reg] == 1 && can_move(&reg);
    let weight = |reg: Reg| if is_new_predicate(reg) { REGISTER } else { function.weights[reg] };
    let candidate = |(member, readers): (&Member, &Vec<Use>)| Candidate {
        is_needed: readers.is_empty()
            || !readers.iter().all(|found| function[found.inst].defs.iter().any(can_move)),
        // The odd unit makes ties go to leaving things where they are.
        keep_cost: MAX_MEMBERS as u64 * u64::from(weight(member.reg))
            + u64::from(can_move(&member.reg)),
        recompute_cost: can_move(&member.reg).then_some(0),
        operands: member.operands.clone(),
    };
    let candidates: Vec<Candidate> = members.iter().zip(&readers).map(candidate).collect();
    let stays = cut::recomputed(&candidates);

    // What is kept across the point and is not there yet must be computed early, with its operands.
    let mut is_wanted: Vec<bool> = candidates.iter().map(|candidate| candidate.is_needed).collect();
    let mut is_early = vec![false; members.len()];
    for (index, member) in members.iter().enumerate().rev() {
        is_early[index] |= is_wanted[index] && !stays[index];
        for &operand in &member.operands {
            is_wanted[operand] |= is_wanted[index];
            is_early[operand] |= is_early[index];
        }
    }
    let early = members
        .iter()
        .zip(is_early)
        .filter(|(member, is_early)| *is_early && can_move(&member.reg));
    early.map(|(member, _)| (member.reg, member.available)).collect()
}

/// Replaces each value by a copy at its new place.
pub fn rewrite(editor: &mut Editor, survey: &Survey, early: &[(Reg, Point)]) {
    let mut splice = Splice::new(editor);
    for &(from, at) in early {
        let copy = splice
            .insert_copy(survey.definitions[from].expect("it was chosen by its definition"), at);
        let to = splice.editor.function()[copy].defs[0];
        // Readers that move too are copied later, and so inherit the new operand.
        for found in &survey.uses[from] {
            splice.editor.edit(Edit::Rename { inst: found.inst, edge: found.edge, from, to });
        }
    }
    splice.finish(survey, early.iter().map(|&(reg, _)| reg).collect());
}
