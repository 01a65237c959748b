//! Cuts that give an instruction a plainer operand.

use kernelsmith_interpreter::raw::{Opcode, Value, ValueKind};

use super::editor::{Editor, references};
use super::uses::{self, accessed_pointer, is_aggregate, is_everyday_number, is_plain_data, is_undefined, sources};
use super::{Cut, Keep, cuts_at};
use crate::pointers::base_of;
use crate::{llvm, tables};

/// Has loads and stores use a pointer as it was before its cast to another address space.
pub fn bypass_casts<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let with_source = |access: Value<'m>| {
        let (index, pointer) = accessed_pointer(access).filter(|_| !access.is_atomic())?;
        let source = pointer.operand(0).filter(|_| pointer.opcode() == Some(Opcode::LLVMAddrSpaceCast))?;
        Some((access, index, source))
    };
    cuts_at(editor.instructions().into_iter().filter_map(with_source), set_operand)
}

/// Stores an earlier value of another type to a kernel's buffer, so that what only converts it goes.
pub fn store_earlier_values<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let with_earlier = |store: Value<'m>| {
        let (stored, buffer) = (store.operand(0)?, store.operand(1)?);
        let is_buffer = uses::is_buffer_of_kernel(editor.view(), buffer);
        let earlier = sources(stored).into_iter().find(|it| is_everyday_number(it.ty()) && it.ty() != stored.ty())?;
        (is_buffer && !store.is_atomic()).then_some((store, 0, earlier))
    };
    let stores = editor.instructions().into_iter().filter(|&it| uses::is_store(it));
    cuts_at(stores.filter_map(with_earlier), |editor, (store, index, earlier)| {
        // A buffer starts where any of OpenCL's types can.
        editor.view().extent(earlier.ty()).inspect(|extent| llvm::set_alignment(store, extent.size));
        set_operand(editor, (store, index, earlier));
    })
}

/// Makes zero what is only passed on, and one any other constant but zero. Parameters stay the operands of
/// operations, which a compiler would otherwise fold.
pub fn use_plain_constants<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let (steering, mut places) = (uses::steering(editor), Vec::new());
    for user in editor.instructions().into_iter().filter(|user| !steering.contains(user)) {
        for (operand, index) in user.operands().zip(0..).filter(|(it, _)| is_plain_data(it.ty()) && !it.is_zero()) {
            let is_literal = operand.is_constant() && references(operand).is_empty() && !is_undefined(operand);
            let is_parameter = operand.kind() == ValueKind::LLVMArgumentValueKind;
            let plain = match role(editor, user, index) {
                Some(Role::PassedOn) if is_literal || is_parameter => editor.build.zero(operand.ty()),
                Some(Role::Structural) if is_literal => editor.build.zero(operand.ty()),
                Some(Role::Computed) if is_literal && !is_aggregate(operand.ty()) => editor.build.one(operand.ty()),
                _ => continue,
            };
            places.extend((plain != operand).then_some((user, index, plain)));
        }
    }
    cuts_at(places, set_operand)
}

/// What an instruction does with an operand that may have any value.
enum Role {
    /// It is stored, returned or chosen as it is.
    PassedOn,
    /// It is an index or an aggregate, which zero always suits.
    Structural,
    /// It is a number that the result is computed from.
    Computed,
}

fn role<'m>(editor: &Editor<'m>, user: Value<'m>, index: u32) -> Option<Role> {
    use Opcode::*;
    match (user.opcode()?, index) {
        // A builtin may take no zero from a variable.
        (LLVMStore, 0) => (!uses::reaches_builtin(editor, base_of(user.operand(1)?))).then_some(Role::PassedOn),
        (LLVMRet | LLVMPHI | LLVMInsertValue, _) => Some(Role::PassedOn),
        (LLVMExtractElement, 1) | (LLVMInsertElement, 2) => Some(Role::Structural),
        (LLVMCall, 1) if user.callee()?.intrinsic() == Some(uses::GET_POINTER) => Some(Role::Structural),
        (LLVMCall, _) => None,
        (LLVMFreeze | LLVMExtractValue | LLVMSelect, _) if is_aggregate(user.operand(index)?.ty()) => {
            Some(Role::Structural)
        }
        _ => tables::computes(user).then_some(Role::Computed),
    }
}

fn set_operand<'m>(editor: &mut Editor<'m>, (user, index, operand): (Value<'m>, u32, Value<'m>)) {
    // Another cut may have deleted either.
    if editor.is_live(user) && editor.is_live(operand) {
        editor.set_operand(user, index, operand);
    }
}
