//! What a value is used for, which decides whether it may change.

use std::collections::HashSet;

use kernelsmith_interpreter::raw::{Module, Opcode, Ty, TypeKind, Value, ValueKind};

use super::editor::{Editor, references};
use crate::pointers::{base_of, derives_pointer};
use crate::tables;

pub const GET_POINTER: &str = "spv.resource.getpointer";
pub const HANDLE_FROM_BINDING: &str = "spv.resource.handlefrombinding";
/// The intrinsics of the backend that any shader needs to reach its buffers. They take any index.
pub const BUFFER_ACCESS: [&str; 2] = [GET_POINTER, HANDLE_FROM_BINDING];

/// What OpenCL lets a kernel take, besides numbers.
const KERNEL_ADDRESS_SPACES: [u32; 3] = [1, 2, 3];
const KERNEL_HANDLES: [&[u8]; 4] = [b"spirv.Image", b"spirv.Sampler", b"spirv.Pipe", b"spirv.Queue"];

/// A value is looked for among so many of those that another is computed from. A reduced program has few more.
const MAX_SOURCES: usize = 8;

/// Whether it is one of OpenCL's scalars or vectors.
pub fn is_everyday_number(ty: Ty) -> bool {
    match ty.kind() {
        TypeKind::LLVMHalfTypeKind | TypeKind::LLVMFloatTypeKind | TypeKind::LLVMDoubleTypeKind => true,
        TypeKind::LLVMVectorTypeKind => {
            matches!(ty.sequence(), Some((lane, 2 | 3 | 4 | 8 | 16)) if is_everyday_number(lane))
        }
        _ => matches!(ty.integer_width(), Some(8 | 16 | 32 | 64)),
    }
}

pub fn is_kernel_parameter(ty: Ty) -> bool {
    match ty.kind() {
        TypeKind::LLVMPointerTypeKind => ty.address_space().is_some_and(|it| KERNEL_ADDRESS_SPACES.contains(&it)),
        _ => is_everyday_number(ty) || ty.target_name().is_some_and(|name| KERNEL_HANDLES.contains(&name)),
    }
}

/// Whether it is a parameter of a kernel in global or local memory, which is as large as the host likes.
pub fn is_buffer_of_kernel(module: Module, pointer: Value) -> bool {
    let mut kernels = module.functions().filter(|function| function.is_entry_point());
    matches!(pointer.ty().address_space(), Some(1 | 3)) && kernels.any(|it| it.parameters().contains(&pointer))
}

/// Whether a type is made of numbers alone. Zero is a fair value for those, but not for a pointer, token or handle.
pub fn is_plain_data(ty: Ty) -> bool {
    use TypeKind::*;
    match ty.kind() {
        LLVMIntegerTypeKind | LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind => true,
        LLVMVectorTypeKind | LLVMArrayTypeKind | LLVMStructTypeKind => ty.parts().into_iter().all(is_plain_data),
        _ => false,
    }
}

pub fn is_aggregate(ty: Ty) -> bool {
    matches!(ty.kind(), TypeKind::LLVMArrayTypeKind | TypeKind::LLVMStructTypeKind)
}

pub fn is_undefined(value: Value) -> bool {
    matches!(value.kind(), ValueKind::LLVMUndefValueValueKind | ValueKind::LLVMPoisonValueKind)
}

/// Whether it calls something whose rules are not LLVM's own, so that no verifier holds the call to them.
pub fn calls_builtin(instruction: Value) -> bool {
    let is_builtin = |callee: Value| callee.intrinsic().is_none_or(|name| name.starts_with("spv."));
    instruction.callee().is_some_and(|callee| callee.is_declaration() && is_builtin(callee))
}

/// Whether it calls a builtin that some of its possible arguments could leave undefined.
pub fn may_need_guard(instruction: Value) -> bool {
    let intrinsic = instruction.callee().and_then(Value::intrinsic);
    calls_builtin(instruction)
        && !intrinsic.is_some_and(|name| BUFFER_ACCESS.contains(&name))
        && !instruction.arguments().into_iter().all(Value::is_constant)
}

/// The instructions that use a value, or a pointer that is derived from it.
pub fn accesses<'m>(editor: &Editor<'m>, value: Value<'m>) -> Vec<Value<'m>> {
    let (mut pending, mut seen, mut found) = (editor.users(value), HashSet::new(), Vec::new());
    while let Some(user) = pending.pop() {
        let chooses = matches!(user.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect));
        let is_derived = value.ty().address_space().is_some() && (derives_pointer(user) || chooses);
        match seen.insert(user) {
            true if is_derived => pending.extend(editor.users(user)),
            true => found.push(user),
            false => {}
        }
    }
    found
}

pub fn reaches_builtin<'m>(editor: &Editor<'m>, value: Value<'m>) -> bool {
    accesses(editor, value).into_iter().any(calls_builtin)
}

pub fn is_store(instruction: Value) -> bool {
    instruction.opcode() == Some(Opcode::LLVMStore)
}

/// The pointer of a load or a store, after its index among the operands.
pub fn accessed_pointer(access: Value) -> Option<(u32, Value)> {
    let index = [Opcode::LLVMLoad, Opcode::LLVMStore].into_iter().position(|it| Some(it) == access.opcode())? as u32;
    Some((index, access.operand(index)?))
}

/// The type that a load or a store moves.
pub fn accessed_type(access: Value) -> Option<Ty> {
    accessed_pointer(access)?;
    if is_store(access) { access.operand(0).map(Value::ty) } else { Some(access.ty()) }
}

/// The second operand of a division of integers.
pub fn divisor(instruction: Value) -> Option<Value> {
    use Opcode::*;
    instruction.operand(1).filter(|_| matches!(instruction.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem)))
}

/// The instructions that a number is computed from, the nearest first. Each has run by the time that it has.
pub fn sources(value: Value) -> Vec<Value> {
    let (mut found, mut next) = (vec![value], 0);
    while let Some(&user) = found.get(next).filter(|_| next < MAX_SOURCES) {
        let is_source = |it: &Value| it.kind() == ValueKind::LLVMInstructionValueKind && is_plain_data(it.ty());
        found.extend(user.operands().filter(is_source).filter(|_| user.opcode() != Some(Opcode::LLVMPHI)));
        next += 1;
    }
    found.split_off(1)
}

/// The pointers through which an instruction may write.
fn written_pointers(instruction: Value) -> Vec<Value> {
    match instruction.callee().and_then(Value::intrinsic) {
        Some(name) if name.starts_with("mem") => instruction.operand(0).into_iter().collect(),
        Some(_) => Vec::new(),
        None if is_store(instruction) => instruction.operand(1).into_iter().collect(),
        None => {
            instruction.arguments().into_iter().filter(|argument| argument.ty().address_space().is_some()).collect()
        }
    }
}

/// The instructions that may read a variable, or that pass its address on.
pub fn readers<'m>(editor: &Editor<'m>, variable: Value<'m>) -> Vec<Value<'m>> {
    let may_be_loaded_again = |store: Value<'m>| {
        let place =
            store.operand(1).map(base_of).filter(|it| it.allocated_type().is_some() || it.initializer().is_some());
        place.is_none_or(|place| !accesses(editor, place).into_iter().all(is_store))
    };
    let may_read = |access: &Value<'m>| {
        let is_source = |at| access.operand(at).is_some_and(|operand| base_of(operand) == variable);
        match access.callee().and_then(Value::intrinsic) {
            Some(name) if name.starts_with("mem") => is_source(1),
            Some(name) => !name.starts_with("lifetime"),
            None if is_store(*access) => is_source(0) && may_be_loaded_again(*access),
            None => true,
        }
    };
    accesses(editor, variable).into_iter().filter(may_read).collect()
}

/// Whether two pointers are surely to different elements of one aggregate.
fn are_apart(first: Value, second: Value) -> bool {
    let path = |pointer: Value| pointer.operands().skip(1).map(Value::integer_bits).collect::<Option<Vec<_>>>();
    let (Some(a), Some(b)) = (first.indexing(), second.indexing()) else { return false };
    let paths = path(first).zip(path(second));
    (a.ty, first.operand(0)) == (b.ty, second.operand(0)) && paths.is_some_and(|(a, b)| a.len() == b.len() && a != b)
}

/// Whether a store is followed in its block by another of its kind, and nothing can read in between.
fn is_overwritten<'m>(editor: &Editor<'m>, store: Value<'m>) -> bool {
    let later = editor.instructions_of(editor.parent(store)).into_iter().skip_while(|&it| it != store).skip(1);
    let mut unread = later.take_while(|&it| is_store(it) || derives_pointer(it) || tables::computes(it));
    let place = |it: Value<'m>| (accessed_pointer(it), accessed_type(it));
    is_store(store) && unread.any(|it| place(it) == place(store))
}

/// The instructions that first write some part of a variable which has no value until then, and which is read.
pub fn initializations<'m>(editor: &Editor<'m>) -> HashSet<Value<'m>> {
    let starts_undefined = |variable: Value| {
        let is_unset = |initializer: Value| is_undefined(initializer) || !is_plain_data(initializer.ty());
        variable.allocated_type().is_some() || variable.initializer().is_some_and(is_unset)
    };
    let (mut written, mut needed) = (HashSet::new(), HashSet::new());
    for instruction in editor.instructions() {
        for pointer in written_pointers(instruction) {
            let variable = base_of(pointer);
            if !starts_undefined(variable) || is_overwritten(editor, instruction) || !written.insert(pointer) {
                continue;
            }
            let loads_another_part = |reader: Value| {
                reader.opcode() == Some(Opcode::LLVMLoad) && reader.operand(0).is_some_and(|it| are_apart(it, pointer))
            };
            let is_read = readers(editor, variable).into_iter().any(|it| it != instruction && !loads_another_part(it));
            if is_read || (variable.is_constant() && editor.is_listed(variable)) {
                needed.insert(instruction);
            }
        }
    }
    needed
}

/// The blocks that control can get to from `start` without passing `barrier`.
pub fn reachable<'m>(editor: &Editor<'m>, start: Value<'m>, barrier: Option<Value<'m>>) -> HashSet<Value<'m>> {
    let (mut pending, mut seen) = (vec![start], HashSet::new());
    while let Some(block) = pending.pop() {
        if Some(block) != barrier && seen.insert(block) {
            pending.extend(editor.terminator(block).successors());
        }
    }
    seen
}

/// Whether `block` is the only way from a branch to a builtin that may need a guard.
pub fn leads_to_guarded_call<'m>(editor: &Editor<'m>, branch: Value<'m>, block: Value<'m>) -> bool {
    let beyond = |start| reachable(editor, start, Some(editor.parent(branch)));
    let others: Vec<_> = branch.successors().into_iter().filter(|&other| other != block).map(beyond).collect();
    let mut own = beyond(block).into_iter().filter(|block| !others.iter().all(|other| other.contains(block)));
    own.any(|block| block.instructions().any(may_need_guard))
}

/// The instructions that compute a builtin's arguments from the program's input, or decide whether it is called.
pub fn guards<'m>(editor: &Editor<'m>) -> HashSet<Value<'m>> {
    let is_guard =
        |branch: Value<'m>| branch.successors().into_iter().any(|to| leads_to_guarded_call(editor, branch, to));
    let roots = editor.instructions().into_iter().filter(|&it| may_need_guard(it) || is_guard(it));
    origins(editor, roots.flat_map(references).collect())
}

/// The instructions that compute a branch's condition, a division, an address or the argument of a declared function.
/// With other constants, they could make the program undefined.
pub fn steering<'m>(editor: &Editor<'m>) -> HashSet<Value<'m>> {
    let steered_by = |it: Value<'m>| match it.callee() {
        Some(callee) if callee.intrinsic() == Some(GET_POINTER) => it.operand(1).into_iter().collect(),
        Some(callee) if callee.blocks().is_empty() => references(it),
        _ if it.is_branch() || it.indexing().is_some() || it.opcode() == Some(Opcode::LLVMIntToPtr) => references(it),
        _ if divisor(it).is_some() => references(it),
        _ => Vec::new(),
    };
    origins(editor, editor.instructions().into_iter().flat_map(steered_by).collect())
}

/// These values, and all that computes them from the program's input.
fn origins<'m>(editor: &Editor<'m>, mut pending: Vec<Value<'m>>) -> HashSet<Value<'m>> {
    let mut found = HashSet::new();
    while let Some(value) = pending.pop() {
        let loaded = value.operand(0).filter(|_| value.opcode() == Some(Opcode::LLVMLoad)).map(base_of);
        let is_input = loaded.is_some_and(|base| base.allocated_type().is_none() && base.initializer().is_none());
        if is_input || !found.insert(value) {
            continue;
        }
        match value.kind() {
            ValueKind::LLVMArgumentValueKind => {
                pending.extend(editor.users(editor.parent(value)).into_iter().flat_map(Value::arguments));
            }
            ValueKind::LLVMFunctionValueKind => {
                let ends = value.blocks().into_iter().map(|block| editor.terminator(block));
                pending.extend(ends.filter(|end| end.opcode() == Some(Opcode::LLVMRet)));
            }
            _ => pending.extend(references(value)),
        }
        pending.extend(loaded.into_iter().flat_map(|base| accesses(editor, base)).filter(|&it| is_store(it)));
    }
    found
}
