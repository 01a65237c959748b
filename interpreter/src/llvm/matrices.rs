//! Matrices and other arrays of vectors in memory. As values, matrices are flat vectors.

use kernelsmith_model::Skip;

use super::calls::Call;
use super::raw::{Opcode, TargetType, Ty, TypeKind, Value};
use super::{Translator, malformed};
use crate::program::{Access, MachineOp, Reg};

/// The type of what a pointer points to, where the instruction or variable that made it tells.
fn declared_type(pointer: Value<'_>) -> Option<Ty<'_>> {
    if let Some(indexing) = pointer.indexing() {
        return pointer.operands().skip(2).try_fold(indexing.ty, part_at);
    }
    if pointer.callee().and_then(Value::intrinsic) == Some("spv.resource.getpointer") {
        let TargetType::VulkanBuffer { contents } = pointer.operand(0)?.ty().target_type()? else { return None };
        return part_at(contents?, pointer.operand(1)?);
    }
    pointer.allocated_type().or(pointer.value_type())
}

fn part_at<'m>(whole: Ty<'m>, index: Value) -> Option<Ty<'m>> {
    match whole.sequence() {
        Some((element, _)) => Some(element),
        None => whole.parts().get(index.integer_bits()? as usize).copied(),
    }
}

impl<'m> Translator<'m> {
    /// A shader may access an array of vectors as one flat vector. The Language Reference goes by the bytes and the
    /// backend by the elements, which differ if the array has gaps. Neither reading is the agreed one.
    pub(super) fn refuse_matrix_with_gaps(&mut self, access: Value<'m>, accessed: Ty<'m>) -> Result<(), Skip> {
        if !self.out.program.is_shader || accessed.kind() != TypeKind::LLVMVectorTypeKind {
            return Ok(());
        }
        let pointer = access.operand(u32::from(access.opcode() == Some(Opcode::LLVMStore)));
        let Some(declared) = pointer.and_then(declared_type) else { return Ok(()) };
        let (vector, mut matrix) = (self.ty(accessed)?, self.ty(declared)?);
        // A pointer to an aggregate points to its first member too.
        while let Some(first) = matrix.member(0).filter(|_| matrix.lanes > vector.lanes) {
            matrix = first.ty;
        }
        if matrix.lanes != vector.lanes {
            return Ok(());
        }
        let (elements, lanes) = (matrix.fields(), vector.fields());
        let has_gaps = elements.iter().zip(&*lanes).any(|(element, lane)| element.offset != lane.offset);
        if has_gaps && elements.iter().all(|element| element.ty == vector.scalar()) {
            return Err(Skip::unsupported("a matrix with gaps that is accessed as one vector"));
        }
        Ok(())
    }

    /// LLVM 22's data layout pads a vector of three lanes. In a resource its backend packs an array of them, as HLSL
    /// does and as LLVM 23's layout has it. So there is no agreed place for their elements.
    pub(super) fn refuse_array_of_padded_vectors(&mut self, contents: Ty<'m>) -> Result<(), Skip> {
        if let Some((element, _)) = contents.sequence().filter(|(it, _)| it.kind() == TypeKind::LLVMVectorTypeKind) {
            let vector = self.ty(element)?;
            if vector.size > vector.lanes * vector.scalar().bytes() {
                return Err(Skip::unsupported("a resource with an array of padded vectors"));
            }
        }
        contents.parts().into_iter().try_for_each(|part| self.refuse_array_of_padded_vectors(part))
    }

    /// `llvm.matrix.column.major.load` and `store`, whose columns are `stride` elements apart.
    pub(super) fn access_columns(&mut self, Call { dest, args, .. }: Call<'_, 'm>) -> Result<(), Skip> {
        let (matrix, pointer, stride, rows, loads) = match *args {
            [pointer, stride, _volatile, rows, _columns] => (dest, pointer, stride, rows, true),
            [matrix, pointer, stride, _volatile, rows, _columns] => (matrix, pointer, stride, rows, false),
            _ => return Err(malformed()),
        };
        if u64::from(matrix.ty.width()) != matrix.ty.bytes() * 8 || !matrix.ty.bytes().is_power_of_two() {
            return Err(Skip::unsupported("a matrix of odd integers"));
        }
        let rows = self.out.immediate(rows)?.max(1);
        for index in 0..matrix.len / rows {
            let column = matrix.split(index * rows).1.split(rows).0;
            let start = self.out.offset(pointer, stride, u64::from(index) * matrix.ty.bytes())?;
            let access = Access { align: 1, ..Access::dense(column) };
            match loads {
                true => self.out.emit(MachineOp::Load(access), column, &[start]),
                false => self.out.emit(MachineOp::Store(access), Reg::NONE, &[start, column]),
            }
        }
        Ok(())
    }
}
