// LLVM's own utilities for copying functions, for threading jumps, and for unrolling and cloning loops.

#include "bridge.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace heddle {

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
  remapInstructionsInBlocks(Blocks, Map);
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

rust::String verify_function(const Function &F) {
  std::string Text;
  raw_string_ostream OS(Text);
  verifyFunction(F, &OS);
  return toRust(StringRef(Text).rtrim());
}

void unroll_loops(Function &F, rust::Slice<const size_t> Headers,
                  rust::Slice<const uint32_t> Counts) {
  DominatorTree DT(F);
  LoopInfo LI(DT);
  AssumptionCache AC(F);
  TargetLibraryInfoImpl Libraries(F.getParent()->getTargetTriple());
  TargetLibraryInfo TLI(Libraries, &F);
  ScalarEvolution SE(F, TLI, AC, DT, LI);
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
    Options.Force = Options.AllowExpensiveTripCount = true;
    Options.Runtime = SE.getSmallConstantTripCount(L) == 0;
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

void clone_loop(BasicBlock *Header, Value *Condition) {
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
}

} // namespace heddle
