// What a specialised version of a kernel needs: promises about values, its loops' trips, and a way back into the kernel.

#include "bridge.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ProfDataUtils.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace heddle {
namespace {

Metadata *number(LLVMContext &Context, unsigned Bits, uint64_t Value) {
  return ConstantAsMetadata::get(ConstantInt::get(Type::getIntNTy(Context, Bits), Value));
}

SmallVector<AllocaInst *> staticSlots(Function &F) {
  SmallVector<AllocaInst *> Slots;
  for (Instruction &I : F.getEntryBlock())
    if (auto *Slot = dyn_cast<AllocaInst>(&I); Slot && Slot->isStaticAlloca())
      Slots.push_back(Slot);
  return Slots;
}

/// Whether code that never runs with another's may use that one's slot for its own.
bool mayShare(const AllocaInst *A, const AllocaInst *B) {
  auto HasMarks = [](const AllocaInst *Slot) { return any_of(Slot->users(), IsaPred<LifetimeIntrinsic>); };
  const DataLayout &DL = A->getDataLayout();
  return A->getType() == B->getType() && A->getAllocationSize(DL) == B->getAllocationSize(DL) &&
         HasMarks(A) == HasMarks(B);
}

} // namespace

void promise_range(Value *V, int64_t Least, int64_t Greatest) {
  unsigned Bits = V->getType()->getIntegerBitWidth();
  ConstantRange Range(APInt(Bits, Least, /*isSigned=*/true), APInt(Bits, Greatest, true) + 1);
  LLVMContext &Context = V->getContext();
  if (auto *Load = dyn_cast<LoadInst>(V))
    return Load->setMetadata(LLVMContext::MD_range, MDBuilder(Context).createRange(Range.getLower(), Range.getUpper()));
  auto *Call = dyn_cast<CallInst>(V);
  if (auto Old = Call ? Call->getRange() : cast<Argument>(V)->getRange())
    Range = Range.intersectWith(*Old);
  if (Range.isEmptySet())
    return;
  Attribute Promise = Attribute::get(Context, Attribute::Range, Range);
  Call ? Call->addRetAttr(Promise) : cast<Argument>(V)->addAttr(Promise);
}

void promise_alignment(Value *V, uint32_t Bytes) {
  LLVMContext &Context = V->getContext();
  if (V->getPointerAlignment(isa<Argument>(V) ? cast<Argument>(V)->getParent()->getDataLayout()
                                              : cast<LoadInst>(V)->getDataLayout()) >= Bytes)
    return;
  if (auto *Load = dyn_cast<LoadInst>(V))
    Load->setMetadata(LLVMContext::MD_align, MDNode::get(Context, number(Context, 64, Bytes)));
  else
    cast<Argument>(V)->addAttr(Attribute::getWithAlignment(Context, Align(Bytes)));
}

void promise_not_null(Value *V) {
  if (auto *Load = dyn_cast<LoadInst>(V))
    Load->setMetadata(LLVMContext::MD_nonnull, MDNode::get(V->getContext(), {}));
  else
    cast<Argument>(V)->addAttr(Attribute::NonNull);
}

void expect_trips(Instruction *Latch, uint32_t Trips) {
  LLVMContext &Context = Latch->getContext();
  MDNode *Mark = MDNode::get(Context, {MDString::get(Context, LLVMLoopEstimatedTripCount), number(Context, 32, Trips)});
  Latch->setMetadata(LLVMContext::MD_loop,
                     makePostTransformationMetadata(Context, Latch->getMetadata(LLVMContext::MD_loop),
                                                    {LLVMLoopEstimatedTripCount}, {Mark}));
}

int64_t expectedTrips(const Instruction &Latch) {
  MDNode *Mark = findOptionMDForLoopID(Latch.getMetadata(LLVMContext::MD_loop), LLVMLoopEstimatedTripCount);
  auto *Trips = Mark && Mark->getNumOperands() == 2 ? mdconst::dyn_extract<ConstantInt>(Mark->getOperand(1)) : nullptr;
  return Trips ? int64_t(Trips->getLimitedValue(UINT32_MAX)) : -1;
}

rust::Vec<RawTripBound> trip_bounds(Function &F) {
  LoopAnalyses Analyses(F);
  auto &[DT, LI, AC, Libraries, TLI, SE] = Analyses;
  rust::Vec<RawTripBound> Bounds;
  for (Loop *L : LI.getLoopsInPreorder())
    if (unsigned Most = SE.getSmallConstantMaxTripCount(L)) {
      BasicBlock *Latch = L->getLoopLatch();
      bool IsExact = Latch && L->isLoopExiting(Latch) && SE.getSmallConstantTripCount(L, Latch) == Most;
      Bounds.push_back({reinterpret_cast<size_t>(L->getHeader()), Most, IsExact});
    }
  return Bounds;
}

void join_version(Instruction *Start, Value *Condition, rust::Str Name) {
  BasicBlock *Test = Start->getParent();
  Function &F = *Test->getParent(), &Version = *F.getParent()->getFunction(fromRust(Name));
  SmallVector<AllocaInst *> Free = staticSlots(F);
  BasicBlock *General = SplitBlock(Test, Start, (DominatorTree *)nullptr, nullptr, nullptr, "general");
  auto Home = F.getEntryBlock().begin();
  for (AllocaInst *Slot : Free)
    if (Slot->getParent() == General)
      Slot->moveBefore(Home);

  ValueToValueMapTy Map;
  for (auto [Old, New] : zip(Version.args(), F.args()))
    Map[&Old] = &New;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock &Block : Version) {
    Map[&Block] = Blocks.emplace_back(CloneBasicBlock(&Block, Map, ".fast"));
    Blocks.back()->insertInto(&F, General);
  }
  remapIntoOtherFunction(Blocks, Map);
  for (AllocaInst *Original : staticSlots(Version)) {
    auto *Slot = cast<AllocaInst>(Map[Original]);
    auto Twin = find_if(Free, [&](AllocaInst *Other) { return mayShare(Slot, Other); });
    if (Twin == Free.end()) {
      Slot->moveBefore(F.getEntryBlock().begin());
      continue;
    }
    (*Twin)->setAlignment(std::max(Slot->getAlign(), (*Twin)->getAlign()));
    Slot->replaceAllUsesWith(*Twin);
    Slot->eraseFromParent();
    Free.erase(Twin);
  }
  ReplaceInstWithInst(Test->getTerminator(), BranchInst::Create(Blocks.front(), General, Condition));
}

} // namespace heddle
