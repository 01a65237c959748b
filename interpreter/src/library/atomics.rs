//! Atomics. A work-item runs undisturbed between collectives, so each is a load and a store.

use kernelsmith_model::Skip;
use rspirv::spirv::Op as SpirvOp;

use crate::functions::LaneOp;
use crate::program::{Access, CodeBuilder, MachineOp, Reg};
use crate::value::Scalar;

/// What an atomic does to memory, whichever language asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    /// It takes SPIR-V's operands: the semantics on failure, the new value and the expected one.
    CompareExchange,
    /// It stores this operation of the old value and its operand.
    Update(LaneOp),
    /// As `Update`, with an operand of one.
    UpdateByOne(LaneOp),
    FlagClear,
    FlagTestAndSet,
}

impl AtomicOp {
    pub(super) fn from_spirv(op: SpirvOp) -> Option<Self> {
        Some(match op {
            SpirvOp::AtomicLoad => Self::Load,
            SpirvOp::AtomicStore => Self::Store,
            SpirvOp::AtomicExchange => Self::Exchange,
            SpirvOp::AtomicCompareExchange | SpirvOp::AtomicCompareExchangeWeak => Self::CompareExchange,
            SpirvOp::AtomicFlagClear => Self::FlagClear,
            SpirvOp::AtomicFlagTestAndSet => Self::FlagTestAndSet,
            SpirvOp::AtomicIIncrement => Self::UpdateByOne(LaneOp::IAdd),
            SpirvOp::AtomicIDecrement => Self::UpdateByOne(LaneOp::ISub),
            SpirvOp::AtomicIAdd => Self::Update(LaneOp::IAdd),
            SpirvOp::AtomicISub => Self::Update(LaneOp::ISub),
            SpirvOp::AtomicSMin => Self::Update(LaneOp::s_min),
            SpirvOp::AtomicUMin => Self::Update(LaneOp::u_min),
            SpirvOp::AtomicSMax => Self::Update(LaneOp::s_max),
            SpirvOp::AtomicUMax => Self::Update(LaneOp::u_max),
            SpirvOp::AtomicAnd => Self::Update(LaneOp::BitwiseAnd),
            SpirvOp::AtomicOr => Self::Update(LaneOp::BitwiseOr),
            SpirvOp::AtomicXor => Self::Update(LaneOp::BitwiseXor),
            SpirvOp::AtomicFAddEXT => Self::Update(LaneOp::FAdd),
            SpirvOp::AtomicFMinEXT => Self::Update(LaneOp::fmin),
            SpirvOp::AtomicFMaxEXT => Self::Update(LaneOp::fmax),
            _ => return None,
        })
    }
}

fn atomic_access(value: Reg) -> Access {
    Access { atomic: true, ..Access::dense(value) }
}

impl CodeBuilder {
    /// `dest` gets the old value, or for a flag whether it was set.
    pub fn atomic(&mut self, op: AtomicOp, dest: Reg, pointer: Reg, values: &[Reg]) -> Result<(), Skip> {
        match (op, values) {
            (AtomicOp::Load, []) => self.atomic_load(dest, pointer),
            (AtomicOp::Store, &[value]) => self.atomic_store(pointer, value),
            (AtomicOp::Exchange, &[value]) => {
                self.atomic_load(dest, pointer)?;
                self.atomic_store(pointer, value)
            }
            (AtomicOp::CompareExchange, &[_, value, expected]) => {
                self.compare_exchange(dest, pointer, expected, value).map(drop)
            }
            (AtomicOp::Update(update), &[value]) => {
                self.atomic_load(dest, pointer)?;
                let new = self.compute(update, dest.ty, &[dest, value])?;
                self.atomic_store(pointer, new)
            }
            (AtomicOp::UpdateByOne(update), []) => {
                let one = self.literal(dest.ty, 1u8);
                self.atomic(AtomicOp::Update(update), dest, pointer, &[one])
            }
            (AtomicOp::FlagClear, []) => {
                let clear = self.literal(Scalar::I32, 0u8);
                self.atomic_store(pointer, clear)
            }
            (AtomicOp::FlagTestAndSet, []) => {
                let (old, set) = (self.register(Scalar::I32, 1u8)?, self.literal(Scalar::I32, 1u8));
                self.atomic(AtomicOp::Exchange, old, pointer, &[set])?;
                self.map(LaneOp::IsNonZero, dest, &[old])
            }
            _ => Err(self.wrong_operands()),
        }
    }

    fn atomic_load(&mut self, dest: Reg, pointer: Reg) -> Result<(), Skip> {
        self.emitted(MachineOp::Load(atomic_access(dest)), dest, &[pointer])
    }

    fn atomic_store(&mut self, pointer: Reg, value: Reg) -> Result<(), Skip> {
        self.emitted(MachineOp::Store(atomic_access(value)), Reg::NONE, &[pointer, value])
    }

    /// Returns whether it exchanged. A weak exchange never fails spuriously here.
    pub fn compare_exchange(&mut self, old: Reg, pointer: Reg, expected: Reg, value: Reg) -> Result<Reg, Skip> {
        self.atomic_load(old, pointer)?;
        let is_equal = self.compute(LaneOp::IEqual, Scalar::BOOL, &[old, expected])?;
        let new = self.select(is_equal, value, old)?;
        self.atomic_store(pointer, new)?;
        Ok(is_equal)
    }
}
