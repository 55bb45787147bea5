// IR queries, edits and diagnostics that LLVM's C API lacks.

#include "bridge.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScopedNoAliasAA.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

#include <mutex>

using namespace llvm;

namespace heddle {

InstructionFacts instruction_facts(const Instruction &I) {
  InstructionFacts Facts{};
  Facts.has_side_effects = I.mayHaveSideEffects() || I.isEHPad();
  Facts.reads_memory = I.mayReadFromMemory();
  Facts.is_ordered = I.isVolatile() || I.isAtomic();
  Facts.holds_bit = holds_bit(I);
  Facts.is_invariant = I.hasMetadata(LLVMContext::MD_invariant_load);
  Facts.expected_trips = -1;
  if (MDNode *Loop = I.getMetadata(LLVMContext::MD_loop)) {
    Facts.loop_must_progress = findOptionMDForLoopID(Loop, "llvm.loop.mustprogress");
    Facts.expected_trips = expectedTrips(I);
  }
  Facts.has_fixed_unrolling = I.isTerminator() && hasFixedUnrolling(I);
  if (auto *Switch = dyn_cast<SwitchInst>(&I))
    if (Switch->getCondition()->getType()->getIntegerBitWidth() <= 64)
      for (auto Case : Switch->cases())
        Facts.cases.push_back(Case.getCaseValue()->getSExtValue());
  const DataLayout &DL = I.getDataLayout();
  if (isa<LoadInst, StoreInst>(I))
    Facts.bytes = DL.getTypeStoreSize(getLoadStoreType(&I)).getKnownMinValue();
  if (I.getType()->isAggregateType() && I.getType()->isSized())
    Facts.aggregate_bytes = std::min<uint64_t>(DL.getTypeAllocSize(I.getType()).getKnownMinValue(), UINT16_MAX);
  if (isa<VAArgInst>(I)) {
    Facts.bytes = DL.getTypeAllocSize(I.getType()).getKnownMinValue();
    Facts.align = DL.getABITypeAlign(I.getType()).value();
  }
  if (const auto *Slot = dyn_cast<AllocaInst>(&I); Slot && Slot->isStaticAlloca()) {
    Facts.is_static = true;
    Facts.bytes = Slot->getAllocationSize(DL).value_or(TypeSize::getZero()).getKnownMinValue();
  }
  if (isa<GetElementPtrInst>(I))
    for (auto Index = gep_type_begin(I); Index != gep_type_end(I); ++Index) {
      StructType *Struct = Index.getStructTypeOrNull();
      Facts.index_scales.push_back(
          Struct ? 0 : Index.getSequentialElementStride(DL).getKnownMinValue());
      if (Struct)
        Facts.field_offsets += DL.getStructLayout(Struct)->getElementOffset(
            cast<Constant>(Index.getOperand())->getUniqueInteger().getZExtValue());
    }
  if (const auto *Call = dyn_cast<CallBase>(&I)) {
    if (const auto *Bytes = dyn_cast<MemIntrinsic>(Call))
      Facts.align = Bytes->getDestAlign().valueOrOne().value();
    if (const auto *Copy = dyn_cast<MemTransferInst>(Call))
      Facts.align = std::min<uint32_t>(Facts.align, Copy->getSourceAlign().valueOrOne().value());
    Facts.writes_memory = !Call->onlyReadsMemory() && !Call->onlyAccessesInaccessibleMemory();
    if (any_of(Call->args(), [](const Value *Argument) { return Argument->getType()->isPointerTy(); }))
      for (unsigned Index = 0; Index != Call->arg_size(); ++Index)
        Facts.arguments.push_back(Call->isByValArgument(Index)  ? RawHandling::Copied
                                  : !Call->doesNotCapture(Index) ? RawHandling::Unknown
                                  : Call->onlyReadsMemory(Index) ? RawHandling::Read
                                                                 : RawHandling::Borrowed);
    Facts.is_convergent = Call->isConvergent();
    Facts.adds_no_divergence = Call->hasFnAttr(Attribute::NoDivergenceSource);
    if (const auto *Asm = dyn_cast<InlineAsm>(Call->getCalledOperand()))
      Facts.has_side_effects |= Asm->hasSideEffects();
  }
  return Facts;
}

rust::String gpu_of(const TargetMachine &TM) { return toRust(TM.getTargetCPU()); }

rust::String features_of(const TargetMachine &TM) { return toRust(TM.getTargetFeatureString()); }

bool fuses_all(const TargetMachine *TM) {
  if (TM)
    return TM->Options.AllowFPOpFusion == FPOpFusion::Fast;
  return cl::getRegisteredOptions().count("fp-contract") &&
         codegen::getFuseFPOps() == FPOpFusion::Fast;
}

template <typename Held> int32_t givenFlag(StringRef Name) {
  auto *Flag = static_cast<cl::opt<Held> *>(cl::getRegisteredOptions().lookup(Name));
  return Flag && Flag->getNumOccurrences() ? int32_t(Flag->getValue()) : -1;
}

// LLVM keeps the first in an enum of that width.
int32_t division_precision() { return givenFlag<unsigned>("nvptx-prec-divf32"); }
int32_t root_precision() { return givenFlag<bool>("nvptx-prec-sqrtf32"); }

bool forces_fusion() {
  auto *Level = static_cast<cl::opt<unsigned> *>(cl::getRegisteredOptions().lookup("nvptx-fma-level"));
  return Level && Level->getNumOccurrences() && *Level > 0;
}

constexpr StringLiteral FixedArithmetic = "heddle-fixed-arithmetic";

void fix_arithmetic(Function &F) {
  for (Instruction &I : instructions(F))
    if (isa<FPMathOperator>(I)) {
      // `pow` needs its flags to be compiled at all.
      auto *Call = dyn_cast<CallInst>(&I);
      bool IsPower = Call && Call->getIntrinsicID() == Intrinsic::pow;
      FastMathFlags Kept = IsPower ? I.getFastMathFlags() : FastMathFlags();
      Kept.setApproxFunc(I.hasApproxFunc());
      Kept.setAllowContract(false);
      Kept.setAllowReassoc(false);
      I.copyFastMathFlags(Kept);
    }
  for (StringRef Name : {"no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math"})
    F.removeFnAttr(Name);
  F.addFnAttr(FixedArithmetic);
}

FusionScreen::FusionScreen(TargetMachine &TM) : TM(TM), FusesAll(fuses_all(&TM)) {}

void FusionScreen::enter(const Function &F) {
  leave();
  if (FusesAll && F.hasFnAttribute(FixedArithmetic))
    TM.Options.AllowFPOpFusion = FPOpFusion::Standard;
}

void FusionScreen::leave() {
  if (FusesAll)
    TM.Options.AllowFPOpFusion = FPOpFusion::Fast;
}

void set_asm_text(Instruction *I, rust::Str Text) {
  auto *Call = cast<CallBase>(I);
  auto *Old = cast<InlineAsm>(Call->getCalledOperand());
  Call->setCalledOperand(InlineAsm::get(Old->getFunctionType(), fromRust(Text),
                                        Old->getConstraintString(), Old->hasSideEffects(),
                                        Old->isAlignStack(), Old->getDialect(), Old->canThrow()));
}

void mark_pure(Instruction *I) {
  auto *Call = cast<CallBase>(I);
  Call->setDoesNotAccessMemory();
  Call->setDoesNotThrow();
  Call->addFnAttr(Attribute::WillReturn);
}

bool by_value_layout(const Function &F, uint32_t Index, uint64_t &Bytes, uint32_t &Align) {
  Type *Ty = F.getParamByValType(Index);
  if (!Ty)
    return false;
  Bytes = F.getDataLayout().getTypeAllocSize(Ty);
  Align = F.getParamAlign(Index).value_or(F.getDataLayout().getABITypeAlign(Ty)).value();
  return true;
}

bool are_scoped_apart(const Instruction &A, const Instruction &B) {
  AAMDNodes Ours = A.getAAMetadata(), Theirs = B.getAAMetadata();
  return !ScopedNoAliasAAResult::mayAliasInScopes(Ours.Scope, Theirs.NoAlias) ||
         !ScopedNoAliasAAResult::mayAliasInScopes(Theirs.Scope, Ours.NoAlias);
}

bool cannot_wrap(const Instruction &I, bool IsSigned) {
  auto RangeOf = [&](unsigned Index) {
    return computeConstantRangeIncludingKnownBits(I.getOperand(Index), IsSigned, I.getDataLayout());
  };
  auto Kind = IsSigned ? OverflowingBinaryOperator::NoSignedWrap
                       : OverflowingBinaryOperator::NoUnsignedWrap;
  return ConstantRange::makeGuaranteedNoWrapRegion(cast<BinaryOperator>(I).getOpcode(), RangeOf(1),
                                                   Kind)
      .contains(RangeOf(0));
}

uint32_t trailing_zeros(const Function &F, const Value &V) {
  return computeKnownBits(&V, F.getDataLayout()).countMinTrailingZeros();
}

uint64_t greatest(const Function &F, const Value &V) {
  return computeConstantRangeIncludingKnownBits(&V, /*ForSigned=*/false, F.getDataLayout())
      .getUnsignedMax()
      .getLimitedValue();
}

bool is_same_operation(const Instruction &A, const Instruction &B) {
  return A.isSameOperationAs(&B) && A.hasSameSubclassOptionalData(&B) &&
         all_of(Metadata::PoisonGeneratingIDs,
                [&](unsigned Kind) { return A.getMetadata(Kind) == B.getMetadata(Kind); });
}

rust::String inlined_from(const Instruction &I) {
  return I.getDebugLoc() ? toRust(I.getDebugLoc()->getScope()->getSubprogram()->getName()) : "";
}

constexpr StringLiteral Native = "heddle.native";

bool is_native(const Instruction &Atomic) { return Atomic.hasMetadata(Native); }

void mark_native(Instruction *Atomic) {
  Atomic->setMetadata(Native, MDNode::get(Atomic->getContext(), {}));
}

void relax(Instruction *Atomic) {
  auto *Exchange = cast<AtomicCmpXchgInst>(Atomic);
  Exchange->setSuccessOrdering(AtomicOrdering::Monotonic);
  Exchange->setFailureOrdering(AtomicOrdering::Monotonic);
  Exchange->setSyncScopeID(Atomic->getContext().getOrInsertSyncScopeID("device"));
}

const Function *definition(const Module &M, rust::Str Name) {
  const Function *F = M.getFunction(fromRust(Name));
  return F && !F->isDeclaration() && !F->isInterposable() ? F : nullptr;
}

void mark_invariant(Instruction *Load) {
  Load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(Load->getContext(), {}));
}

void move_before(rust::Slice<const size_t> Addresses, Instruction *Before) {
  for (size_t Address : Addresses) {
    auto *I = reinterpret_cast<Instruction *>(Address);
    I->moveBefore(Before->getIterator());
    dropScopes(*I);
  }
}

void dropScopes(Instruction &I) {
  I.setMetadata(LLVMContext::MD_alias_scope, nullptr);
  I.setMetadata(LLVMContext::MD_noalias, nullptr);
}

void drop_flags(Instruction *I) {
  I->dropPoisonGeneratingFlags();
  I->setMetadata(LLVMContext::MD_invariant_load, nullptr);
}

void speculate(Instruction *I) { I->dropUBImplyingAttrsAndMetadata(); }

void copy_ordering_and_metadata(Instruction *New, const Instruction *Old) {
  auto *Load = cast<LoadInst>(New);
  const auto *Model = dyn_cast<LoadInst>(Old);
  if (!Model)
    return;
  Load->setVolatile(Model->isVolatile());
  Load->setAtomic(Model->getOrdering(), Model->getSyncScopeID());
  copyMetadataForLoad(*Load, *Model);
}

void erase_instructions(rust::Slice<const size_t> Addresses) {
  auto Dead = map_range(Addresses, [](size_t At) { return reinterpret_cast<Instruction *>(At); });
  for (Instruction *I : Dead)
    salvageDebugInfo(*I);
  for (Instruction *I : Dead) {
    I->replaceAllUsesWith(PoisonValue::get(I->getType()));
    I->eraseFromParent();
  }
}

void branch_always(BasicBlock *From, BasicBlock *To) {
  Instruction *Old = From->getTerminator();
  bool KeptOne = false;
  for (BasicBlock *Successor : successors(Old))
    if (Successor != To || std::exchange(KeptOne, true))
      Successor->removePredecessor(From, /*KeepOneInputPHIs=*/true);
  BranchInst::Create(To, Old->getIterator())->setDebugLoc(Old->getDebugLoc());
  Old->eraseFromParent();
}

void bypass_if_empty(BasicBlock *Block) {
  if (isa<BranchInst>(Block->front()) && Block->getSingleSuccessor() && !Block->isEntryBlock() &&
      !Block->hasAddressTaken())
    TryToSimplifyUncondBranchFromEmptyBlock(Block);
}

bool has_only_direct_callers(const Function &F) {
  return F.hasLocalLinkage() && !F.hasAddressTaken();
}

void annotate(Instruction *I, rust::Str Level, bool IsUniform) {
  LLVMContext &Context = I->getContext();
  I->setMetadata("heddle.uniformity",
                 MDNode::get(Context, MDString::get(Context, fromRust(Level))));
  if (auto *Call = dyn_cast<CallBase>(I); Call && IsUniform)
    Call->addFnAttr(Attribute::NoDivergenceSource);
}

void remove_unreachable_blocks(Function &F) {
  EliminateUnreachableBlocks(F, /*DTU=*/nullptr, /*KeepOneInputPHIs=*/true);
}

bool host_allows(const Function &F, rust::Str Pass) {
  OptPassGate &Gate = F.getContext().getOptPassGate();
  return !Gate.isEnabled() ||
         Gate.shouldRunPass(fromRust(Pass), ("function (" + F.getName() + ")").str());
}

bool wants_remarks(const Function &F, rust::Str Pass) {
  LLVMContext &Context = F.getContext();
  return Context.getLLVMRemarkStreamer() ||
         Context.getDiagHandlerPtr()->isAnyRemarkEnabled(fromRust(Pass));
}

/// A remark keeps the bare pointer to its pass's name, and hosts may keep the remark.
static const char *intern(StringRef Name) {
  static std::mutex Lock;
  static StringSet<> Names;
  std::lock_guard<std::mutex> Guard(Lock);
  return Names.insert(Name).first->getKeyData();
}

template <typename Kind>
static void emit(const Function &F, const Instruction *At, const Remark &R) {
  DiagnosticLocation Where = At && At->getDebugLoc() ? DiagnosticLocation(At->getDebugLoc())
                                                     : DiagnosticLocation(F.getSubprogram());
  Kind Diagnostic(intern(fromRust(R.pass)), fromRust(R.name), Where,
                  At ? At->getParent() : &F.getEntryBlock());
  F.getContext().diagnose(Diagnostic << fromRust(R.message));
}

void emit_remark(const Function &F, const Value *Where, const Remark &R) {
  const auto *At = dyn_cast_or_null<Instruction>(Where);
  if (R.kind == RemarkKind::Passed)
    emit<OptimizationRemark>(F, At, R);
  else if (R.kind == RemarkKind::Missed)
    emit<OptimizationRemarkMissed>(F, At, R);
  else
    emit<OptimizationRemarkAnalysis>(F, At, R);
}

void diagnose(const Module &M, rust::Str Message, bool IsError) {
  M.getContext().diagnose(
      DiagnosticInfoGeneric(Twine(fromRust(Message)), IsError ? DS_Error : DS_Warning));
}

rust::String variable_name(Value *Slot) {
  SmallVector<DbgVariableRecord *> Records;
  findDbgUsers(Slot, Records);
  for (const DbgVariableRecord *Record : Records)
    if (!Record->isDbgValue())
      return toRust(Record->getVariable()->getName());
  return "";
}

rust::String short_name(rust::Str Symbol) {
  std::string Mangled(Symbol);
  ItaniumPartialDemangler Demangler;
  if (Demangler.partialDemangle(Mangled.c_str()) || !Demangler.isFunction())
    return toRust(Mangled);
  std::unique_ptr<char, decltype(&std::free)> Name(Demangler.getFunctionBaseName(nullptr, nullptr),
                                                   std::free);
  return toRust(Name.get());
}

rust::String demangled(rust::Str Symbol) { return toRust(demangle(fromRust(Symbol))); }

} // namespace heddle
