//! What the generator's tables say of an intrinsic or a builtin. Of one that they lack, nothing may be assumed.

use kernelsmith_generator::OpId;
use kernelsmith_interpreter::raw::{Opcode, TypeKind, Value};
use kernelsmith_model::LeafType;

fn rows(callee: Value) -> &'static [OpId] {
    let name = callee.intrinsic().map_or_else(|| callee.demangled_name(), |name| format!("llvm.{name}"));
    if callee.is_declaration() { OpId::calling(&name) } else { &[] }
}

/// Whether a function computes numbers from numbers, and does nothing else.
pub fn only_computes(callee: Value) -> bool {
    let rows = rows(callee);
    !rows.is_empty() && rows.iter().all(|row| row.only_computes())
}

/// Whether the tables know a function.
pub fn has_rows(callee: Value) -> bool {
    !rows(callee).is_empty()
}

/// The extensions that a builtin needs in any of its forms. An intrinsic can be compiled in other ways.
pub fn extensions(callee: Value) -> impl Iterator<Item = &'static str> + use<> {
    let rows = if callee.intrinsic().is_none() { rows(callee) } else { &[] };
    rows.iter().flat_map(|row| row.extensions())
}

/// Whether it is a call of a builtin that is no intrinsic.
pub fn has_builtin(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.intrinsic().is_none() && has_rows(callee))
}

/// Whether it is a call of a builtin that never has such a result, on a target with pointers of so many bits.
pub fn rule_out(call: Value, result: LeafType, pointer_bits: u8) -> bool {
    let rows = call.callee().map_or(&[][..], rows);
    !rows.is_empty() && !rows.iter().any(|row| row.may_give(result, pointer_bits))
}

/// Whether a call may be given any value in place of one of its arguments, however that is computed.
pub fn may_vary(call: Value, index: usize) -> bool {
    let arguments = call.arguments();
    let Some((callee, argument)) = call.callee().zip(arguments.get(index)) else { return false };
    OpId::take_variable(rows(callee), arguments.len(), index, argument.ty().kind() == TypeKind::LLVMPointerTypeKind)
}

/// Whether an instruction gives the same result for the same operands, wherever and however often it runs.
pub fn computes(instruction: Value) -> bool {
    use Opcode::*;
    const OPCODES: &[Opcode] = &[
        LLVMFNeg,
        LLVMAdd,
        LLVMFAdd,
        LLVMSub,
        LLVMFSub,
        LLVMMul,
        LLVMFMul,
        LLVMUDiv,
        LLVMSDiv,
        LLVMFDiv,
        LLVMURem,
        LLVMSRem,
        LLVMFRem,
        LLVMShl,
        LLVMLShr,
        LLVMAShr,
        LLVMAnd,
        LLVMOr,
        LLVMXor,
        LLVMTrunc,
        LLVMZExt,
        LLVMSExt,
        LLVMFPToUI,
        LLVMFPToSI,
        LLVMUIToFP,
        LLVMSIToFP,
        LLVMFPTrunc,
        LLVMFPExt,
        LLVMBitCast,
        LLVMICmp,
        LLVMFCmp,
        LLVMSelect,
        LLVMExtractElement,
        LLVMInsertElement,
        LLVMShuffleVector,
        LLVMExtractValue,
        LLVMInsertValue,
    ];
    match instruction.callee() {
        _ if instruction.is_constant() => false,
        Some(callee) => instruction.bundles().is_empty() && only_computes(callee),
        None => instruction.opcode().is_some_and(|opcode| OPCODES.contains(&opcode)),
    }
}
