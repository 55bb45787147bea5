//! Where variation comes from in NVPTX IR. Whatever is not listed here is divergent.

use index_vec::IndexVec;

use super::threads::Threads;
use crate::gpu::{Level, Space, asm, special_register};
use crate::graph::{Block, Cfg, Program};
use crate::ir::{Call, Callee, Function, Op, Passing, Type, Value};

/// NVVM intrinsics that are functions of their operands, by the word after `llvm.nvvm.`.
/// Conversions, all named like `d2i` or `ff2f16x2`, are recognised apart.
const NVVM_ARITHMETIC: &[&str] = &[
    "add", "bmsk", "ceil", "cos", "div", "ex2", "fabs", "ff", "flo", "floor", "fma", "fmax",
    "fmin", "fns", "fshl", "fshr", "idp2a", "idp4a", "isspacep", "lg2", "lohi", "move", "mul",
    "mul24", "mulhi", "neg", "prmt", "rcp", "reflect", "round", "rsqrt", "sad", "saturate", "sext",
    "sin", "sqrt", "trunc", "zext",
];

/// LLVM's own intrinsics that are functions of their operands, by the word after `llvm.`.
#[rustfmt::skip]
const LLVM_ARITHMETIC: &[&str] = &[
    "abs", "acos", "arithmetic", "asin", "atan", "atan2", "bitreverse", "bswap", "canonicalize",
    "ceil", "convert", "copysign", "cos", "cosh", "ctlz", "ctpop", "cttz", "exp", "exp10", "exp2",
    "expect", "fabs", "floor", "fma", "fmuladd", "fptosi", "fptoui", "fptrunc", "frexp", "fshl",
    "fshr", "is", "ldexp", "llrint", "llround", "log", "log10", "log2", "lrint", "lround",
    "maximum", "maximumnum", "maxnum", "minimum", "minimumnum", "minnum", "modf", "nearbyint",
    "pow", "powi", "ptrmask", "rint", "round", "roundeven", "sadd", "scmp", "sin", "sincos",
    "sinh", "smax", "smin", "smul", "sqrt", "sshl", "ssub", "tan", "tanh", "trunc", "uadd", "ucmp",
    "umax", "umin", "umul", "ushl", "usub", "vector",
];

const FULL_MASK: i64 = -1;

/// How one value comes to vary.
#[derive(Clone, Copy)]
enum Rule {
    /// At least this much, and as much as its operands.
    AtLeast(Level),
    /// This much, whatever its operands do: the threads agree on the result.
    Exactly(Level),
    /// A shuffle from one lane: at least by warp, and as much as that operand.
    FromLane(Value),
}

const FOLLOWS_OPERANDS: Rule = Rule::AtLeast(Level::Grid);
const DIVERGENT: Rule = Rule::Exactly(Level::Divergent);

/// What is known about a function from outside it.
pub struct Context<'a> {
    pub spaces: &'a IndexVec<Value, Space>,
    pub threads: &'a Threads,
    /// The level of each argument, if every caller is known.
    pub arguments: Option<&'a [Level]>,
    /// The least that a call of a function varies, if its body is known.
    pub result_of: &'a dyn Fn(&str) -> Option<Level>,
    /// The level of a load from one address of memory that threads can write.
    pub mutable_memory: Level,
}

/// An IR function as the analysis sees it.
pub struct IrProgram<'a> {
    function: &'a Function,
    rules: IndexVec<Value, Rule>,
}

impl<'a> IrProgram<'a> {
    pub fn new(function: &'a Function, context: &Context) -> IrProgram<'a> {
        let rules = function.values.indices().map(|value| rule(function, context, value)).collect();
        IrProgram { function, rules }
    }
}

impl Program for IrProgram<'_> {
    type Value = Value;

    fn cfg(&self) -> &Cfg {
        &self.function.cfg
    }

    fn value_count(&self) -> usize {
        self.rules.len()
    }

    fn block(&self, value: Value) -> Option<Block> {
        self.function[value].block
    }

    fn floor(&self, value: Value) -> Level {
        match self.rules[value] {
            Rule::AtLeast(level) | Rule::Exactly(level) => level,
            Rule::FromLane(_) => Level::Warp,
        }
    }

    fn inputs(&self, value: Value) -> impl Iterator<Item = Value> {
        let data = &self.function[value];
        let operands = match &self.rules[value] {
            Rule::AtLeast(_) => &data.operands[..],
            Rule::Exactly(_) => &[],
            Rule::FromLane(lane) => std::slice::from_ref(lane),
        };
        // The undefined parts of a value that is being assembled are not there to be read.
        let is_read = |&operand: &Value| {
            data.op != Op::Assemble || self.function[operand].op != Op::Undefined
        };
        operands.iter().copied().filter(is_read)
    }

    fn incoming(&self, value: Value) -> impl Iterator<Item = (Value, Block)> {
        self.function.incoming(value)
    }

    fn is_branch(&self, value: Value) -> bool {
        self.block(value).is_some_and(|block| {
            self.function.terminator(block) == value && self.cfg().successors(block).len() > 1
        })
    }
}

fn rule(function: &Function, context: &Context, value: Value) -> Rule {
    let data = &function[value];
    if let Some(level) = context.threads.level(value) {
        return Rule::Exactly(level);
    }
    match &data.op {
        Op::Argument(Passing::Direct | Passing::ReadOnlyCopy) if function.is_kernel => {
            FOLLOWS_OPERANDS
        }
        Op::Argument(Passing::Direct) => {
            context.arguments.map_or(DIVERGENT, |all| Rule::Exactly(all[value.index()]))
        }
        // PTX leaves an undefined register holding whatever each thread had there.
        Op::Argument(_) | Op::Undefined | Op::Alloca | Op::Atomic | Op::Other => DIVERGENT,
        Op::Freeze if data.ty == Type::Aggregate => DIVERGENT,
        Op::Load { is_ordered: true, .. } => DIVERGENT,
        // Each thread has its own stack, and an untraced generic pointer may point there.
        Op::Load { .. } => match context.spaces[data.operands[0]] {
            Space::Constant => FOLLOWS_OPERANDS,
            Space::Param if function.is_kernel => FOLLOWS_OPERANDS,
            Space::Global | Space::Shared => Rule::AtLeast(context.mutable_memory),
            Space::Generic | Space::Local | Space::Param => DIVERGENT,
        },
        Op::Call(call) => call_rule(function, context, call, &data.operands),
        Op::Integer(_)
        | Op::Address(_)
        | Op::Constant
        | Op::Phi(_)
        | Op::Binary(..)
        | Op::Truncate
        | Op::Extend { .. }
        | Op::Compare(_)
        | Op::Select
        | Op::Freeze
        | Op::Derive(_)
        | Op::Assemble
        | Op::Compute
        | Op::Store { .. }
        | Op::Branch { .. }
        | Op::Return => FOLLOWS_OPERANDS,
    }
}

fn call_rule(function: &Function, context: &Context, call: &Call, operands: &[Value]) -> Rule {
    let arguments = &operands[..operands.len() - 1];
    let takes_pointers =
        arguments.iter().any(|&argument| matches!(function[argument].ty, Type::Pointer(_)));
    let floor = match &call.callee {
        Callee::Intrinsic(name) => return intrinsic_rule(function, name, call, operands),
        Callee::Asm { text, results } => match asm::variation(text, *results) {
            Level::Warp => context.mutable_memory,
            level => level,
        },
        // The back end replaces it by a constant.
        Callee::Function(name) if name == "__nvvm_reflect" => Level::Grid,
        // libdevice is mathematics, and so is the same for the same operands.
        Callee::Function(name)
            if name.starts_with("__nv_") && !takes_pointers && !arguments.is_empty() =>
        {
            Level::Grid
        }
        Callee::Function(name) => (context.result_of)(name).unwrap_or(Level::Divergent),
        Callee::Indirect => Level::Divergent,
    };
    // The callee may still read memory, or which block it is in.
    Rule::AtLeast(if call.adds_no_divergence { floor.min(Level::Warp) } else { floor })
}

fn intrinsic_rule(function: &Function, name: &str, call: &Call, operands: &[Value]) -> Rule {
    let words: Vec<&str> = name.split('.').skip(1).collect();
    let constant = |index: usize| function.integer(*operands.get(index)?);
    let by_whole_warp = |mask: usize| {
        if constant(mask) == Some(FULL_MASK) { Rule::Exactly(Level::Warp) } else { DIVERGENT }
    };
    let is_conversion = |word: &str| {
        word.split_once('2').is_some_and(|(from, to)| !from.is_empty() && !to.is_empty())
    };
    match words[..] {
        ["nvvm", "read", "ptx", "sreg", name] if name.starts_with("envreg") => FOLLOWS_OPERANDS,
        ["nvvm", "read", "ptx", "sreg", "warpid" | "smid"] => Rule::Exactly(Level::Warp),
        ["nvvm", "read", "ptx", "sreg", ref name @ ..] => {
            special_register(&name.join(".")).map_or(DIVERGENT, Rule::Exactly)
        }
        ["nvvm", "is_explicit_cluster"] => FOLLOWS_OPERANDS,
        ["nvvm", "vote", _, "sync"] | ["nvvm", "match", "all", "sync", _] => by_whole_warp(0),
        ["nvvm", "redux", "sync", ..] => by_whole_warp(1),
        // Any other clamp splits the warp into segments, or lets a lane keep its own value.
        ["nvvm", "shfl", "sync", "idx", _]
            if constant(0) == Some(FULL_MASK) && constant(3) == Some(31) =>
        {
            Rule::FromLane(operands[2])
        }
        ["nvvm", "barrier", "cta", "red", .., "all"] => Rule::Exactly(Level::Block),
        ["nvvm", "barrier", "cta", "red", .., "count"] => Rule::Exactly(Level::Warp),
        ["nvvm", "ldu", "global", ..] => Rule::AtLeast(Level::Warp),
        ["nvvm", "mapa" | "getctarank", ..] => Rule::AtLeast(Level::Block),
        // A token stands for the threads that run together, and they all have the same one.
        ["experimental", "convergence", _] => Rule::Exactly(Level::Warp),
        _ if call.reads_memory || call.is_convergent => DIVERGENT,
        ["nvvm", word, ..] if NVVM_ARITHMETIC.contains(&word) || is_conversion(word) => {
            FOLLOWS_OPERANDS
        }
        ["nvvm", _, "to", ..] => FOLLOWS_OPERANDS,
        [word, ..] if LLVM_ARITHMETIC.contains(&word) => FOLLOWS_OPERANDS,
        _ => DIVERGENT,
    }
}
