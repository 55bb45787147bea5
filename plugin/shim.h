// What Rust asks of LLVM beyond its C API. src/llvm/bridge.rs declares the other side, and says
// what each function does. Nothing in plugin/ makes a decision.

#pragma once

#include "rust/cxx.h"

#include <memory>
#include <unordered_map>
#include <vector>

namespace llvm {
class AAResults;
class BasicBlock;
class Function;
class GlobalVariable;
class Instruction;
class LLVMContext;
class MachineBasicBlock;
class MachineFunction;
class MachineInstr;
class MachineMemOperand;
class MCInstPrinter;
class Module;
class TargetMachine;
class Type;
class Value;
} // namespace llvm

namespace heddle {

struct InstructionFacts;
struct Output;
struct RawFunction;
struct RawLocation;
struct RawOpcode;
struct RawOrigin;
struct RawPassed;
struct RawSubstitution;
struct RawTripBound;
struct Remark;
struct Session;
struct VariableFacts;

// passes.cpp

void write_plugin_info(uint8_t *Info);

/// While this lives, code generation that this thread sets up belongs to the given session.
class SessionScope {
public:
  /// A pipeline that has already run the IR passes that it wants gets only the required ones.
  SessionScope(const Session &S, bool HasOwnIrPasses);
  ~SessionScope();

  const Session &S;
  const bool HasOwnIrPasses;

private:
  const SessionScope *Outer;
};

// ir.cpp

InstructionFacts instruction_facts(const llvm::Instruction &I);
rust::String gpu_of(const llvm::TargetMachine &TM);
rust::String features_of(const llvm::TargetMachine &TM);
bool fuses_all(const llvm::TargetMachine *TM);
bool forces_fusion();
int32_t division_precision();
int32_t root_precision();
void fix_arithmetic(llvm::Function &F);
/// Has instruction selection honour `fix_arithmetic`, in the function that it comes to next.
class FusionScreen {
public:
  explicit FusionScreen(llvm::TargetMachine &TM);
  void enter(const llvm::Function &F);
  void leave();

private:
  llvm::TargetMachine &TM;
  const bool FusesAll;
};
void set_asm_text(llvm::Instruction *Call, rust::Str Text);
void mark_pure(llvm::Instruction *Call);
bool by_value_layout(const llvm::Function &F, uint32_t Index, uint64_t &Bytes, uint32_t &Align);
bool are_scoped_apart(const llvm::Instruction &A, const llvm::Instruction &B);
bool cannot_wrap(const llvm::Instruction &I, bool IsSigned);
uint32_t trailing_zeros(const llvm::Function &F, const llvm::Value &V);
uint64_t greatest(const llvm::Function &F, const llvm::Value &V);
bool is_same_operation(const llvm::Instruction &A, const llvm::Instruction &B);
rust::String inlined_from(const llvm::Instruction &I);
bool is_native(const llvm::Instruction &Atomic);
void mark_native(llvm::Instruction *Atomic);
void relax(llvm::Instruction *Atomic);
const llvm::Function *definition(const llvm::Module &M, rust::Str Name);
void mark_invariant(llvm::Instruction *Load);
void move_before(rust::Slice<const size_t> Addresses, llvm::Instruction *Before);
/// Alias scopes may hold only where an access was: within one trip, or one inlined call.
void dropScopes(llvm::Instruction &I);
void drop_flags(llvm::Instruction *I);
void speculate(llvm::Instruction *I);
void copy_ordering_and_metadata(llvm::Instruction *New, const llvm::Instruction *Old);
void erase_instructions(rust::Slice<const size_t> Addresses);
void branch_always(llvm::BasicBlock *From, llvm::BasicBlock *To);
void bypass_if_empty(llvm::BasicBlock *Block);
bool has_only_direct_callers(const llvm::Function &F);
void annotate(llvm::Instruction *I, rust::Str Level, bool IsUniform);
void remove_unreachable_blocks(llvm::Function &F);
bool host_allows(const llvm::Function &F, rust::Str Pass);
bool wants_remarks(const llvm::Function &F, rust::Str Pass);
void emit_remark(const llvm::Function &F, const llvm::Value *At, const Remark &R);
void diagnose(const llvm::Module &M, rust::Str Message, bool IsError);
rust::String variable_name(llvm::Value *Slot);
rust::String short_name(rust::Str Symbol);
rust::String demangled(rust::Str Symbol);

// constants.cpp

VariableFacts variable_facts(const llvm::GlobalVariable &GV);
bool constant_offset(const llvm::Function &F, const llvm::Value &Pointer, int64_t &Offset);
llvm::Value *integer(llvm::Type *Ty, int64_t Number);
llvm::Value *contents(llvm::GlobalVariable *GV, uint64_t Offset, llvm::Type *Ty);
llvm::GlobalVariable *global_copy(llvm::GlobalVariable *GV);
void clear_if_unused(llvm::GlobalVariable *GV);
bool holds_bit(const llvm::Value &V);
bool holds_address(const llvm::Value &V);
uint8_t signs_of_zeros(const llvm::Value &V);
void spell_out(llvm::GlobalVariable *GV);

// signatures.cpp

rust::Vec<RawPassed> passed_types(llvm::Module *M);
void pass_whole_bytes(llvm::Module *M, rust::Slice<const RawPassed> Chosen);

// substitution.cpp

bool substitute(llvm::MachineFunction &MF, const rust::Vec<RawSubstitution> &Table);

// mechanisms.cpp

llvm::Function *copy_function(llvm::Function &F);
void take_body(llvm::Function &F, llvm::Function *Copy);
void empty_function(llvm::Function *F);
uint64_t structural_hash(rust::Slice<const size_t> Functions);
rust::String verify_function(const llvm::Function &F);
void unroll_loops(llvm::Function &F, rust::Slice<const size_t> Headers,
                  rust::Slice<const uint32_t> Counts);
void thread_jump(llvm::BasicBlock *From, llvm::BasicBlock *Via, llvm::BasicBlock *To);
std::array<size_t, 2> clone_loop(llvm::BasicBlock *Header, llvm::Value *Condition);
void clone_body(llvm::Instruction *Start, llvm::Value *Condition);
bool may_inline(const llvm::Instruction &I);
void inline_call(llvm::Instruction *Call);
llvm::Instruction *prepare_loop(llvm::BasicBlock *Header);
llvm::Instruction *split_edge(llvm::BasicBlock *From, llvm::BasicBlock *To, rust::Str Suffix);
llvm::Instruction *insert_arm(llvm::Instruction *Before, llvm::Value *Condition, bool When);
llvm::Instruction *copy_instruction(const llvm::Instruction &Old, llvm::Instruction *Before);
bool hasFixedUnrolling(const llvm::Instruction &Latch);
void keep_rolled(llvm::Instruction *Latch);
void make_plain(llvm::Instruction *Atomic, llvm::Value *Condition);

// versions.cpp

void promise_range(llvm::Value *V, int64_t Least, int64_t Greatest);
void promise_alignment(llvm::Value *V, uint32_t Bytes);
void promise_not_null(llvm::Value *V);
void expect_trips(llvm::Instruction *Latch, uint32_t Trips);
int64_t expectedTrips(const llvm::Instruction &Latch);
rust::Vec<RawTripBound> trip_bounds(llvm::Function &F);
void join_version(llvm::Instruction *Start, llvm::Value *Condition, rust::Str Name);

// codegen.cpp

rust::String current_activity();
rust::Vec<rust::String> known_gpus();
rust::Vec<rust::String> known_features();
rust::String parse_llvm_flags(rust::Slice<const rust::String> Flags);
llvm::TargetMachine *create_target(rust::Str Gpu, rust::Str Features);
llvm::Module *parse_module(llvm::LLVMContext &Context, rust::Slice<const uint8_t> Bytes,
                           rust::Str Name, rust::String &Error);
rust::String verify_module(llvm::Module &M);
void link_library(llvm::Module &M, llvm::Module *Library, const Output &Out);
void adopt_target(llvm::Module &M, const llvm::TargetMachine &TM);
void emit_ptx(llvm::Module &M, llvm::TargetMachine &TM, const Session &S, const Output &Out);
bool respellSourcePaths(llvm::Module &M);
void emitCopyToFile(const llvm::Module &M, const std::string &Pass, const std::string &Path);

// machine.cpp

/// Where instruction selection put each access. A copy of an access shares its memory operand.
class Origins {
public:
  void record(const llvm::MachineFunction &MF);
  RawOrigin find(const llvm::MachineMemOperand *Operand) const;

private:
  struct Place {
    uint32_t Block, Access;
  };
  std::unordered_map<const llvm::MachineMemOperand *, Place> Places;
};

/// One machine function, with its blocks and instructions numbered for Rust.
class MachineView {
public:
  MachineView(llvm::MachineFunction &MF, llvm::AAResults &AA, const Origins &Selected,
              const llvm::MCInstPrinter &Printer);

  const llvm::Function &ir_function() const;
  RawFunction snapshot() const;
  RawOpcode opcode(uint32_t Opcode) const;
  RawLocation location(uint32_t Instr) const;
  bool may_alias(uint32_t A, uint32_t B) const;
  bool may_share_object(uint32_t A, uint32_t B) const;

  void clone_instruction(uint32_t Instr);
  void create_copy(uint32_t From, uint32_t To);
  void redefine(uint32_t Instr, uint32_t From);
  void replace_use(uint32_t Instr, uint32_t From, uint32_t To);
  void replace_incoming(uint32_t Phi, uint32_t Block, uint32_t To);
  void erase(uint32_t Instr);
  void mark_early_clobber(uint32_t Instr);
  void forget_debug_value(uint32_t Instr);
  void arrange(uint32_t Block, rust::Slice<const uint32_t> Order);
  void forbid_unrolling(uint32_t Latch);
  void clear_kill_flags();

private:
  llvm::MachineFunction &MF;
  llvm::AAResults &AA;
  const Origins &Selected;
  const llvm::MCInstPrinter &Printer;
  std::vector<llvm::MachineBasicBlock *> Blocks;
  std::vector<llvm::MachineInstr *> Instrs;
};

} // namespace heddle
