mod cut;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Block, Flow};
use crate::machine::*;
use crate::session::Session;
use crate::stage::knob;
use survey::{Point, Survey, Use};

fn freq(flow: &Flow, block: Block) -> u64 {
    (knob("LOOPW", 4.0) as u64).pow(flow.loops.depth(block).min(4))
}

fn work(function: &Function, flow: &Flow) -> u64 {
    let f: Vec<u64> = function.cfg.blocks().map(|b| freq(flow, b)).collect();
    function.placed().map(|(block, inst)| f[block.index()] * u64::from(function.size(inst))).sum()
}

struct Choice {
    recomputed: FxHashSet<Reg>,
    uses: Vec<(Reg, Use)>,
}

fn choose(function: &Function, flow: &Flow, survey: &Survey, point: Point, price: u64) -> Choice {
    let live = survey.live_at(function, point);
    let max_depth = knob("DEPTH", 8.0) as u32;
    let fp = knob("FP", 1.0) > 0.0;
    let mode = knob("MODE", 0.0);
    let pure = |reg: Reg| {
        survey.definitions[reg].filter(|&inst| {
            function[inst].operation.effect == Effect::Pure
                && (fp
                    || !matches!(
                        function[inst].operation.class,
                        Class::Float | Class::Double | Class::Convert | Class::Transcendental
                    ))
        })
    };
    let mut regs: Vec<(Reg, u32)> = live.iter().map(|&reg| (reg, 0)).collect();
    let mut index: FxHashMap<Reg, usize> = live.iter().enumerate().map(|(i, &r)| (r, i)).collect();
    let mut candidates = vec![];
    let predw = knob("PREDW", 0.5);
    while let Some(&(reg, depth)) = regs.get(candidates.len()) {
        let def = pure(reg).filter(|_| depth < max_depth);
        let operands = def
            .iter()
            .flat_map(|&inst| &function[inst].uses)
            .map(|&operand| {
                *index.entry(operand).or_insert_with(|| {
                    regs.push((operand, depth + 1));
                    regs.len() - 1
                })
            })
            .collect();
        let keep_cost = if function.bits[reg] == 1 && depth > 0 {
            (price as f64 * predw) as u64
        } else {
            price * u64::from(survey.pressure.weights[reg])
        };
        let keep_cost = if mode == 1.0 && depth > 0 { keep_cost * 1000 } else { keep_cost };
        candidates.push(cut::Candidate {
            is_needed: depth == 0,
            keep_cost,
            recompute_cost: def.map(|_| 0),
            operands,
        });
    }
    let mut sites: Vec<BTreeSet<Block>> = vec![BTreeSet::new(); regs.len()];
    let mut beyond = vec![vec![]; regs.len()];
    for (i, &reg) in live.iter().enumerate() {
        if candidates[i].recompute_cost.is_none() || candidates[i].keep_cost == 0 {
            continue;
        }
        beyond[i] = survey.uses_beyond(function, flow, reg, point);
        let blocks: BTreeSet<Block> = beyond[i].iter().map(|u| u.point.block).collect();
        let mut pending = vec![i];
        while let Some(at) = pending.pop() {
            let before = sites[at].len();
            sites[at].extend(&blocks);
            if sites[at].len() > before {
                pending.extend(&candidates[at].operands);
            }
        }
    }
    let freqs: Vec<u64> = function.cfg.blocks().map(|b| freq(flow, b)).collect();
    for (i, &(reg, _)) in regs.iter().enumerate() {
        if candidates[i].recompute_cost.is_none() {
            continue;
        }
        let inst = survey.definitions[reg].unwrap();
        let added: u64 = sites[i].iter().map(|&b| freqs[b.index()]).sum();
        let dies = survey.uses[reg].iter().all(|u| {
            beyond[i].iter().any(|b: &Use| b.inst == u.inst)
                || function[u.inst]
                    .defs
                    .iter()
                    .any(|d| index.get(d).is_some_and(|&j| candidates[j].recompute_cost.is_some()))
        });
        let saved = if dies { freqs[survey.points[inst].unwrap().block.index()] } else { 0 };
        candidates[i].recompute_cost = Some(
            u64::from(function.size(inst)) * added.saturating_sub(saved) * 16
                + u64::from(function.size(inst)),
        );
    }
    let chosen = cut::recomputed(&candidates);
    let mut choice = Choice { recomputed: FxHashSet::default(), uses: vec![] };
    for (i, &(reg, depth)) in regs.iter().enumerate() {
        if chosen[i] {
            choice.recomputed.insert(reg);
            if depth == 0 {
                if beyond[i].is_empty() {
                    beyond[i] = survey.uses_beyond(function, flow, reg, point);
                }
                choice.uses.extend(beyond[i].iter().map(|&u| (reg, u)));
            }
        }
    }
    if knob("FREE", 1.0) > 0.0 {
        for &(reg, _) in &regs {
            if pure(reg).is_some_and(|i| {
                function[i].uses.is_empty()
                    && (function[i].operation.class == Class::Parameter
                        || knob("FREE", 1.0) > 1.0
                            && matches!(function[i].operation.class, Class::Identity(_)))
            }) {
                choice.recomputed.insert(reg);
            }
        }
    }
    choice
}

fn rewrite(
    editor: &mut Editor,
    flow: &Flow,
    survey: &Survey,
    point: Point,
    mut choice: Choice,
    target: u32,
) {
    let rank = |p: Point| (flow.acyclic.node(p.block), p.block, p.index);
    choice.uses.sort_by_key(|(reg, u)| (rank(u.point), *reg));
    let mut inserted: BTreeMap<Block, Vec<(usize, Inst)>> = BTreeMap::new();
    let mut copies: FxHashMap<Reg, Vec<(Point, Reg)>> = FxHashMap::default();
    let share = knob("SHARE", 0.0);
    let f = editor.function();
    // linear positions
    let mut order: Vec<Block> = f.cfg.blocks().filter(|&b| flow.dfs.reaches(b)).collect();
    order.sort_by_key(|&b| flow.acyclic.node(b));
    let mut start = f.cfg.map(0);
    let mut hot = vec![0u32];
    let mut loop_end = flow.loops.map(0);
    for &b in &order {
        start[b] = hot.len() - 1;
        for &i in &f.blocks[b] {
            hot.push(hot.last().unwrap() + u32::from(survey.pressure.after[i] > target));
        }
        for l in flow.loops.around(b) {
            loop_end[l] = hot.len() - 1;
        }
    }
    let serves = |from: Point, to: Point| {
        if from.block == to.block {
            return from.index <= to.index
                && !(from.block == point.block
                    && from.index < point.index
                    && to.index >= point.index);
        }
        if share == 0.0 || !flow.dominators.dominates(from.block, to.block) {
            return false;
        }
        let a = start[from.block] + from.index;
        let b = flow
            .loops
            .left_between(to.block, from.block)
            .last()
            .map_or(start[to.block] + to.index, |l| loop_end[l]);
        let p = start[point.block] + point.index;
        a <= b && (hot[a] == hot[b] || share > 1.0 && !(a < p && p <= b))
    };
    for &(reg, site) in &choice.uses {
        let mut stack = vec![reg];
        let find = |copies: &FxHashMap<Reg, Vec<(Point, Reg)>>, r: Reg| {
            copies
                .get(&r)
                .and_then(|l| l.iter().rev().find(|(p, _)| serves(*p, site.point)))
                .map(|c| c.1)
        };
        while let Some(&top) = stack.last() {
            if find(&copies, top).is_some() {
                stack.pop();
                continue;
            }
            let source = survey.definitions[top].unwrap();
            let operands: BTreeSet<Reg> = editor.function()[source]
                .uses
                .iter()
                .copied()
                .filter(|r| choice.recomputed.contains(r))
                .collect();
            let missing: Vec<Reg> =
                operands.iter().copied().filter(|&r| find(&copies, r).is_none()).collect();
            if !missing.is_empty() {
                stack.extend(missing);
                continue;
            }
            let copy = editor.clone_instruction(source);
            for from in operands {
                editor.edit(Edit::Rename {
                    inst: copy,
                    edge: None,
                    from,
                    to: find(&copies, from).unwrap(),
                });
            }
            let f = editor.function();
            for (&old, &new) in f[source].defs.iter().zip(&f[copy].defs) {
                copies.entry(old).or_default().push((site.point, new));
            }
            inserted.entry(site.point.block).or_default().push((site.point.index, copy));
        }
        // deferred so that sources keep their operands while being cloned
    }
    for &(reg, site) in &choice.uses {
        let to = copies[&reg].iter().rev().find(|(p, _)| serves(*p, site.point)).unwrap().1;
        editor.edit(Edit::Rename { inst: site.inst, edge: site.edge, from: reg, to });
    }
    // erase dead
    let f = editor.function();
    let mut counts = f.reg_map(0u32);
    let mut home = f.inst_map(None);
    let mut defs = f.reg_map(None);
    for (block, inst) in
        f.placed().chain(inserted.iter().flat_map(|(&b, l)| l.iter().map(move |&(_, i)| (b, i))))
    {
        home[inst] = Some(block);
        for &r in &f[inst].uses {
            counts[r] += 1;
        }
        for &r in &f[inst].defs {
            defs[r] = Some(inst);
        }
    }
    let mut pending: Vec<Reg> = choice.uses.iter().map(|u| u.0).collect();
    let mut dead = BTreeSet::new();
    while let Some(reg) = pending.pop() {
        let Some(inst) = defs[reg] else { continue };
        if f[inst].operation.effect == Effect::Pure
            && f[inst].defs.iter().all(|&d| counts[d] == 0)
            && dead.insert(inst)
        {
            for &r in &f[inst].uses {
                counts[r] -= 1;
                pending.push(r);
            }
            inserted.entry(home[inst].unwrap()).or_default();
        }
    }
    for &inst in &dead {
        editor.edit(Edit::Erase(inst));
    }
    for (block, new) in inserted {
        let mut all: Vec<(usize, Inst)> = new;
        all.extend(editor.function().blocks[block].iter().copied().enumerate());
        all.sort_by_key(|e| e.0);
        editor.edit(Edit::Arrange {
            block,
            order: all.into_iter().map(|e| e.1).filter(|i| !dead.contains(i)).collect(),
        });
    }
}

pub fn run(editor: &mut Editor, _: &Session) {
    let flow = Flow::compute(&editor.function().cfg);
    let mut survey = Survey::take(editor.function());
    let floor = knob("FLOOR", 24.0) as u32;
    let base = work(editor.function(), &flow);
    let max_price = (base as f64 * knob("PRICE", 0.003) * 16.0) as u64;
    let budget = base as f64 * (1.0 + knob("BUDGET", 0.05));
    let excess = |s: &Survey, t: u32| {
        s.pressure.after.iter().map(|&p| u64::from(p.saturating_sub(t)).pow(2)).sum::<u64>()
    };
    let mut price = 12;
    let mut rounds = 0;
    let mut stuck: FxHashSet<Inst> = FxHashSet::default();
    let mut stuck_at = 0;
    let slack = knob("SLACK", 0.0) as u32;
    let occupancy = Occupancy { gpu: editor.function().gpu, bounds: editor.function().bounds };
    let original = editor.clone();
    let first = survey.pressure.peak;
    while rounds < knob("ROUNDS", 60.0) as u32 {
        rounds += 1;
        let f = editor.function();
        let Some((_, inst)) = f
            .placed()
            .filter(|&(b, i)| {
                flow.dfs.reaches(b)
                    && !stuck.contains(&i)
                    && f[i].operation.class != Class::Terminator
            })
            .max_by_key(|&(_, i)| survey.pressure.after[i])
        else {
            break;
        };
        let here = survey.pressure.after[inst];
        if here <= floor || here + slack <= stuck_at {
            if price >= max_price || stuck.is_empty() {
                break;
            }
            price = (price * 3).min(max_price);
            stuck.clear();
            stuck_at = 0;
            continue;
        }
        let mut point = survey.points[inst].unwrap();
        point.index += 1;
        while f.blocks[point.block].get(point.index).is_some_and(|&i| f[i].is_phi()) {
            point.index += 1;
        }
        let choice = choose(f, &flow, &survey, point, price);
        let target = here * 3 / 4;
        let mut ok = false;
        if !choice.uses.is_empty() {
            let mut trial = editor.clone();
            rewrite(&mut trial, &flow, &survey, point, choice, target);
            let next = Survey::take(trial.function());
            log::debug!(
                "price {price} at {here} -> peak {} work {} / {base}",
                next.pressure.peak,
                work(trial.function(), &flow)
            );
            if next.pressure.peak <= survey.pressure.peak
                && excess(&next, target) < excess(&survey, target)
                && work(trial.function(), &flow) as f64 <= budget
            {
                *editor = trial;
                survey = next;
                ok = true;
            }
        }
        if !ok {
            stuck_at = stuck_at.max(here);
            let f = editor.function();
            let at = survey.points[inst].unwrap();
            stuck.extend(f.blocks[at.block].iter().skip(at.index.saturating_sub(10)).take(20));
        }
    }
    let over = knob("OVER", 4.0) as u32;
    if knob("STEP", 0.0) > 0.0
        && occupancy.warps(survey.pressure.peak + over) <= occupancy.warps(first + over)
    {
        *editor = original;
    }
}
