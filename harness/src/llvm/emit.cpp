// Code generation as llc does it. LLVM's C API leaves the IR verifier out of the pipeline, so IR
// that a backend pass has broken would go on to fail in a different way on each run.

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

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
