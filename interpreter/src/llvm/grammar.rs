//! Finds the instruction that a builtin's name stands for in SPIR-V's grammar.

use std::sync::LazyLock;

use kernelsmith_model::Skip;
use rspirv::grammar::{INSTRUCTION_TABLE, OPENCL_STD_100_INSTRUCTION_TABLE};
use rspirv::spirv::{BuiltIn, Op as SpirvOp, OpenclStd100Op as OpenClOp};
use rustc_hash::FxHashMap;

static SPIRV_OPS: LazyLock<FxHashMap<&str, SpirvOp>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opname, grammar.opcode)).collect());

static OPENCL_OPS: LazyLock<FxHashMap<&str, u32>> = LazyLock::new(|| {
    OPENCL_STD_100_INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opname, grammar.opcode.into())).collect()
});

/// The grammar has only an instruction's newest name, and builtins keep the older ones: `SDotKHR`
/// has become `SDot`, and some of Intel's instructions are now Altera's.
pub fn spirv_op(name: &str) -> Result<SpirvOp, Skip> {
    let find = |name: &str| SPIRV_OPS.get(name).copied();
    let renamed = || find(&name.trim_end_matches("KHR").replace("INTEL", "ALTERA"));
    find(name).or_else(renamed).ok_or_else(|| Skip::unsupported(name))
}

pub fn opencl_op(name: &str) -> Result<OpenClOp, Skip> {
    OPENCL_OPS.get(name).copied().and_then(OpenClOp::from_u32).ok_or_else(|| Skip::unsupported(name))
}

pub fn built_in(name: &str) -> Result<BuiltIn, Skip> {
    name.parse().map_err(|()| Skip::unsupported(format!("BuiltIn {name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_names_find_their_instructions() {
        assert_eq!(spirv_op("SDotAccSatKHR"), Ok(SpirvOp::SDotAccSat));
        assert_eq!(spirv_op("PtrCastToCrossWorkgroupINTEL"), Ok(SpirvOp::PtrCastToCrossWorkgroupALTERA));
        assert_eq!(built_in("SubgroupEqMaskKHR"), Ok(BuiltIn::SubgroupEqMask));
        assert_eq!(spirv_op("IAd"), Err(Skip::unsupported("IAd")));
    }
}
