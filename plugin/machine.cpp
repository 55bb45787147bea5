// Copies a machine function out to Rust, and carries Rust's edits out.

#include "bridge.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace heddle {
namespace {

Register virtualRegister(uint32_t Index) { return Register::index2VirtReg(Index); }

RawOperand describe(const MachineOperand &MO) {
  if (MO.isReg() && MO.getReg().isVirtual())
    return {MO.isDef() ? OperandKind::Def : OperandKind::Use, MO.getReg().virtRegIndex()};
  if (MO.isReg() && MO.isDef())
    return {OperandKind::PhysicalDef, 0};
  if (MO.isMBB())
    return {OperandKind::Block, MO.getMBB()->getNumber()};
  if (MO.isImm())
    return {OperandKind::Immediate, MO.getImm()};
  return {OperandKind::Other, 0};
}

RawInstruction describe(const MachineInstr &MI, const Origins &Selected) {
  RawInstruction Raw{};
  Raw.opcode = MI.getOpcode();
  Raw.is_debug = MI.isDebugInstr();
  Raw.is_terminator = MI.isTerminator();
  for (const MachineOperand &MO : MI.operands())
    Raw.operands.push_back(describe(MO));
  if (MI.hasOneMemOperand() && MI.mayLoadOrStore()) {
    Raw.has_memory_operand = true;
    Raw.origin = Selected.find(MI.memoperands().front());
    Raw.address_space = MI.memoperands().front()->getAddrSpace();
    Raw.is_ordered = MI.memoperands().front()->isAtomic() || MI.hasOrderedMemoryRef();
  }
  if (MI.isInlineAsm()) {
    Raw.assembly = toRust(MI.getOperand(InlineAsm::MIOp_AsmString).getSymbolName());
    Raw.is_ordered = MI.hasUnmodeledSideEffects() || MI.mayLoadOrStore();
  }
  return Raw;
}

uint64_t staticSharedBytes(const MachineFunction &MF) {
  SmallPtrSet<const GlobalValue *, 8> Seen;
  uint64_t Bytes = 0;
  for (const MachineBasicBlock &MBB : MF)
    for (const MachineInstr &MI : MBB)
      for (const MachineOperand &MO : MI.operands())
        if (MO.isGlobal() && MO.getGlobal()->getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED &&
            MO.getGlobal()->getValueType()->isSized() && Seen.insert(MO.getGlobal()).second)
          Bytes += MF.getDataLayout().getTypeAllocSize(MO.getGlobal()->getValueType());
  return Bytes;
}

} // namespace

void Origins::record(const MachineFunction &MF) {
  Places.clear();
  for (const MachineBasicBlock &MBB : MF)
    for (const MachineInstr &MI : MBB)
      for (const MachineMemOperand *Operand : MI.memoperands())
        Places.emplace(Operand, Place{uint32_t(MBB.getNumber()), uint32_t(Places.size())});
}

RawOrigin Origins::find(const MachineMemOperand *Operand) const {
  auto Found = Places.find(Operand);
  return Found == Places.end() ? RawOrigin{}
                               : RawOrigin{true, Found->second.Block, Found->second.Access};
}

MachineView::MachineView(MachineFunction &MF, AAResults &AA, const Origins &Selected,
                         const MCInstPrinter &Printer)
    : MF(MF), AA(AA), Selected(Selected), Printer(Printer) {
  for (MachineBasicBlock &MBB : MF) {
    Blocks.push_back(&MBB);
    for (MachineInstr &MI : MBB)
      Instrs.push_back(&MI);
  }
}

const Function &MachineView::ir_function() const { return MF.getFunction(); }

RawFunction MachineView::snapshot() const {
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  RawFunction Raw{};
  Raw.gpu = toRust(MF.getTarget().getTargetCPU());
  Raw.is_ssa = MRI.isSSA();
  Raw.dynamic_shared_arrays = count_if(MF.getFunction().getParent()->globals(), [](auto &Global) {
    return Global.isDeclaration() && Global.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED;
  });
  Raw.shared_bytes = staticSharedBytes(MF);
  for (uint32_t Index = 0; Index != MRI.getNumVirtRegs(); ++Index) {
    const TargetRegisterClass *Class = MRI.getRegClassOrNull(virtualRegister(Index));
    Raw.register_bits.push_back(
        Class ? MRI.getTargetRegisterInfo()->getRegSizeInBits(*Class).getFixedValue() : 0);
  }
  for (const MachineBasicBlock *MBB : Blocks) {
    RawBlock Block{};
    Block.number = MBB->getNumber();
    const BasicBlock *Source = MBB->getBasicBlock();
    Block.has_fixed_unrolling = !Source || hasFixedUnrolling(*Source->getTerminator());
    for (const MachineBasicBlock *Successor : MBB->successors())
      Block.successors.push_back(Successor->getNumber());
    for (const MachineInstr &MI : *MBB)
      Block.instructions.push_back(describe(MI, Selected));
    Raw.blocks.push_back(std::move(Block));
  }
  return Raw;
}

RawOpcode MachineView::opcode(uint32_t Opcode) const {
  MCInst Inst;
  Inst.setOpcode(Opcode);
  return {toRust(MF.getSubtarget().getInstrInfo()->getName(Opcode)),
          toRust(StringRef(Printer.getMnemonic(Inst).first))};
}

RawLocation MachineView::location(uint32_t Instr) const {
  const DILocation *At = Instrs[Instr]->getDebugLoc();
  if (!At)
    return {};
  return {toRust(At->getFilename()), toRust(At->getDirectory()), At->getLine(), At->getColumn()};
}

bool MachineView::may_alias(uint32_t A, uint32_t B) const {
  // Kernels pun types through shared memory all the time, so type-based answers are not used.
  // That leaves out scoped `noalias` metadata too.
  return Instrs[A]->mayAlias(&AA, *Instrs[B], /*UseTBAA=*/false);
}

bool MachineView::may_share_object(uint32_t A, uint32_t B) const {
  const Value *First = Instrs[A]->memoperands().front()->getValue();
  const Value *Second = Instrs[B]->memoperands().front()->getValue();
  BatchAAResults Batch(AA);
  Batch.enableCrossIterationMode();
  return !First || !Second ||
         !Batch.isNoAlias(MemoryLocation::getBeforeOrAfter(First),
                          MemoryLocation::getBeforeOrAfter(Second));
}

void MachineView::clone_instruction(uint32_t Instr) {
  MachineInstr *Source = Instrs[Instr];
  Instrs.push_back(MF.CloneMachineInstr(Source));
  Source->getParent()->insertAfter(Source, Instrs.back());
}

void MachineView::create_copy(uint32_t From, uint32_t To) {
  const MCInstrDesc &Copy = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::COPY);
  Instrs.push_back(BuildMI(MF.front(), MF.front().begin(), DebugLoc(), Copy, virtualRegister(To))
                       .addReg(virtualRegister(From)));
}

void MachineView::redefine(uint32_t Instr, uint32_t From) {
  Register Fresh = MF.getRegInfo().cloneVirtualRegister(virtualRegister(From));
  for (MachineOperand &MO : Instrs[Instr]->all_defs())
    if (MO.getReg() == virtualRegister(From)) {
      MO.setReg(Fresh);
      MO.setIsDead(false);
    }
}

void MachineView::replace_use(uint32_t Instr, uint32_t From, uint32_t To) {
  for (MachineOperand &MO : Instrs[Instr]->all_uses())
    if (MO.getReg() == virtualRegister(From))
      MO.setReg(virtualRegister(To));
}

void MachineView::replace_incoming(uint32_t Phi, uint32_t Block, uint32_t To) {
  for (unsigned Index = 1; Index != Instrs[Phi]->getNumOperands(); Index += 2)
    if (Instrs[Phi]->getOperand(Index + 1).getMBB() == Blocks[Block])
      Instrs[Phi]->getOperand(Index).setReg(virtualRegister(To));
}

void MachineView::erase(uint32_t Instr) {
  std::exchange(Instrs[Instr], nullptr)->eraseFromParent();
}

void MachineView::mark_early_clobber(uint32_t Instr) {
  for (MachineOperand &MO : Instrs[Instr]->all_defs())
    MO.setIsEarlyClobber();
}

void MachineView::forget_debug_value(uint32_t Instr) {
  if (Instrs[Instr]->isDebugValue())
    Instrs[Instr]->setDebugValueUndef();
}

void MachineView::arrange(uint32_t Block, rust::Slice<const uint32_t> Order) {
  for (uint32_t Instr : Order)
    Blocks[Block]->splice(Blocks[Block]->end(), Instrs[Instr]->getParent(), Instrs[Instr]);
}

void MachineView::forbid_unrolling(uint32_t Latch) {
  // The printer looks for the mark on the IR branch that the machine block came from.
  keep_rolled(const_cast<Instruction *>(Blocks[Latch]->getBasicBlock()->getTerminator()));
}

void MachineView::clear_kill_flags() {
  for (MachineInstr *MI : Instrs)
    if (MI)
      MI->clearKillInfo();
}

} // namespace heddle
