// Reads a module and prints its PTX exactly as `llc -O3` does.

#include "bridge.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/InitializePasses.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

namespace heddle {
namespace {

const Triple Nvptx64("nvptx64-nvidia-cuda");

/// Sets LLVM up on first use. Every step is harmless in a host that has taken it already.
const Target &nvptx() {
  static const Target *Found = [] {
    static codegen::RegisterCodeGenFlags Flags;
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    PassRegistry &Registry = *PassRegistry::getPassRegistry();
    initializeCore(Registry);
    initializeCodeGen(Registry);
    initializeScalarOpts(Registry);
    initializeTransformUtils(Registry);
    initializeVectorization(Registry);
    std::string Error;
    return TargetRegistry::lookupTarget(Nvptx64, Error);
  }();
  return *Found;
}

std::unique_ptr<MCSubtargetInfo> subtargetTables() {
  return std::unique_ptr<MCSubtargetInfo>(nvptx().createMCSubtargetInfo(Nvptx64, "", ""));
}

template <typename Entry> rust::Vec<rust::String> keys(ArrayRef<Entry> Table) {
  rust::Vec<rust::String> Keys;
  for (const Entry &E : Table)
    Keys.push_back(E.Key);
  return Keys;
}

TargetMachine *createTarget(const Triple &TT, StringRef Gpu, StringRef Features) {
  nvptx();
  std::string Error;
  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(TT);
  Options.MCOptions.AsmVerbose = true;
  Options.MCOptions.PreserveAsmComments = true;
  Options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;
  return TargetRegistry::lookupTarget(TT, Error)->createTargetMachine(
      TT, Gpu, Features, Options, std::nullopt, std::nullopt, CodeGenOptLevel::Aggressive);
}

/// Keeps errors for the caller; LLVM's own handler would end the process at the first.
struct ErrorCollector : DiagnosticHandler {
  rust::Vec<rust::String> Errors;

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (Info.getSeverity() != DS_Error)
      return false;
    std::string Text;
    raw_string_ostream OS(Text);
    DiagnosticPrinterRawOStream Printer(OS);
    Info.print(Printer);
    Errors.push_back(toRust(StringRef(Text).trim()));
    return true;
  }
};

/// Runs `Work` and returns the errors that it reported to the context.
rust::Vec<rust::String> collectErrors(LLVMContext &Context, function_ref<void()> Work) {
  std::unique_ptr<DiagnosticHandler> Outer = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(std::make_unique<ErrorCollector>());
  Work();
  std::unique_ptr<DiagnosticHandler> Ours = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(std::move(Outer));
  return std::move(static_cast<ErrorCollector &>(*Ours).Errors);
}

} // namespace

rust::Vec<rust::String> known_gpus() {
  return keys(subtargetTables()->getAllProcessorDescriptions());
}

rust::Vec<rust::String> known_features() {
  return keys(subtargetTables()->getAllProcessorFeatures());
}

rust::String parse_llvm_flags(rust::Slice<const rust::String> Flags) {
  nvptx();
  std::vector<std::string> Owned(Flags.begin(), Flags.end());
  std::vector<const char *> Arguments{"heddle"};
  for (const std::string &Flag : Owned)
    Arguments.push_back(Flag.c_str());
  std::string Error;
  raw_string_ostream OS(Error);
  if (cl::ParseCommandLineOptions(Arguments.size(), Arguments.data(), "", &OS))
    return "";
  return toRust(Error.empty() ? "LLVM rejected a flag" : StringRef(Error).trim());
}

TargetMachine *create_target(rust::Str Gpu, rust::Str Features) {
  return createTarget(Nvptx64, fromRust(Gpu), fromRust(Features));
}

Module *parse_module(LLVMContext &Context, rust::Slice<const uint8_t> Bytes, rust::Str Name,
                     rust::String &Error) {
  auto Buffer = MemoryBuffer::getMemBufferCopy(
      {reinterpret_cast<const char *>(Bytes.data()), Bytes.size()}, fromRust(Name));
  // The parser fills in missing alignments from the layout, so it must be the target's by then.
  ParserCallbacks UseTargetLayout([](StringRef Named, StringRef) -> std::optional<std::string> {
    Triple TT = Named.empty() ? Nvptx64 : Triple(Named);
    if (TT.getArch() != Triple::nvptx64)
      return std::nullopt;
    return std::unique_ptr<TargetMachine>(createTarget(TT, "", ""))
        ->createDataLayout()
        .getStringRepresentation();
  });
  SMDiagnostic Diagnostic;
  std::unique_ptr<Module> M = parseIR(*Buffer, Diagnostic, Context, UseTargetLayout);
  if (!M) {
    std::string Text;
    raw_string_ostream OS(Text);
    Diagnostic.print(nullptr, OS, /*ShowColors=*/false, /*ShowKindLabel=*/false);
    Error = toRust(StringRef(Text).rtrim());
  }
  return M.release();
}

bool link_library(Module &M, Module *Library) {
  std::unique_ptr<Module> Owned(Library);
  Owned->setTargetTriple(M.getTargetTriple());
  Owned->setDataLayout(M.getDataLayout());
  auto Internalize = [](Module &Linked, const StringSet<> &Added) {
    internalizeModule(Linked, [&](const GlobalValue &GV) { return !Added.contains(GV.getName()); });
  };
  auto Link = [&] {
    Linker::linkModules(M, std::move(Owned), Linker::LinkOnlyNeeded, Internalize);
  };
  return collectErrors(M.getContext(), Link).empty();
}

void adopt_target(Module &M, const TargetMachine &TM) {
  if (M.getTargetTriple().empty())
    M.setTargetTriple(TM.getTargetTriple());
  M.setDataLayout(TM.createDataLayout());
  codegen::setFunctionAttributes(TM.getTargetCPU(), TM.getTargetFeatureString(), M);
}

static std::string runBackEnd(Module &M, TargetMachine &TM, const Session &S) {
  SmallString<0> Ptx;
  raw_svector_ostream OS(Ptx);
  SessionScope Scope(S);
  legacy::PassManager PM;
  PM.add(new TargetLibraryInfoWrapperPass(M.getTargetTriple()));
  PM.add(new RuntimeLibraryInfoWrapper(M.getTargetTriple()));
  if (TM.addPassesToEmitFile(PM, OS, nullptr, CodeGenFileType::AssemblyFile))
    reportFatalUsageError("this LLVM cannot print PTX");
  PM.run(M);
  return std::string(Ptx);
}

Emitted emit_ptx(Module &M, TargetMachine &TM, const Session &S) {
  Emitted Result;
  Result.errors = collectErrors(M.getContext(), [&] {
    runIrStage(M, S);
    Result.ptx = std::make_unique<std::string>(runBackEnd(M, TM, S));
  });
  return Result;
}

void emitCopyToFile(const Module &M, const std::string &Path) {
  // Code generation rewrites the module. Unlike CloneModule, bitcode keeps the order of uses,
  // on which the PTX depends.
  SmallString<0> Bitcode;
  raw_svector_ostream OS(Bitcode);
  WriteBitcodeToFile(M, OS, /*ShouldPreserveUseListOrder=*/true);
  LLVMContext &Context = M.getContext();
  auto Copy = cantFail(parseBitcodeFile(MemoryBufferRef(Bitcode, M.getName()), Context));

  nvptx();
  std::unique_ptr<TargetMachine> TM(
      createTarget(M.getTargetTriple().empty() ? Nvptx64 : M.getTargetTriple(),
                   codegen::getCPUStr(), codegen::getFeaturesStr()));
  adopt_target(*Copy, *TM);
  std::string Ptx = runBackEnd(*Copy, *TM, host_session());
  if (Context.getDiagHandlerPtr()->HasErrors)
    return;
  if (Error Failure = writeToOutput(Path, [&](raw_ostream &Out) {
        Out << Ptx;
        return Error::success();
      }))
    Context.emitError("heddle-emit-ptx: " + toString(std::move(Failure)));
}

} // namespace heddle
