//! What decorations claim about an access, and what arithmetic may be fused.

use kernelsmith_model::Skip;
use rspirv::spirv::{Decoration, ExecutionMode, FPFastMathMode, Op as SpirvOp};

use crate::program::{Note, ParameterUse, Reg, VolatileUse};
use crate::spirv::Translator;
use crate::spirv::binary::Instruction;
use crate::value::{FloatFormat, Scalar};

/// These give a pointer that is based on their first operand.
const DERIVING: [SpirvOp; 9] = [
    SpirvOp::AccessChain,
    SpirvOp::InBoundsAccessChain,
    SpirvOp::PtrAccessChain,
    SpirvOp::InBoundsPtrAccessChain,
    SpirvOp::Bitcast,
    SpirvOp::CopyObject,
    SpirvOp::PtrCastToGeneric,
    SpirvOp::GenericCastToPtr,
    SpirvOp::GenericCastToPtrExplicit,
];

/// Invalid code could derive a pointer from itself, so no longer chain is followed.
const MAX_DERIVATIONS: usize = 64;

impl<'a> Translator<'a> {
    /// Notes what is claimed of a pointer that is about to be used, and of those that it is plainly based on.
    pub(super) fn note_use(&mut self, pointer: u32, writes: bool) -> Result<(), Skip> {
        let used = self.value(pointer)?;
        let mut definition = self.definition(pointer)?;
        for _ in 0..MAX_DERIVATIONS {
            self.note_claims(definition, used, writes)?;
            match definition.operands.first().filter(|_| DERIVING.contains(&definition.op())) {
                Some(&base) => definition = self.definition(base)?,
                None => break,
            }
        }
        if definition.op() == SpirvOp::FunctionParameter {
            self.note_use_of_parameter(definition.id, used, writes);
        }
        Ok(())
    }

    fn note_claims(&mut self, base: Instruction, used: Reg, writes: bool) -> Result<(), Skip> {
        let is_variable = base.op() == SpirvOp::Variable;
        let decorations = self.decorations(base.id);
        let is_read_only = decorations.is_non_writable || (is_variable && self.has_only_read_only_members(base.ty));
        if writes && is_read_only {
            self.out.note(Note::Forbidden(Decoration::NonWritable), &[]);
        } else if !writes && decorations.is_non_readable {
            self.out.note(Note::Forbidden(Decoration::NonReadable), &[]);
        }
        if decorations.is_volatile {
            let everything = self.out.literal(Scalar::I64, u32::MAX);
            self.out.note_volatile(VolatileUse { writes, is_single: false }, used, everything);
        }
        // A variable has the alignment that it asks for.
        if let Some(align) = decorations.alignment.filter(|_| !is_variable) {
            let base = self.value(base.id)?;
            self.out.note(Note::Aligned(align.into()), &[base]);
        }
        // Only on a parameter is it a guaranteed bound.
        if let Some(offset) = decorations.max_byte_offset.filter(|_| base.op() == SpirvOp::FunctionParameter) {
            let base = self.value(base.id)?;
            self.out.note(Note::WithinOffset(offset.into()), &[used, base]);
        }
        Ok(())
    }

    fn has_only_read_only_members(&self, pointer_type: u32) -> bool {
        let pointee = self.pointer_type(pointer_type).and_then(|pointer| self.definition(pointer.pointee));
        pointee.is_ok_and(|pointee| {
            let read_only = self.decorations(pointee.id).non_writable_members.len();
            read_only > 0 && read_only == pointee.operands.len()
        })
    }

    fn note_use_of_parameter(&mut self, parameter: u32, used: Reg, writes: bool) {
        let after_header = self.function_from_its_header(parameter).iter().skip(1);
        let mut parameters = after_header.take_while(|next| next.op() == SpirvOp::FunctionParameter);
        if parameters.any(|other| self.decorations(other.id).is_restricted) {
            let is_restricted = self.decorations(parameter).is_restricted;
            self.out.note(Note::Through(ParameterUse { parameter, is_restricted, writes }), &[used]);
        }
    }

    /// The instructions from the `OpFunction` on in which `id` is defined.
    fn function_from_its_header(&self, id: u32) -> &'a [Instruction<'a>] {
        let before = self.instructions.get(..self.definitions[id as usize] as usize).unwrap_or_default();
        let header = before.iter().rposition(|instruction| instruction.op() == SpirvOp::Function);
        header.map_or(&[], |header| &self.instructions[header..])
    }

    /// Whether an instruction adds or subtracts a product that a device may fuse with it.
    pub(super) fn is_fusible(&self, sum: Instruction) -> bool {
        // With fast-math flags, some versions of SPIR-V allow nothing that they don't name.
        let is_free = |instruction: &Instruction| {
            let decorations = self.decorations(instruction.id);
            !decorations.has_no_contraction && decorations.modifiers.fast_math.is_empty()
        };
        // Fusing changes nothing if a factor is zero or a power of two, or if a term is zero.
        let fraction = |format: FloatFormat, bits| bits % format.min_normal();
        let is_rounded =
            |it: &Instruction| !it.operands.iter().any(|&factor| self.is_constant_without(factor, fraction));
        let mut operands = sum.operands.iter().filter_map(|&id| self.definition(id).ok());
        matches!(sum.op(), SpirvOp::FAdd | SpirvOp::FSub)
            && operands.any(|product| product.op() == SpirvOp::FMul && is_free(&product) && is_rounded(&product))
            && !sum.operands.iter().any(|&term| self.is_constant_without(term, FloatFormat::magnitude))
            && is_free(&sum)
            && !self.has_contraction_off(sum.id)
    }

    /// Whether `id` is a constant in which this `part` of each number is zero.
    fn is_constant_without(&self, id: u32, part: fn(FloatFormat, u128) -> u128) -> bool {
        let (Ok(constant), Ok(ty)) = (self.definition(id), self.type_of(id)) else { return false };
        let bits = constant.operands.iter().rev().fold(0, |high, &word| high << u32::BITS | u128::from(word));
        match constant.op() {
            SpirvOp::ConstantNull => true,
            SpirvOp::Constant => ty.scalar().format().is_some_and(|format| part(format, bits) == 0),
            SpirvOp::ConstantComposite => constant.operands.iter().all(|&lane| self.is_constant_without(lane, part)),
            _ => false,
        }
    }

    /// Goes by the entry point that `id` is in. In any other function, the mode of any entry point counts.
    fn has_contraction_off(&self, id: u32) -> bool {
        let function = self.function_from_its_header(id).first().map(|header| header.id);
        let preamble = || self.instructions.iter().take_while(|instruction| instruction.op() != SpirvOp::Function);
        // A library leaves the mode to the kernel that it is linked with.
        if !preamble().any(|instruction| instruction.op() == SpirvOp::EntryPoint) {
            return true;
        }
        let is_entry = preamble().any(|it| it.op() == SpirvOp::EntryPoint && it.operands.get(1).copied() == function);
        let contracts = FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::FAST;
        preamble().any(|instruction| match (instruction.op(), instruction.operands) {
            (_, &[entry, ..]) if is_entry && Some(entry) != function => false,
            (SpirvOp::ExecutionMode, &[_, mode]) => mode == ExecutionMode::ContractionOff as u32,
            (SpirvOp::ExecutionMode | SpirvOp::ExecutionModeId, &[_, mode, _, flags])
                if mode == ExecutionMode::FPFastMathDefault as u32 =>
            {
                let flags = self.definition(flags).ok().and_then(|constant| constant.operands.first().copied());
                flags.unwrap_or(0) & contracts.bits() == 0
            }
            _ => false,
        })
    }
}
