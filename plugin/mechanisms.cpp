// LLVM's own utilities for copying and hashing functions, splitting blocks, threading jumps, lowering atomics,
// inlining, and unrolling and cloning loops.

#include "bridge.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace heddle {

/// The links between stores and their debug records must not lead out of a function.
static void remapIntoOtherFunction(ArrayRef<BasicBlock *> Blocks, ValueToValueMapTy &Map) {
  remapInstructionsInBlocks(Blocks, Map);
  DenseMap<DIAssignID *, DIAssignID *> Links;
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : *Block)
      at::remapAssignID(Links, I);
}

Function *copy_function(Function &F) {
  if (any_of(F, [](BasicBlock &Block) { return Block.hasAddressTaken(); }))
    return nullptr;
  // CloneFunction would copy the debug info too, and the blocks could then not move back.
  Function *Copy =
      Function::Create(F.getFunctionType(), F.getLinkage(), F.getAddressSpace(), "", F.getParent());
  Copy->copyAttributesFrom(&F);
  Copy->setSubprogram(F.getSubprogram());
  ValueToValueMapTy Map;
  for (auto [Old, New] : zip(F.args(), Copy->args()))
    Map[&Old] = &New;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock &Block : F)
    Map[&Block] = Blocks.emplace_back(CloneBasicBlock(&Block, Map, "", Copy));
  remapIntoOtherFunction(Blocks, Map);
  return Copy;
}

void take_body(Function &F, Function *Copy) {
  for (BasicBlock &Block : F)
    Block.dropAllReferences();
  F.erase(F.begin(), F.end());
  F.splice(F.end(), Copy);
  for (auto [Old, New] : zip(F.args(), Copy->args()))
    New.replaceAllUsesWith(&Old);
  F.setAttributes(Copy->getAttributes());
}

void empty_function(Function *F) {
  F->dropAllReferences();
  new UnreachableInst(F->getContext(), BasicBlock::Create(F->getContext(), "", F));
}

uint64_t structural_hash(rust::Slice<const size_t> Functions) {
  SmallVector<stable_hash> Parts;
  for (size_t At : Functions) {
    const Function &F = *reinterpret_cast<const Function *>(At);
    Parts.push_back(StructuralHash(F, /*DetailedHash=*/true));
    // That leaves out attributes, and the text of asm.
    for (Attribute A : F.getAttributes().getFnAttrs())
      if (A.isStringAttribute() && A.getKindAsString().starts_with("nvvm."))
        Parts.push_back(xxh3_64bits(A.getAsString()));
    for (const Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        Parts.push_back(xxh3_64bits(cast<InlineAsm>(Call->getCalledOperand())->getAsmString()));
  }
  return stable_hash_combine(Parts);
}

rust::String verify_function(const Function &F) {
  std::string Text;
  raw_string_ostream OS(Text);
  verifyFunction(F, &OS);
  return toRust(StringRef(Text).rtrim());
}

/// Scalar evolution and all that it rests on, outside a pass manager.
struct LoopAnalyses {
  DominatorTree DT;
  LoopInfo LI;
  AssumptionCache AC;
  TargetLibraryInfoImpl Libraries;
  TargetLibraryInfo TLI;
  ScalarEvolution SE;

  explicit LoopAnalyses(Function &F)
      : DT(F), LI(DT), AC(F), Libraries(F.getParent()->getTargetTriple()), TLI(Libraries, &F),
        SE(F, TLI, AC, DT, LI) {}
};

void unroll_loops(Function &F, rust::Slice<const size_t> Headers,
                  rust::Slice<const uint32_t> Counts) {
  LoopAnalyses Analyses(F);
  auto &[DT, LI, AC, Libraries, TLI, SE] = Analyses;
  TargetTransformInfo TTI(F.getDataLayout());

  SmallVector<WeakVH> Pending;
  for (size_t At : Headers)
    Pending.emplace_back(reinterpret_cast<BasicBlock *>(At));
  for (auto [Handle, Count] : zip(Pending, Counts)) {
    auto *Header = cast_or_null<BasicBlock>(Handle);
    if (!Header || !LI.isLoopHeader(Header))
      continue;
    Loop *Nest = LI.getLoopFor(Header)->getOutermostLoop();
    simplifyLoop(Nest, &DT, &LI, &SE, &AC, nullptr, /*PreserveLCSSA=*/false);
    Loop *L = LI.getLoopFor(Header);
    formLCSSARecursively(*L->getOutermostLoop(), DT, &LI, &SE);
    UnrollLoopOptions Options{};
    Options.Count = Count;
    Options.Force = true;
    UnrollLoop(L, Options, &LI, &SE, &DT, &AC, &TTI, /*ORE=*/nullptr, /*PreserveLCSSA=*/true);
  }
}

void thread_jump(BasicBlock *From, BasicBlock *Via, BasicBlock *To) {
  BasicBlock *Own = BasicBlock::Create(Via->getContext(), "", Via->getParent(), Via);
  BranchInst::Create(To, Own)->setDebugLoc(Via->getTerminator()->getDebugLoc());
  for (PHINode &Phi : To->phis())
    Phi.addIncoming(Phi.getIncomingValueForBlock(Via), Own);
  From->getTerminator()->replaceSuccessorWith(Via, Own);
  SmallVector<std::pair<PHINode *, Value *>> Twins;
  for (PHINode &Phi : Via->phis()) {
    Twins.emplace_back(&Phi, Phi.getIncomingValueForBlock(From));
    Phi.removeIncomingValueIf([&](unsigned Index) { return Phi.getIncomingBlock(Index) == From; },
                              /*DeletePHIIfEmpty=*/false);
  }
  for (auto [Phi, Twin] : Twins) {
    SSAUpdater Updater;
    Updater.Initialize(Phi->getType(), "");
    Updater.AddAvailableValue(Via, Phi);
    Updater.AddAvailableValue(Own, Twin);
    for (Use *Used : to_vector(make_pointer_range(Phi->uses())))
      if (Used->getUser() != Via->getTerminator())
        Updater.RewriteUse(*Used);
  }
}

std::array<size_t, 2> clone_loop(BasicBlock *Header, Value *Condition) {
  DominatorTree DT(*Header->getParent());
  LoopInfo LI(DT);
  Loop *L = LI.getLoopFor(Header);
  BasicBlock *Guard = L->getLoopPreheader();
  if (!Guard)
    Guard = InsertPreheaderForLoop(L, &DT, &LI, nullptr, /*PreserveLCSSA=*/false);
  formLCSSARecursively(*L, DT, &LI, nullptr);
  BasicBlock *Original = SplitBlock(Guard, Guard->getTerminator(), &DT, &LI);

  ValueToValueMapTy Map;
  SmallVector<BasicBlock *> Blocks;
  cloneLoopWithPreheader(Original, Guard, L, Map, ".other", &LI, &DT, Blocks);
  remapInstructionsInBlocks(Blocks, Map);
  ReplaceInstWithInst(Guard->getTerminator(),
                      BranchInst::Create(Original, cast<BasicBlock>(Map[Original]), Condition));
  for (BasicBlock *From : L->blocks())
    for (BasicBlock *Exit : successors(From))
      if (!L->contains(Exit))
        for (PHINode &Phi : Exit->phis()) {
          Value *Incoming = Phi.getIncomingValueForBlock(From), *Copied = Map.lookup(Incoming);
          Phi.addIncoming(Copied ? Copied : Incoming, cast<BasicBlock>(Map[From]));
        }
  BasicBlock *Exit = SplitBlockPredecessors(L->getExitBlock(), {L->getExitingBlock()}, ".own");
  return {reinterpret_cast<size_t>(Original->getTerminator()),
          reinterpret_cast<size_t>(Exit->getTerminator())};
}

void clone_body(Instruction *Start, Value *Condition) {
  BasicBlock *Entry = Start->getParent();
  Function &F = *Entry->getParent();
  SmallVector<Instruction *> Slots;
  for (Instruction &I : *Entry)
    if (auto *Slot = dyn_cast<AllocaInst>(&I); Slot && Slot->isStaticAlloca())
      Slots.push_back(Slot);
  BasicBlock *Original = SplitBlock(Entry, Start);
  for (Instruction *Slot : Slots)
    Slot->moveBefore(Entry->getTerminator()->getIterator());

  ValueToValueMapTy Map;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock *Block : to_vector(make_pointer_range(drop_begin(F))))
    Map[Block] = Blocks.emplace_back(CloneBasicBlock(Block, Map, ".other", &F));
  remapInstructionsInBlocks(Blocks, Map);
  ReplaceInstWithInst(Entry->getTerminator(),
                      BranchInst::Create(Original, cast<BasicBlock>(Map[Original]), Condition));
}

bool may_inline(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee && !Callee->isDeclaration() && !Callee->isInterposable() && !Call->isNoInline() &&
         AttributeFuncs::areInlineCompatible(*I.getFunction(), *Callee) &&
         isInlineViable(*Callee).isSuccess();
}

void inline_call(Instruction *Call) {
  InlineFunctionInfo Info;
  InlineFunction(*cast<CallInst>(Call), Info);
}

Instruction *prepare_loop(BasicBlock *Header) {
  DominatorTree DT(*Header->getParent());
  LoopInfo LI(DT);
  Loop *L = LI.getLoopFor(Header);
  formLCSSA(*L, DT, &LI, nullptr);
  return InsertPreheaderForLoop(L, &DT, &LI, nullptr, /*PreserveLCSSA=*/false)->getTerminator();
}

Instruction *split_edge(BasicBlock *From, BasicBlock *To, rust::Str Suffix) {
  return SplitBlockPredecessors(To, {From}, std::string(Suffix).c_str())->getTerminator();
}

Instruction *insert_arm(Instruction *Before, Value *Condition, bool When) {
  return When ? SplitBlockAndInsertIfThen(Condition, Before, /*Unreachable=*/false)
              : SplitBlockAndInsertIfElse(Condition, Before, /*Unreachable=*/false);
}

Instruction *copy_instruction(const Instruction &Old, Instruction *Before) {
  Instruction *New = Old.clone();
  New->insertBefore(Before->getIterator());
  New->setMetadata(LLVMContext::MD_loop, nullptr);
  dropScopes(*New);
  return New;
}

void make_plain(Instruction *Atomic, Value *Condition) {
  if (Condition) {
    Instruction *Then, *Else, *Copy = Atomic->clone();
    SplitBlockAndInsertIfThenElse(Condition, Atomic, &Then, &Else);
    PHINode *Old = PHINode::Create(Atomic->getType(), 2, "", Atomic->getIterator());
    Atomic->replaceAllUsesWith(Old);
    Atomic->moveBefore(Then->getIterator());
    Copy->insertBefore(Else->getIterator());
    Old->addIncoming(Atomic, Then->getParent());
    Old->addIncoming(Copy, Else->getParent());
  }
  if (auto *Update = dyn_cast<AtomicRMWInst>(Atomic))
    lowerAtomicRMWInst(Update);
  else
    lowerAtomicCmpXchgInst(cast<AtomicCmpXchgInst>(Atomic));
}

bool hasFixedUnrolling(const Instruction &Latch) {
  MDNode *Loop = Latch.getMetadata(LLVMContext::MD_loop);
  return any_of(ArrayRef<StringRef>{"disable", "enable", "full", "count"}, [&](StringRef Kind) {
    return Loop && findOptionMDForLoopID(Loop, ("llvm.loop.unroll." + Kind).str());
  });
}

void keep_rolled(Instruction *Latch) {
  LLVMContext &Context = Latch->getContext();
  MDNode *Mark = MDNode::get(Context, MDString::get(Context, "llvm.loop.unroll.disable"));
  Latch->setMetadata(LLVMContext::MD_loop,
                     makePostTransformationMetadata(
                         Context, Latch->getMetadata(LLVMContext::MD_loop), {}, {Mark}));
}

} // namespace heddle
