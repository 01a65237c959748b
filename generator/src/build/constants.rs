//! Constants, which favour the boundaries of their types.

use super::ProgramBuilder;
use super::choices::mix;
use crate::ir::{Definition, IrGlobal, ValueId};
use crate::keywords::{Linkage, PlainOpcode};
use crate::types::{AddrSpace, Float, I8, IrType};

/// A constant is named by a code below this, which is about as many as an operand byte can ask for.
pub(super) const CONSTANT_CODES: usize = 128;

/// Codes repeat their meaning with this period, so that the boundary values take about half of them.
const CODE_PERIOD: usize = 32;

/// The code of zero, which for a vector or an aggregate is `zeroinitializer`.
const ZERO_CODE: usize = 1;

/// From this code on the members of a constant differ. Below it they are equal, since compilers treat splats apart.
pub(super) const FIRST_MIXED_CODE: usize = 48;

/// One constant address in this many points into its global, so that it is a constant expression.
const INNER_ADDRESS_RARITY: u64 = 4;

/// Such a global holds two pointees, so only a pointee of at most this many values gets one.
const MAX_INNER_POINTEE_WEIGHT: u32 = 4;

/// An integer of `bits` bits with them all set.
pub(super) fn ones(bits: u8) -> u128 {
    u128::MAX.checked_shr(128 - u32::from(bits)).unwrap_or(0)
}

fn boundary_integer(bits: u8, code: u64) -> u128 {
    let (top, noise) = (1u128 << (bits - 1), u128::from(mix(code, 0)) << 64 | u128::from(mix(code, 1)));
    let power = 1u128 << (noise % u128::from(bits));
    let edges = [
        1,
        0,
        2,
        u128::MAX,
        3,
        top,
        top - 1,
        4,
        7,
        8,
        5,
        u128::MAX - 1,
        top + 1,
        u128::from(bits),
        u128::from(bits) - 1,
    ];
    let others = [power, power - 1, power.wrapping_neg(), noise, noise % 256];
    edges.get(code as usize % CODE_PERIOD).copied().unwrap_or(others[code as usize % others.len()])
}

fn boundary_float(float: Float, code: u64) -> Definition {
    const REALS: [f64; 16] = [
        1.0,
        0.0,
        -1.0,
        2.0,
        0.5,
        -0.0,
        1.5,
        2.5,
        -0.5,
        3.0,
        0.1,
        10.0,
        255.0,
        -128.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ];
    let (exponent, fraction) = float.fields();
    let infinity = ones(exponent) << fraction;
    let one = ones(exponent - 1) << fraction;
    // These are a quiet NaN, the largest number, the least subnormal and normal ones, and the neighbours of 1.
    let edges = [infinity | 1 << (fraction - 1), infinity - 1, 1, 1 << fraction, one + 1, one - 1];
    match code as usize % CODE_PERIOD {
        index @ 0..16 => Definition::Real(REALS[index]),
        index @ 16..22 => Definition::Bits(edges[index - 16]),
        // The rest are sixteenths between -128 and 128.
        _ => Definition::Real((mix(code, 0) % 4096) as f64 / 16.0 - 128.0),
    }
}

impl ProgramBuilder<'_> {
    /// A scalar constant, or a vector with it in every lane.
    fn splat_constant(&mut self, ty: &IrType, definition: Definition) -> ValueId {
        let scalar = self.add_value(ty.element().clone(), definition);
        match ty.lanes() {
            Some(lanes) => self.composite(ty, vec![scalar; lanes.into()]),
            None => scalar,
        }
    }

    pub(super) fn integer(&mut self, ty: &IrType, value: u128) -> ValueId {
        self.splat_constant(ty, Definition::Bits(value & ones(ty.bits())))
    }

    pub(super) fn real(&mut self, ty: &IrType, value: f64) -> ValueId {
        self.splat_constant(ty, Definition::Real(value))
    }

    pub(super) fn size(&mut self, value: u32) -> ValueId {
        self.integer(&self.size_type(), value.into())
    }

    pub(super) fn composite(&mut self, ty: &IrType, members: Vec<ValueId>) -> ValueId {
        self.add_value(ty.clone(), Definition::Composite(members))
    }

    pub(super) fn zero(&mut self, ty: &IrType) -> ValueId {
        self.add_value(ty.clone(), Definition::Zero)
    }

    pub(super) fn poison(&mut self, ty: &IrType) -> ValueId {
        self.add_value(ty.clone(), Definition::Poison)
    }

    /// Whether the type has constants. The address of writable memory is one only if work-items don't share it.
    pub(super) fn has_constants(&self, ty: &IrType) -> bool {
        !ty.contains(&|part| match part {
            IrType::Pointer(AddrSpace::Constant, _) => false,
            IrType::Pointer(AddrSpace::Global | AddrSpace::Generic, _) => self.options.work_items() > 1,
            IrType::Pointer(..) | IrType::Opaque(_) => true,
            _ => false,
        })
    }

    /// The constant that `code` stands for, in a type that has constants.
    pub(super) fn constant(&mut self, ty: &IrType, code: u64) -> ValueId {
        match ty {
            IrType::Int(bits) => self.integer(ty, boundary_integer(*bits, code)),
            IrType::Float(float) => self.add_value(ty.clone(), boundary_float(*float, code)),
            IrType::Pointer(space, pointee) => self.constant_address(*space, pointee, code),
            _ if code as usize % CODE_PERIOD == ZERO_CODE
                && !ty.contains(&|part| matches!(part, IrType::Pointer(..))) =>
            {
                self.zero(ty)
            }
            _ => {
                let count = ty.lanes().map_or(ty.member_count(), u32::from);
                let code_of = |index: u32| {
                    if code < FIRST_MIXED_CODE as u64 { code } else { mix(code, index.into()) % CONSTANT_CODES as u64 }
                };
                let members = (0..count).map(|index| self.constant(ty.member(index), code_of(index))).collect();
                self.composite(ty, members)
            }
        }
    }

    /// The address of a new global, or of the second element of one.
    fn constant_address(&mut self, space: AddrSpace, pointee: &IrType, code: u64) -> ValueId {
        if space == AddrSpace::Generic {
            let global = self.constant_address(AddrSpace::Global, pointee, code);
            return self.constant_operation(PlainOpcode::AddrSpaceCast, pointee.pointer(space), &[global]);
        }
        let inner =
            code % INNER_ADDRESS_RARITY == INNER_ADDRESS_RARITY - 1 && pointee.weight() <= MAX_INNER_POINTEE_WEIGHT;
        let initializer = self.constant(&if inner { pointee.array(2) } else { pointee.clone() }, code);
        let global = self.global(space, initializer, Linkage::Internal);
        if inner { self.add_value(pointee.pointer(space), Definition::ConstantMember(global, 1)) } else { global }
    }

    pub(super) fn global(&mut self, space: AddrSpace, initializer: ValueId, linkage: Linkage) -> ValueId {
        let ty = self.ty(initializer);
        let constant = space == AddrSpace::Constant;
        let global = IrGlobal {
            name: "g".into(),
            symbol: linkage.into(),
            constant,
            initializer: Some(initializer),
            ..IrGlobal::default()
        };
        self.add_global(&ty, space, global)
    }

    pub(super) fn add_global(&mut self, ty: &IrType, space: AddrSpace, global: IrGlobal) -> ValueId {
        let global = IrGlobal { align: if global.align == 0 { self.align_of(ty) } else { global.align }, ..global };
        self.add_value(ty.pointer(space), Definition::Global(Box::new(global)))
    }

    /// A constant that holds text and a terminating zero.
    pub(super) fn string(&mut self, space: AddrSpace, text: &str) -> ValueId {
        let bytes: Vec<ValueId> = text.bytes().chain([0]).map(|byte| self.integer(&I8, byte.into())).collect();
        let ty = I8.array(bytes.len() as u32);
        let initializer = Some(self.composite(&ty, bytes));
        let global = IrGlobal {
            name: ".str".into(),
            symbol: Linkage::Private.into(),
            constant: true,
            initializer,
            ..IrGlobal::default()
        };
        self.add_global(&ty, space, global)
    }
}
