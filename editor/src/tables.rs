//! What the generator's tables say of an intrinsic or a builtin. Of one that they lack, nothing may be assumed.

use kernelsmith_generator::OpId;
use kernelsmith_interpreter::raw::{TypeKind, Value};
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

/// Whether it is a call of a builtin that is no intrinsic.
pub fn has_builtin(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.intrinsic().is_none() && !rows(callee).is_empty())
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
