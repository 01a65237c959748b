// What llc does, and LLVM's C API doesn't.

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

// A failed `new` would otherwise throw, and unwind through the stack that tells where it happened.
extern "C" void kernelsmith_die_when_out_of_memory() { install_out_of_memory_new_handler(); }

// With the IR verifier in the pipeline. Without it, IR that a backend pass has broken would go on
// to fail in a different way on each run.
extern "C" LLVMMemoryBufferRef kernelsmith_emit(LLVMTargetMachineRef Machine, LLVMModuleRef M,
                                                bool Assembly) {
  SmallString<0> Code;
  raw_svector_ostream Stream(Code);
  legacy::PassManager Passes;
  auto FileType = Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
  if (reinterpret_cast<TargetMachine *>(Machine)->addPassesToEmitFile(
          Passes, Stream, nullptr, FileType, /*DisableVerify=*/false))
    report_fatal_error("the target can't emit this file type");
  Passes.run(*unwrap(M));
  return LLVMCreateMemoryBufferWithMemoryRangeCopy(Code.data(), Code.size(), "");
}
