// What opt and llc do with a module, behind one table of functions that shim.rs mirrors.
//
// This file is compiled into kernelsmith for the linked LLVM, and at run time against the build that --llvm names.
// That may be any revision, so it keeps to the C API wherever that can do the job.

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/MemoryBufferRef.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace llvm;

// Takes the bytes that a function has to say: its result, or why it failed.
struct Sink {
  void *Bytes;
  void (*Append)(void *, const char *, size_t);

  void write(StringRef Text) const { Append(Bytes, Text.data(), Text.size()); }
  void take(char *Message) const {
    write(Message ? Message : "");
    LLVMDisposeMessage(Message);
  }
};

// These print an error as llc does, and abort so that the stack is recorded. Reports leave this namespace's frames out.
namespace kernelsmith_handlers {
static void onFatalError(const char *Reason) {
  fprintf(stderr, "LLVM ERROR: %s\n", Reason);
  abort();
}

static void onDiagnostic(LLVMDiagnosticInfoRef Info, void *) {
  if (LLVMGetDiagInfoSeverity(Info) == LLVMDSError) {
    fprintf(stderr, "error: %s\n", LLVMGetDiagInfoDescription(Info));
    abort();
  }
}
} // namespace kernelsmith_handlers

static void initialize() {
  LLVMInitializeSPIRVTargetInfo();
  LLVMInitializeSPIRVTarget();
  LLVMInitializeSPIRVTargetMC();
  LLVMInitializeSPIRVAsmPrinter();
}

static void dieOnFatalErrors() {
  // A failed `new` would otherwise throw, and unwind through the stack that tells where it happened.
  install_out_of_memory_new_handler();
  LLVMInstallFatalErrorHandler(kernelsmith_handlers::onFatalError);
}

static bool setOption(const char *Option, Sink Complaint) {
  const char *Arguments[] = {"llc", Option};
  std::string Said;
  raw_string_ostream Stream(Said);
  bool Taken = cl::ParseCommandLineOptions(2, Arguments, "", &Stream);
  Complaint.write(Said);
  return Taken;
}

static void prepareContext(LLVMContextRef Context) {
  LLVMContextSetDiagnosticHandler(Context, kernelsmith_handlers::onDiagnostic, nullptr);
  // The backend caches the ids that these scopes have in the first context that it sees.
  for (const char *Scope : {"subgroup", "workgroup", "device"})
    LLVMGetSyncScopeID(Context, Scope, strlen(Scope));
}

static void disposeWithContext(LLVMModuleRef M) {
  LLVMContextRef Context = LLVMGetModuleContext(M);
  LLVMDisposeModule(M);
  LLVMContextDispose(Context);
}

// The module has a context of its own. A zero byte must follow the text.
static LLVMModuleRef parse(const char *Text, size_t Length, Sink Complaint) {
  LLVMContextRef Context = LLVMContextCreate();
  prepareContext(Context);
  SMDiagnostic Error;
  if (auto Parsed = parseIR(MemoryBufferRef({Text, Length}, "input"), Error, *unwrap(Context)))
    return wrap(Parsed.release());
  Complaint.write(Error.getMessage().str() + "\n" + Error.getLineContents().str());
  LLVMContextDispose(Context);
  return nullptr;
}

static bool verify(LLVMModuleRef M, Sink Complaint) {
  char *Message = nullptr;
  bool Broken = LLVMVerifyModule(M, LLVMReturnStatusAction, &Message);
  Complaint.take(Message);
  return !Broken;
}

static bool knowsIntrinsics(LLVMModuleRef M, Sink Unknown) {
  for (LLVMValueRef F = LLVMGetFirstFunction(M); F; F = LLVMGetNextFunction(F)) {
    StringRef Name = unwrap(F)->getName();
    if (Name.starts_with("llvm.") && !LLVMGetIntrinsicID(F)) {
      Unknown.write(Name);
      return false;
    }
  }
  return true;
}

// A machine is good for one module only. A module that has no data layout gets the machine's.
static LLVMTargetMachineRef createMachine(LLVMModuleRef M, bool Optimize, Sink Complaint) {
  LLVMTargetRef Target;
  char *Message = nullptr;
  if (LLVMGetTargetFromTriple(LLVMGetTarget(M), &Target, &Message)) {
    Complaint.take(Message);
    return nullptr;
  }
  auto Level = Optimize ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone;
  auto Machine = LLVMCreateTargetMachine(Target, LLVMGetTarget(M), "", "", Level, LLVMRelocDefault, LLVMCodeModelDefault);
  if (!*LLVMGetDataLayoutStr(M)) {
    LLVMTargetDataRef Layout = LLVMCreateTargetDataLayout(Machine);
    LLVMSetModuleDataLayout(M, Layout);
    LLVMDisposeTargetData(Layout);
  }
  return Machine;
}

static void runPasses(LLVMModuleRef M, LLVMTargetMachineRef Machine, const char *Passes) {
  LLVMPassBuilderOptionsRef Options = LLVMCreatePassBuilderOptions();
  LLVMCantFail(LLVMRunPasses(M, Passes, Machine, Options));
  LLVMDisposePassBuilderOptions(Options);
}

static void print(LLVMModuleRef M, Sink Text) { Text.take(LLVMPrintModuleToString(M)); }

// Unlike the C API, this has the IR verifier in the pipeline. Without it, IR that a backend pass has broken would go on
// to fail in a different way on each run.
extern "C" void kernelsmith_emit(LLVMModuleRef M, LLVMTargetMachineRef Machine, bool Assembly, Sink Output) {
  SmallString<0> Code;
  raw_svector_ostream Stream(Code);
  legacy::PassManager Passes;
  auto FileType = Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  if (reinterpret_cast<TargetMachine *>(Machine)->addPassesToEmitFile(Passes, Stream, nullptr, FileType,
                                                                      /*DisableVerify=*/false))
    report_fatal_error("the target can't emit this file type");
  Passes.run(*unwrap(M));
  Output.write(Code);
}

extern "C" {
extern void *const kernelsmith_shim[];
void *const kernelsmith_shim[] = {
    (void *)initialize,      (void *)dieOnFatalErrors,   (void *)setOption,
    (void *)prepareContext,  (void *)parse,              (void *)disposeWithContext,
    (void *)verify,          (void *)knowsIntrinsics,    (void *)createMachine,
    (void *)LLVMDisposeTargetMachine, (void *)runPasses, (void *)print,
    (void *)kernelsmith_emit,
};
}
