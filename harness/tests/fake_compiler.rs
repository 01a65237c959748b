//! A compiler plugs in from one file. This one hands out ready-made SPIR-V, whatever it is given.

use kernelsmith_harness::{Attempt, Compiler, Judged, LlvmBuild, Unit, judge_in_process, standard_oracles};
use kernelsmith_model::{IrFile, Level, Outcome, Stage, Verdict};
use rspirv::binary::Assemble;
use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, StorageClass};

const STORES_SEVEN: &[u8] = b"define spir_kernel void @k(ptr addrspace(1) %out) {
  store i32 7, ptr addrspace(1) %out
  ret void
}";

/// Its kernel stores one number at O0, and another at O2.
struct Stores([u32; 2]);

impl Compiler for Stores {
    fn read(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        LlvmBuild::linked().compiler().unwrap().read(unit, attempt)
    }

    fn disassemble(&self, _: &[u8], _: &Attempt) -> Judged<Vec<u8>> {
        unreachable!("it is given text")
    }

    fn compile(&self, _: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        let mut spirv = rspirv::dr::Builder::new();
        spirv.capability(Capability::Kernel);
        spirv.capability(Capability::Addresses);
        spirv.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let (void, int) = (spirv.type_void(), spirv.type_int(32, 0));
        let pointer = spirv.type_pointer(None, StorageClass::CrossWorkgroup, int);
        let signature = spirv.type_function(void, [pointer]);
        let number = spirv.constant_bit32(int, self.0[attempt.level as usize]);
        let kernel = spirv.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
        let out = spirv.function_parameter(pointer).unwrap();
        spirv.begin_block(None).unwrap();
        spirv.store(out, number, None, []).unwrap();
        spirv.ret().unwrap();
        spirv.end_function().unwrap();
        spirv.entry_point(ExecutionModel::Kernel, kernel, "k", []);
        Ok(spirv.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
    }

    fn optimize(&self, unit: &Unit, _: &Attempt) -> Judged<Vec<u8>> {
        Ok(unit.text())
    }
}

fn judge(compiler: Stores) -> Outcome {
    judge_in_process(IrFile::new("k.ll", STORES_SEVEN).unwrap(), Box::new(compiler), standard_oracles())
}

#[test]
fn a_new_compiler_gets_every_oracle() {
    let right = judge(Stores([7, 7]));
    assert!(right.failures.is_empty() && right.outputs.iter().all(|output| output.agreed.is_some()), "{right:?}");
    let wrong = judge(Stores([7, 8])).failures.remove(0);
    assert_eq!(
        (wrong.verdict(), wrong.level, wrong.stage),
        (Verdict::WrongCode, Some(Level::O2), Some(Stage::Backend))
    );
}
