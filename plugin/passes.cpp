// Registers Heddle's options and passes with the host.

#include "bridge.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

#include <list>

using namespace llvm;

namespace heddle {
namespace {

constexpr StringLiteral FlagPrefix = "heddle-";

/// Hands each value to Rust, which keeps it or says what is wrong with it.
struct FlagParser : cl::parser<std::string> {
  using parser::parser;

  bool parse(cl::Option &O, StringRef, StringRef Value, std::string &) {
    std::string Error(set_host_option(toRust(O.ArgStr.substr(FlagPrefix.size())), toRust(Value)));
    return !Error.empty() && O.error(Error);
  }
};

cl::OptionCategory Category("Heddle options");

struct Flag {
  std::string Name, Help, Values;
  cl::opt<std::string, false, FlagParser> Option;

  explicit Flag(const FlagSpec &Spec)
      : Name(FlagPrefix.str() + std::string(Spec.name)), Help(Spec.help), Values(Spec.values),
        Option(StringRef(Name), cl::desc(Help), cl::value_desc(Values), cl::cat(Category),
               Spec.is_switch ? cl::ValueOptional : cl::ValueRequired) {}
};

std::list<Flag> Flags = [] {
  rust::Vec<FlagSpec> Specs = flag_specs();
  return std::list<Flag>(Specs.begin(), Specs.end());
}();

thread_local const Session *ScopedSession = nullptr;

/// A pass that Rust runs on one function at a time.
struct IrPass : PassInfoMixin<IrPass> {
  std::string Name;

  explicit IrPass(StringRef Name) : Name(Name) {}
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << Name; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    return run_ir_pass(host_session(), Name, F) ? PreservedAnalyses::none()
                                                : PreservedAnalyses::all();
  }
};

std::vector<size_t> definitions(Function &F) { return {reinterpret_cast<size_t>(&F)}; }

std::vector<size_t> definitions(Module &M) {
  std::vector<size_t> Addresses;
  for (Function &F : M)
    if (!F.isDeclaration())
      Addresses.push_back(reinterpret_cast<size_t>(&F));
  return Addresses;
}

rust::Slice<const size_t> slice(const std::vector<size_t> &All) { return {All.data(), All.size()}; }

/// A pass that sees calls between functions, if it is given a whole module.
struct WholePass : PassInfoMixin<WholePass> {
  std::string Name;

  explicit WholePass(StringRef Name) : Name(Name) {}
  static bool isRequired() { return true; }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << Name; }

  template <typename Unit> PreservedAnalyses run(Unit &IR, AnalysisManager<Unit> &) {
    return run_on_functions(host_session(), Name, slice(definitions(IR)))
               ? PreservedAnalyses::none()
               : PreservedAnalyses::all();
  }
};

constexpr char Loops[] = "heddle-loops", DomTree[] = "heddle-domtree",
               Divergence[] = "heddle-divergence";

/// An analysis, kept in the form that its printer shows.
template <const char *Name> struct Analysis : AnalysisInfoMixin<Analysis<Name>> {
  inline static AnalysisKey Key;
  using Result = std::string;

  static StringRef name() { return Name; }

  template <typename Unit> Result run(Unit &IR, AnalysisManager<Unit> &) {
    return Result(describe_functions(host_session(), Name, slice(definitions(IR))));
  }
};

template <const char *Name> struct Printer : PassInfoMixin<Printer<Name>> {
  static bool isRequired() { return true; }

  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) {
    OS << "print<" << Name << '>';
  }

  template <typename Unit> PreservedAnalyses run(Unit &IR, AnalysisManager<Unit> &AM) {
    errs() << AM.template getResult<Analysis<Name>>(IR);
    return PreservedAnalyses::all();
  }
};

/// Adds `print<NAME>`, `require<NAME>` or `invalidate<NAME>`.
template <const char *Name, typename Unit>
bool addAnalysisPass(StringRef Text, PassManager<Unit> &PM) {
  if (Text != ("print<" + Twine(Name) + ">").str())
    return parseAnalysisUtilityPasses<Analysis<Name>>(Name, Text, PM);
  PM.addPass(Printer<Name>());
  return true;
}

template <typename Unit> bool addWholePass(StringRef Name, PassManager<Unit> &PM) {
  if (Name != "heddle-check" && Name != "heddle-annotate")
    return addAnalysisPass<Loops>(Name, PM) || addAnalysisPass<DomTree>(Name, PM) ||
           addAnalysisPass<Divergence>(Name, PM);
  PM.addPass(WholePass(Name));
  return true;
}

template <typename Unit> void registerAnalyses(AnalysisManager<Unit> &AM) {
  AM.registerPass([] { return Analysis<Loops>(); });
  AM.registerPass([] { return Analysis<DomTree>(); });
  AM.registerPass([] { return Analysis<Divergence>(); });
}

struct EmitPtxPass : PassInfoMixin<EmitPtxPass> {
  std::string Path;

  explicit EmitPtxPass(StringRef Path) : Path(Path) {}
  static bool isRequired() { return true; }

  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) {
    OS << "heddle-emit-ptx<out=" << Path << '>';
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    if (M.getTargetTriple().empty() || M.getTargetTriple().isNVPTX())
      emitCopyToFile(M, Path);
    return PreservedAnalyses::all();
  }
};

/// The late IR stage, just before instruction selection.
class LateIrPass : public FunctionPass {
public:
  static char ID;

  explicit LateIrPass(const Session &S) : FunctionPass(ID), S(S) {}
  StringRef getPassName() const override { return "Heddle late IR stage"; }
  void getAnalysisUsage(AnalysisUsage &AU) const override { AU.setPreservesCFG(); }

  bool runOnFunction(Function &F) override {
    return !skipFunction(F) && run_ir_pass(S, "heddle-late", F);
  }

private:
  const Session &S;
};

char LateIrPass::ID = 0;

/// Notes where the accesses are, before any of LLVM's machine passes has copied or moved one.
class OriginsPass : public MachineFunctionPass {
public:
  static char ID;

  explicit OriginsPass(std::shared_ptr<Origins> Selected)
      : MachineFunctionPass(ID), Selected(std::move(Selected)) {}
  StringRef getPassName() const override { return "Heddle origins of accesses"; }

  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(AU);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Selected->record(MF);
    return false;
  }

private:
  std::shared_ptr<Origins> Selected;
};

char OriginsPass::ID = 0;

/// The machine stage. It runs twice, and Rust tells the two apart by whether the code is SSA.
class MachinePass : public MachineFunctionPass {
public:
  static char ID;

  MachinePass(const Session &S, const TargetMachine &TM, std::shared_ptr<Origins> Selected,
              StringRef Name)
      : MachineFunctionPass(ID), S(S), Selected(std::move(Selected)), Name(Name),
        Printer(TM.getTarget().createMCInstPrinter(TM.getTargetTriple(), 0, *TM.getMCAsmInfo(),
                                                   *TM.getMCInstrInfo(), *TM.getMCRegisterInfo())) {
  }

  StringRef getPassName() const override { return Name; }

  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.addRequired<AAResultsWrapperPass>();
    AU.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(AU);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (skipFunction(MF.getFunction()))
      return false;
    MachineView View(MF, getAnalysis<AAResultsWrapperPass>().getAAResults(), *Selected, *Printer);
    return run_machine_pass(S, View);
  }

private:
  const Session &S;
  std::shared_ptr<Origins> Selected;
  StringRef Name;
  std::unique_ptr<MCInstPrinter> Printer;
};

char MachinePass::ID = 0;

bool isOptimisingForNvptx(const TargetMachine &TM) {
  return TM.getTargetTriple().isNVPTX() && TM.getOptLevel() != CodeGenOptLevel::None;
}

/// The back end's own passes have no public ids.
AnalysisID passNamed(StringRef Name) {
  const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(Name);
  if (!Info)
    reportFatalUsageError("heddle: this LLVM has no pass named " + Name);
  return Info->getTypeInfo();
}

RegisterTargetPassConfigCallback InsertPasses([](TargetMachine &TM, legacy::PassManagerBase &,
                                                 TargetPassConfig *Config) {
  if (!isOptimisingForNvptx(TM))
    return;
  const Session &S = ScopedSession ? *ScopedSession : host_session();
  Config->insertPass(passNamed("codegenprepare"), new LateIrPass(S));
  auto Selected = std::make_shared<Origins>();
  if (runs_machine_pass(S, true) || runs_machine_pass(S, false))
    Config->insertPass(&FinalizeISelID, new OriginsPass(Selected));
  if (runs_machine_pass(S, true))
    Config->insertPass(passNamed("nvptx-proxyreg-erasure"),
                       new MachinePass(S, TM, Selected, "Heddle pre-RA scheduler"));
  if (runs_machine_pass(S, false))
    Config->insertPass(&MachineSchedulerID,
                       new MachinePass(S, TM, Selected, "Heddle post-RA scheduler"));
});

bool addFunctionPass(StringRef Name, FunctionPassManager &FPM,
                     ArrayRef<PassBuilder::PipelineElement> Inner) {
  if (!Inner.empty() || !is_ir_pass(toRust(Name)))
    return Inner.empty() && addWholePass(Name, FPM);
  FPM.addPass(IrPass(Name));
  return true;
}

bool addModulePass(StringRef Name, ModulePassManager &MPM,
                   ArrayRef<PassBuilder::PipelineElement> Inner) {
  if (Inner.empty() && addWholePass(Name, MPM))
    return true;
  if (FunctionPassManager FPM; addFunctionPass(Name, FPM, Inner)) {
    MPM.addPass(createModuleToFunctionPassAdaptor(std::move(FPM)));
    return true;
  }
  if (!Inner.empty() || !Name.consume_front("heddle-emit-ptx"))
    return false;
  if (Name.empty())
    Name = "<out=->";
  if (!Name.consume_front("<out=") || !Name.consume_back(">") || Name.empty())
    return false;
  MPM.addPass(EmitPtxPass(Name));
  return true;
}

void registerPasses(PassBuilder &PB) {
  PB.registerAnalysisRegistrationCallback(
      [](FunctionAnalysisManager &AM) { registerAnalyses(AM); });
  PB.registerAnalysisRegistrationCallback([](ModuleAnalysisManager &AM) { registerAnalyses(AM); });
  PB.registerPipelineParsingCallback(addFunctionPass);
  PB.registerPipelineParsingCallback(addModulePass);
}

bool beforeCodeGen(Module &M, TargetMachine &TM, CodeGenFileType, raw_pwrite_stream &) {
  if (isOptimisingForNvptx(TM))
    runIrStage(M, host_session());
  return false;
}

} // namespace

SessionScope::SessionScope(const Session &S) : Outer(std::exchange(ScopedSession, &S)) {}
SessionScope::~SessionScope() { ScopedSession = Outer; }

void runIrStage(Module &M, const Session &S) {
  run_on_functions(S, "heddle-check", slice(definitions(M)));
  OptPassGate &Gate = M.getContext().getOptPassGate();
  for (Function &F : M) {
    if (F.isDeclaration() || F.hasOptNone())
      continue;
    if (!Gate.isEnabled() ||
        Gate.shouldRunPass("Heddle IR stage", ("function (" + F.getName() + ")").str()))
      run_ir_pass(S, "heddle", F);
  }
}

void write_plugin_info(uint8_t *Info) {
  static const std::string Version(version());
  static_assert(sizeof(PassPluginLibraryInfo) == 5 * sizeof(void *), "see PluginInfo in Rust");
  new (Info) PassPluginLibraryInfo{LLVM_PLUGIN_API_VERSION, "Heddle", Version.c_str(),
                                   registerPasses, beforeCodeGen};
}

} // namespace heddle
