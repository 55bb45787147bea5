//! The interface between Rust and the C++ shim in `plugin/`. The `cxx` crate generates both sides
//! from this one declaration, so the compilers check that they agree.

pub use ffi::*;

use super::Output;
use super::host::*;
use crate::passes::Session;

#[cxx::bridge(namespace = "heddle")]
mod ffi {
    /// An option, as the host's command line shows it.
    struct FlagSpec {
        name: String,
        help: String,
        values: String,
        is_switch: bool,
    }

    /// What a host's pass runs on: one function, or all that a module defines.
    struct Unit {
        /// One of these two is null.
        function: *mut Function,
        module: *mut Module,
        /// Null outside code generation.
        target: *const TargetMachine,
    }

    /// As `ir::VariableData` describes them.
    struct VariableFacts {
        bytes: u64,
        address_space: u32,
        align: u32,
        declared_align: u32,
        is_declaration: bool,
        is_dead: bool,
        is_private_constant: bool,
        holds_shared_address: bool,
        holds_constant_address: bool,
        is_constant: bool,
        is_fixed: bool,
        holds_computed_address: bool,
        holds_expression: bool,
        has_value: bool,
        has_padded_part: bool,
        has_wide_float: bool,
    }

    enum RawWay {
        Direct,
        ToKernel,
        Copy,
    }

    /// As `passes::Passed` describes it.
    struct RawPassed {
        way: RawWay,
        ty: *mut Type,
        has_padding: bool,
    }

    enum RawHandling {
        Unknown,
        Borrowed,
        Read,
        Copied,
    }

    struct InstructionFacts {
        /// Writes memory, may unwind or may not return. Volatile and atomic loads count as writes.
        has_side_effects: bool,
        reads_memory: bool,
        /// Memory that the module can name.
        writes_memory: bool,
        /// Of a call that takes a pointer.
        arguments: Vec<RawHandling>,
        /// Volatile or atomic.
        is_ordered: bool,
        is_convergent: bool,
        /// A call marked `nodivergencesource`.
        adds_no_divergence: bool,
        /// A latch's branch marked `llvm.loop.mustprogress`.
        loop_must_progress: bool,
        /// A latch's branch with any of the `llvm.loop.unroll` marks.
        has_fixed_unrolling: bool,
        /// What a latch's branch says of its loop, or -1.
        expected_trips: i64,
        /// The size of a load, a store, a `va_arg` or a static `alloca`.
        bytes: u64,
        /// The least alignment of the pointers of a call that fills or copies memory; that of a `va_arg`.
        align: u32,
        is_static: bool,
        is_invariant: bool,
        holds_bit: bool,
        aggregate_bytes: u32,
        /// The bytes that each index of a `getelementptr` counts in; 0 for a field's number.
        index_scales: Vec<i64>,
        /// The offsets of those fields, together.
        field_offsets: i64,
        /// Of a `switch` on up to 64 bits.
        cases: Vec<i64>,
    }

    /// As `ir::TripBound` describes it, with the header's address.
    struct RawTripBound {
        header: usize,
        most: u32,
        is_exact: bool,
    }

    /// Chooses among `-pass-remarks`, `-pass-remarks-missed` and `-pass-remarks-analysis`.
    enum RemarkKind {
        Passed,
        Missed,
        Analysis,
    }

    struct Remark<'a> {
        kind: RemarkKind,
        pass: &'a str,
        name: &'a str,
        message: &'a str,
    }

    enum OperandKind {
        /// `value` is a virtual register's index, as for `Use`.
        Def,
        Use,
        PhysicalDef,
        /// `value` is the block's number.
        Block,
        Immediate,
        Other,
    }

    struct RawOperand {
        kind: OperandKind,
        value: i64,
    }

    /// A `Use` is the replaced instruction's source of that number, and a `Def` the result of the step before.
    struct RawStep {
        opcode: &'static str,
        operands: Vec<RawOperand>,
    }

    struct RawSubstitution {
        opcode: &'static str,
        steps: Vec<RawStep>,
    }

    /// Where instruction selection put an access.
    #[derive(Clone, Copy)]
    struct RawOrigin {
        /// False if a later pass made the memory operand, or if there is none.
        is_known: bool,
        /// The number that the block had then.
        block: u32,
        /// The memory operand's number, which copies of the access share.
        access: u32,
    }

    struct RawInstruction {
        opcode: u32,
        is_debug: bool,
        is_terminator: bool,
        has_memory_operand: bool,
        origin: RawOrigin,
        /// A volatile or atomic access, or asm with `sideeffect` or a memory clobber.
        is_ordered: bool,
        address_space: u32,
        assembly: String,
        operands: Vec<RawOperand>,
    }

    struct RawBlock {
        number: i64,
        /// It closes a loop whose metadata says how to unroll it, or it has no IR to carry any.
        has_fixed_unrolling: bool,
        successors: Vec<i64>,
        instructions: Vec<RawInstruction>,
    }

    /// A machine function. Edits name blocks and instructions by their position in it.
    struct RawFunction {
        gpu: String,
        is_ssa: bool,
        shared_bytes: u64,
        /// The module's `extern __shared__` arrays.
        dynamic_shared_arrays: usize,
        register_bits: Vec<u32>,
        blocks: Vec<RawBlock>,
    }

    /// The line is 0 if there is none.
    struct RawLocation {
        file: String,
        directory: String,
        line: u32,
        column: u32,
    }

    struct RawOpcode {
        name: String,
        /// The printed instruction up to its first operand or modifier.
        mnemonic: String,
    }

    extern "Rust" {
        type Session;

        fn version() -> String;
        fn flag_specs() -> Vec<FlagSpec>;
        fn set_host_option(name: &str, value: &str) -> String;
        fn host_session() -> &'static Session;

        /// What a pipeline's text may name.
        fn is_pipeline_element(name: &str) -> bool;
        /// The file to print PTX to, if the element asks for that; otherwise empty.
        fn ptx_output(element: &str) -> String;
        /// Empty for a slot that no analysis takes.
        fn analysis_name(slot: usize) -> &'static str;
        unsafe fn run_pipeline_element(session: &Session, name: &str, unit: &Unit) -> bool;
        unsafe fn describe(session: &Session, slot: usize, unit: &Unit) -> String;

        /// What code generation runs.
        unsafe fn run_ir_stage(
            session: &Session,
            is_late: bool,
            is_optimising: bool,
            unit: &Unit,
        ) -> bool;
        fn substitutions(session: &Session, function: &Function) -> Vec<RawSubstitution>;
        fn is_as_llc(session: &Session) -> bool;
        fn runs_machine_stage(session: &Session, is_ssa: bool) -> bool;
        fn run_machine_stage(session: &Session, is_ssa: bool, view: Pin<&mut MachineView>) -> bool;
    }

    extern "Rust" {
        type Output;

        fn add_ptx(self: &Output, bytes: &[u8]);
        fn add_error(self: &Output, message: String);
        fn is_quiet(self: &Output) -> bool;
        fn wants_remarks(self: &Output) -> bool;
        fn add_remarks(self: &Output, bytes: &[u8]);
    }

    #[namespace = "llvm"]
    unsafe extern "C++" {
        type BasicBlock;
        type Function;
        type GlobalVariable;
        type Instruction;
        type LLVMContext;
        type Module;
        type TargetMachine;
        type Type;
        type Value;
    }

    unsafe extern "C++" {
        include!("heddle-ptx/plugin/shim.h");

        /// Fills in an `llvm::PassPluginLibraryInfo`.
        unsafe fn write_plugin_info(info: *mut u8);

        fn instruction_facts(instruction: &Instruction) -> InstructionFacts;
        fn variable_facts(variable: &GlobalVariable) -> VariableFacts;
        /// How far a constant pointer in a function is from the variable that it points into, if that is known.
        fn constant_offset(function: &Function, pointer: &Value, offset: &mut i64) -> bool;
        fn gpu_of(target: &TargetMachine) -> String;
        fn features_of(target: &TargetMachine) -> String;
        /// As under `-fp-contract=fast`. Without a target, the host's command line says.
        unsafe fn fuses_all(target: *const TargetMachine) -> bool;
        /// Under `-nvptx-fma-level`.
        fn forces_fusion() -> bool;
        /// The values of `-nvptx-prec-divf32` and `-nvptx-prec-sqrtf32`, or -1 if they are not given.
        fn division_precision() -> i32;
        fn root_precision() -> i32;
        /// See `Edit::FixArithmetic`.
        fn fix_arithmetic(function: Pin<&mut Function>);
        unsafe fn set_asm_text(call: *mut Instruction, text: &str);
        /// Promises that a call touches no memory, and returns.
        unsafe fn mark_pure(call: *mut Instruction);
        /// The low bits of a number, sign-extended, as an integer or in each lane of a vector.
        unsafe fn integer(ty: *mut Type, number: i64) -> *mut Value;
        /// What a load at an offset reads of a variable's initial value. It is `undef` past the end.
        unsafe fn contents(variable: *mut GlobalVariable, offset: u64, ty: *mut Type)
        -> *mut Value;
        /// An internal constant in global memory with the same initial value, made once.
        unsafe fn global_copy(variable: *mut GlobalVariable) -> *mut GlobalVariable;
        unsafe fn clear_if_unused(variable: *mut GlobalVariable);
        /// Gives a variable the same initial value as a structure of bytes and addresses.
        unsafe fn spell_out(variable: *mut GlobalVariable);
        /// Takes off the flags that promise something, and `!invariant.load`.
        unsafe fn drop_flags(instruction: *mut Instruction);
        /// See `Edit::Speculate`.
        unsafe fn speculate(instruction: *mut Instruction);
        /// Gives a load the order of another, if that is a load, and the metadata that holds for its type too.
        unsafe fn copy_ordering_and_metadata(load: *mut Instruction, model: *const Instruction);
        /// 1 if a constant, or a lane of it, is +0.0, plus 2 if one is -0.0.
        fn signs_of_zeros(constant: &Value) -> u8;
        /// False if the argument is not `byval`.
        fn by_value_layout(
            function: &Function,
            index: u32,
            bytes: &mut u64,
            align: &mut u32,
        ) -> bool;
        /// Whether a value is an expression or an aggregate that a global variable's address is part of.
        fn holds_address(value: &Value) -> bool;
        /// Each type once for each way in which it is passed.
        unsafe fn passed_types(module: *mut Module) -> Vec<RawPassed>;
        /// See `Data::pass_whole_bytes`. A function whose type changes is replaced by a new one.
        unsafe fn pass_whole_bytes(module: *mut Module, chosen: &[RawPassed]);
        /// See `Edit::MakePlain`. The condition may be null.
        unsafe fn make_plain(atomic: *mut Instruction, condition: *mut Value);
        /// Rewrites their debug records where it can, in the order given, and then erases them.
        unsafe fn erase_instructions(addresses: &[usize]);
        /// Replaces a terminator. `to` must be a successor already, or else have no phis.
        unsafe fn branch_always(from: *mut BasicBlock, to: *mut BasicBlock);
        /// Merges a block into its successor, if it holds nothing but the branch there.
        unsafe fn bypass_if_empty(block: *mut BasicBlock);
        fn has_only_direct_callers(function: &Function) -> bool;
        /// Stores a level as metadata; if `is_uniform`, also marks a call `nodivergencesource`.
        unsafe fn annotate(instruction: *mut Instruction, level: &str, is_uniform: bool);
        fn remove_unreachable_blocks(function: Pin<&mut Function>);
        /// A new function in the same module, or null if a block's address is taken.
        fn copy_function(function: Pin<&mut Function>) -> *mut Function;
        /// Gives a function the blocks and attributes of its copy, which is left empty.
        unsafe fn take_body(function: Pin<&mut Function>, copy: *mut Function);
        /// Leaves it a body that does nothing.
        unsafe fn empty_function(function: *mut Function);
        /// Of the functions at these addresses, with their launch bounds and without names or debug info.
        unsafe fn structural_hash(functions: &[usize]) -> u64;
        /// Returns the verifier's complaint, if any.
        fn verify_function(function: &Function) -> String;
        /// Takes the addresses of loops' headers, inner ones first. A loop that LLVM cannot unroll stays.
        unsafe fn unroll_loops(function: Pin<&mut Function>, headers: &[usize], counts: &[u32]);
        /// `via` holds only phis and a branch, which from `from` always goes to `to`. No block is erased.
        unsafe fn thread_jump(from: *mut BasicBlock, via: *mut BasicBlock, to: *mut BasicBlock);
        /// The copy runs where the condition is false. No instruction is erased. Returns the branches
        /// that end the original's own preheader and its own exit. It must have one exit edge.
        unsafe fn clone_loop(header: *mut BasicBlock, condition: *mut Value) -> [usize; 2];
        /// See `Edit::CloneBody`.
        unsafe fn clone_body(start: *mut Instruction, condition: *mut Value);
        /// This and the next two take an argument or a load, and the first also a call. See `ir::Promise`.
        unsafe fn promise_range(value: *mut Value, least: i64, greatest: i64);
        unsafe fn promise_alignment(value: *mut Value, bytes: u32);
        unsafe fn promise_not_null(value: *mut Value);
        unsafe fn expect_trips(latch: *mut Instruction, trips: u32);
        /// Of the loops whose trips LLVM can bound.
        fn trip_bounds(function: Pin<&mut Function>) -> Vec<RawTripBound>;
        /// See `Edit::JoinVersion`.
        unsafe fn join_version(start: *mut Instruction, condition: *mut Value, name: &str);
        /// Whether it calls a function whose body may take its place.
        fn may_inline(instruction: &Instruction) -> bool;
        unsafe fn inline_call(call: *mut Instruction);
        /// See `Reshape::PrepareLoop`. This and the next two return the new block's branch.
        unsafe fn prepare_loop(header: *mut BasicBlock) -> *mut Instruction;
        unsafe fn split_edge(
            from: *mut BasicBlock,
            to: *mut BasicBlock,
            suffix: &str,
        ) -> *mut Instruction;
        unsafe fn insert_arm(
            before: *mut Instruction,
            condition: *mut Value,
            when: bool,
        ) -> *mut Instruction;
        /// Without its alias scopes and its loop metadata.
        unsafe fn copy_instruction(old: &Instruction, before: *mut Instruction)
        -> *mut Instruction;
        unsafe fn keep_rolled(latch: *mut Instruction);
        unsafe fn move_before(instructions: &[usize], before: *mut Instruction);
        /// Whether the alias scopes of two instructions say that they touch different memory.
        fn are_scoped_apart(a: &Instruction, b: &Instruction) -> bool;
        /// By the ranges of its operands.
        fn cannot_wrap(instruction: &Instruction, is_signed: bool) -> bool;
        /// How many of the low bits of an integer or a pointer are surely zero.
        fn trailing_zeros(function: &Function, value: &Value) -> u32;
        /// A bound on an unsigned integer, which saturates.
        fn greatest(function: &Function, value: &Value) -> u64;
        /// Whether two instructions differ only in their operands.
        fn is_same_operation(a: &Instruction, b: &Instruction) -> bool;
        /// The innermost function of its debug location; empty if it has none.
        fn inlined_from(instruction: &Instruction) -> String;
        fn is_native(atomic: &Instruction) -> bool;
        unsafe fn mark_native(atomic: *mut Instruction);
        /// Makes a `cmpxchg` relaxed, and for the device.
        unsafe fn relax(atomic: *mut Instruction);
        /// Null if it is only declared, or the linker may replace it by a different one.
        fn definition(module: &Module, name: &str) -> *const Function;
        unsafe fn mark_invariant(load: *mut Instruction);

        /// Asks `-opt-bisect-limit` and `-opt-disable`.
        fn host_allows(function: &Function, pass: &str) -> bool;
        fn wants_remarks(function: &Function, pass: &str) -> bool;
        /// `at` is a value of the function, or null.
        unsafe fn emit_remark(function: &Function, at: *const Value, remark: &Remark);
        fn diagnose(module: &Module, message: &str, is_error: bool);

        /// What debug info calls the variable at an address; empty if nothing does.
        unsafe fn variable_name(slot: *mut Value) -> String;
        fn short_name(symbol: &str) -> String;
        fn demangled(symbol: &str) -> String;
        /// The innermost line of this thread's stack dump, such as "Running pass 'X' on function '@f'".
        fn current_activity() -> String;
        fn known_gpus() -> Vec<String>;
        fn known_features() -> Vec<String>;
        /// Sets LLVM's own flags for the whole process. Returns the complaint, if there is one.
        fn parse_llvm_flags(flags: &[String]) -> String;
        /// The caller owns the result.
        fn create_target(gpu: &str, features: &str) -> *mut TargetMachine;
        /// Reads text or bitcode. The caller owns the result, which is null on an error.
        fn parse_module(
            context: Pin<&mut LLVMContext>,
            bytes: &[u8],
            name: &str,
            error: &mut String,
        ) -> *mut Module;
        /// Returns the verifier's complaint, if any. Debug info that is outdated or broken is dropped.
        fn verify_module(module: Pin<&mut Module>) -> String;
        /// Links, as internal, what the module needs from the library, and destroys the library.
        unsafe fn link_library(module: Pin<&mut Module>, library: *mut Module, output: &Output);
        /// Gives the module the target's triple, layout and function attributes.
        fn adopt_target(module: Pin<&mut Module>, target: &TargetMachine);
        /// Runs the IR stage and the back end.
        fn emit_ptx(
            module: Pin<&mut Module>,
            target: Pin<&mut TargetMachine>,
            session: &Session,
            output: &Output,
        );

        type MachineView;

        fn ir_function(self: &MachineView) -> &Function;
        fn snapshot(self: &MachineView) -> RawFunction;
        fn opcode(self: &MachineView, opcode: u32) -> RawOpcode;
        fn location(self: &MachineView, instruction: u32) -> RawLocation;
        /// Sound only if both have a memory operand, one of them stores, and the IR values that
        /// those operands name are of one iteration of every cycle.
        fn may_alias(self: &MachineView, a: u32, b: u32) -> bool;
        /// Whether they may point into one object, in any two iterations. Both must have a memory
        /// operand.
        fn may_share_object(self: &MachineView, a: u32, b: u32) -> bool;
        /// The copy takes the next number, and lies after its source until it is arranged.
        fn clone_instruction(self: Pin<&mut MachineView>, instruction: u32);
        /// The copy takes the next number, and lies in the entry block until it is arranged.
        fn create_copy(self: Pin<&mut MachineView>, from: u32, to: u32);
        /// Replaces a result by a new register, which takes the next number just as in a plan.
        fn redefine(self: Pin<&mut MachineView>, instruction: u32, from: u32);
        fn replace_use(self: Pin<&mut MachineView>, instruction: u32, from: u32, to: u32);
        fn replace_incoming(self: Pin<&mut MachineView>, phi: u32, block: u32, to: u32);
        fn erase(self: Pin<&mut MachineView>, instruction: u32);
        fn mark_early_clobber(self: Pin<&mut MachineView>, instruction: u32);
        fn forget_debug_value(self: Pin<&mut MachineView>, instruction: u32);
        /// Moves each instruction in turn to the end of the block.
        fn arrange(self: Pin<&mut MachineView>, block: u32, order: &[u32]);
        /// Makes the printer put `.pragma "nounroll"` on the loop that a block closes.
        fn forbid_unrolling(self: Pin<&mut MachineView>, latch: u32);
        fn clear_kill_flags(self: Pin<&mut MachineView>);
    }
}
