// Queries and edits on types, constants and global variables.

#include "bridge.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/NVPTXAddrSpace.h"

#include <map>

using namespace llvm;

namespace heddle {
namespace {

/// Whether a type, or any that it is made of, passes a test.
bool anyPart(Type *Whole, function_ref<bool(Type *)> Test) {
  SmallSetVector<Type *, 8> Parts;
  Parts.insert(Whole);
  for (size_t Next = 0; Next != Parts.size(); ++Next) {
    if (Test(Parts[Next]))
      return true;
    Parts.insert_range(Parts[Next]->subtypes());
  }
  return false;
}

/// The same for a constant, without looking into the globals that it names.
bool anyPart(const Constant *Whole, function_ref<bool(const Constant *)> Test) {
  SmallSetVector<const Constant *, 8> Parts;
  Parts.insert(Whole);
  for (size_t Next = 0; Next != Parts.size(); ++Next) {
    const Constant *Part = Parts[Next];
    if (Test(Part))
      return true;
    if (isa<ConstantAggregate, ConstantExpr>(Part))
      for (const Value *Operand : Part->operands())
        if (!isa<ConstantData>(Operand))
          Parts.insert(cast<Constant>(Operand));
  }
  return false;
}

bool isAddress(const Constant *C) { return isa<GlobalValue, ConstantExpr>(C); }

uint64_t offsetOf(Type *Aggregate, unsigned Index, const DataLayout &DL) {
  if (auto *Struct = dyn_cast<StructType>(Aggregate))
    return DL.getStructLayout(Struct)->getElementOffset(Index);
  return Index * DL.getTypeAllocSize(Aggregate->getContainedType(0));
}

/// Of an integer, a float or a vector of them, as it lies in memory.
APInt bitsOf(Constant *C, const DataLayout &DL) {
  APInt Bits(8 * DL.getTypeStoreSize(C->getType()), 0);
  auto *Vector = dyn_cast<FixedVectorType>(C->getType());
  for (unsigned Lane = 0; Lane != (Vector ? Vector->getNumElements() : 1); ++Lane) {
    Constant *Part = Vector ? C->getAggregateElement(Lane) : C;
    unsigned At = Lane * C->getType()->getScalarSizeInBits();
    if (auto *Integer = dyn_cast<ConstantInt>(Part))
      Bits.insertBits(Integer->getValue(), At);
    else if (auto *Float = dyn_cast<ConstantFP>(Part))
      Bits.insertBits(Float->getValue().bitcastToAPInt(), At);
  }
  return Bits;
}

} // namespace

VariableFacts variable_facts(const GlobalVariable &GV) {
  const DataLayout &DL = GV.getDataLayout();
  Type *Ty = GV.getValueType();
  VariableFacts Facts{};
  Facts.bytes = Ty->isSized() ? DL.getTypeAllocSize(Ty).getKnownMinValue() : 0;
  Facts.align = GV.getPointerAlignment(DL).value();
  Facts.is_constant = GV.isConstant();
  Facts.is_fixed = GV.isConstant() && GV.hasDefinitiveInitializer();
  Facts.is_private_constant = Facts.is_fixed && GV.hasLocalLinkage();
  const Constant *Initial = GV.hasInitializer() ? GV.getInitializer() : nullptr;
  if (!Initial || Initial->isNullValue() || isa<UndefValue>(Initial))
    return Facts;
  auto HoldsAddressIn = [&](unsigned Space) {
    return anyPart(Initial, [&](const Constant *Part) {
      return isa<GlobalValue>(Part) && Part->getType()->getPointerAddressSpace() == Space;
    });
  };
  // LLVM's own lists, such as llvm.used, are never printed.
  if (GV.getName().starts_with("llvm."))
    return Facts;
  Facts.holds_shared_address = HoldsAddressIn(NVPTXAS::ADDRESS_SPACE_SHARED);
  Facts.holds_constant_address = HoldsAddressIn(NVPTXAS::ADDRESS_SPACE_CONST);
  Facts.holds_cut_address = isa<ConstantAggregate>(Initial) && anyPart(Initial, [&](const Constant *Part) {
    const auto *Cast = dyn_cast<PtrToIntOperator>(Part);
    return Cast && DL.getTypeSizeInBits(Cast->getType()) <
                       DL.getTypeSizeInBits(Cast->getPointerOperand()->getType());
  });
  Facts.has_padded_part = anyPart(Ty, [&](Type *Part) {
    bool IsSubByteVector = Part->isVectorTy() && Part->getScalarType()->isIntegerTy(1);
    return IsSubByteVector || ((Part->isVectorTy() || Part->isIntegerTy()) && !Part->isIntegerTy(1) &&
                               DL.getTypeSizeInBits(Part) != DL.getTypeAllocSizeInBits(Part));
  });
  Facts.is_narrow_float = Ty->is16bitFPTy();
  return Facts;
}

bool has_odd_signature(const Function &F) {
  auto IsOdd = [](Type *Part) {
    unsigned Bits = Part->getScalarType()->isIntegerTy() ? Part->getScalarSizeInBits() : 8;
    return Part->isVectorTy() ? Bits < 8 || !isPowerOf2_32(Bits) : 1 < Bits && Bits < 8;
  };
  auto IsBit = [](Type *Part) { return Part->isIntegerTy(1); };
  for (const Argument &Parameter : F.args())
    if (Type *Copied = Parameter.getParamByValType(); Copied && Copied->isAggregateType() && anyPart(Copied, IsBit))
      return true;
  return any_of(F.getFunctionType()->subtypes(),
                [&](Type *Ty) { return !Ty->isIntegerTy() && anyPart(Ty, IsOdd); });
}

bool holds_bit(const Value &V) {
  return V.getType()->isAggregateType() && anyPart(V.getType(), [](Type *Part) { return Part->isIntegerTy(1); });
}

bool holds_address(const Value &V) {
  return isa<ConstantAggregate, ConstantExpr>(V) &&
         anyPart(cast<Constant>(&V), [](const Constant *Part) {
           return isa<GlobalVariable, AddrSpaceCastOperator>(Part);
         });
}

uint8_t signs_of_zeros(const Value &V) {
  const auto *Whole = dyn_cast<Constant>(&V);
  const auto *Vector = dyn_cast<FixedVectorType>(V.getType());
  uint8_t Signs = 0;
  for (unsigned Lane = 0; Whole && Lane != (Vector ? Vector->getNumElements() : 1); ++Lane) {
    const auto *Float = dyn_cast_or_null<ConstantFP>(Vector ? Whole->getAggregateElement(Lane) : Whole);
    if (Float && Float->isZero())
      Signs |= Float->isNegative() ? 2 : 1;
  }
  return Signs;
}

bool constant_offset(const Function &F, const Value &Pointer, int64_t &Offset) {
  if (!Pointer.getType()->isPointerTy())
    return false;
  const DataLayout &DL = F.getDataLayout();
  APInt Sum(DL.getIndexTypeSizeInBits(Pointer.getType()), 0);
  const Value *Base = Pointer.stripAndAccumulateConstantOffsets(DL, Sum, /*AllowNonInbounds=*/true);
  Offset = Sum.getSExtValue();
  return isa<GlobalVariable>(Base);
}

Value *integer(Type *Ty, int64_t Number) {
  return ConstantInt::get(Ty, APInt(64, Number).sextOrTrunc(Ty->getScalarSizeInBits()));
}

Value *contents(GlobalVariable *GV, uint64_t Offset, Type *Ty) {
  Constant *Found =
      ConstantFoldLoadFromConst(GV->getInitializer(), Ty, APInt(64, Offset), GV->getDataLayout());
  return Found ? Found : UndefValue::get(Ty);
}

GlobalVariable *global_copy(GlobalVariable *GV) {
  // The original names its copy, so that no name has to be kept free for it.
  constexpr StringLiteral Kind = "heddle.copy";
  if (MDNode *Link = GV->getMetadata(Kind))
    if (auto *Copy = mdconst::dyn_extract_or_null<GlobalVariable>(Link->getOperand(0)))
      return Copy;
  auto *Copy = new GlobalVariable(*GV->getParent(), GV->getValueType(), /*isConstant=*/true,
                                  GlobalValue::InternalLinkage, GV->getInitializer(),
                                  GV->getName() + "_global", nullptr, GlobalValue::NotThreadLocal,
                                  NVPTXAS::ADDRESS_SPACE_GLOBAL);
  Copy->setAlignment(GV->getPointerAlignment(GV->getDataLayout()));
  GV->setMetadata(Kind, MDNode::get(GV->getContext(), ConstantAsMetadata::get(Copy)));
  return Copy;
}

void clear_if_unused(GlobalVariable *GV) {
  GV->removeDeadConstantUsers();
  if (GV->use_empty())
    GV->setInitializer(Constant::getNullValue(GV->getValueType()));
}

void spell_out(GlobalVariable *GV) {
  const DataLayout &DL = GV->getDataLayout();
  std::vector<uint8_t> Bytes(DL.getTypeAllocSize(GV->getValueType()));
  std::map<uint64_t, Constant *> Addresses;
  SmallVector<std::pair<Constant *, uint64_t>> Pending{{GV->getInitializer(), 0}};
  while (!Pending.empty()) {
    auto [Part, At] = Pending.pop_back_val();
    if (Part->isNullValue() || isa<UndefValue>(Part))
      continue;
    if (isAddress(Part)) {
      Addresses[At] = Part;
    } else if (Part->getType()->isAggregateType() || anyPart(Part, isAddress)) {
      for (unsigned Index = 0; Constant *Inner = Part->getAggregateElement(Index); ++Index)
        Pending.emplace_back(Inner, At + offsetOf(Part->getType(), Index, DL));
    } else {
      APInt Bits = bitsOf(Part, DL);
      StoreIntToMemory(Bits, &Bytes[At], Bits.getBitWidth() / 8);
    }
  }

  SmallVector<Constant *> Fields;
  uint64_t Done = 0;
  auto AddBytesUpTo = [&](uint64_t End) {
    Fields.push_back(ConstantDataArray::get(GV->getContext(), ArrayRef(Bytes).slice(Done, End - Done)));
  };
  for (auto [At, Address] : Addresses) {
    AddBytesUpTo(At);
    Fields.push_back(Address);
    Done = At + DL.getTypeAllocSize(Address->getType());
  }
  AddBytesUpTo(Bytes.size());
  GV->setAlignment(GV->getAlign().value_or(DL.getPrefTypeAlign(GV->getValueType())));
  GV->replaceInitializer(ConstantStruct::getAnon(GV->getContext(), Fields, /*Packed=*/true));
}

} // namespace heddle
