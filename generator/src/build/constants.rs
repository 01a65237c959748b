//! Constants, with a taste for the edges of their types.

use super::Builder;
use super::dice::mix;
use crate::ir::{Definition, Global, Linkage, Value};
use crate::types::{Float, I8, Space, Type};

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
    edges.get(code as usize % 32).copied().unwrap_or(others[(code % 5) as usize])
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
    // A quiet NaN, the largest number, the least subnormal and normal ones, and the neighbours of 1.
    let edges = [infinity | 1 << (fraction - 1), infinity - 1, 1, 1 << fraction, one + 1, one - 1];
    match code as usize % 32 {
        index @ 0..16 => Definition::Real(REALS[index]),
        index @ 16..22 => Definition::Bits(edges[index - 16]),
        _ => Definition::Real((mix(code, 0) % 4096) as f64 / 16.0 - 128.0),
    }
}

impl Builder<'_> {
    /// A scalar constant, or a vector with it in every lane.
    fn splat_constant(&mut self, ty: &Type, definition: Definition) -> Value {
        let scalar = self.add_value(ty.element().clone(), definition);
        match ty.lanes() {
            Some(lanes) => self.composite(ty, vec![scalar; lanes.into()]),
            None => scalar,
        }
    }

    pub(super) fn integer(&mut self, ty: &Type, value: u128) -> Value {
        self.splat_constant(ty, Definition::Bits(value & ones(ty.bits())))
    }

    pub(super) fn real(&mut self, ty: &Type, value: f64) -> Value {
        self.splat_constant(ty, Definition::Real(value))
    }

    pub(super) fn size(&mut self, value: u32) -> Value {
        self.integer(&self.size_type(), value.into())
    }

    pub(super) fn composite(&mut self, ty: &Type, members: Vec<Value>) -> Value {
        self.add_value(ty.clone(), Definition::Composite(members))
    }

    pub(super) fn zero(&mut self, ty: &Type) -> Value {
        self.add_value(ty.clone(), Definition::Zero)
    }

    pub(super) fn poison(&mut self, ty: &Type) -> Value {
        self.add_value(ty.clone(), Definition::Poison)
    }

    /// Whether the type has constants. The address of writable memory is one only if work-items don't share it.
    pub(super) fn has_constants(&self, ty: &Type) -> bool {
        !ty.contains(&|part| match part {
            Type::Pointer(Space::Constant, _) => false,
            Type::Pointer(Space::Global | Space::Generic, _) => self.options.work_items() > 1,
            Type::Pointer(..) | Type::Opaque(_) => true,
            _ => false,
        })
    }

    /// The constant that `code` stands for, in a type that has constants.
    pub(super) fn constant(&mut self, ty: &Type, code: u64) -> Value {
        match ty {
            Type::Int(bits) => self.integer(ty, boundary_integer(*bits, code)),
            Type::Float(float) => self.add_value(ty.clone(), boundary_float(*float, code)),
            Type::Pointer(space, pointee) => self.constant_address(*space, pointee, code),
            _ if code % 32 == 1 && !ty.contains(&|part| matches!(part, Type::Pointer(..))) => self.zero(ty),
            _ => {
                let count = ty.lanes().map_or(ty.member_count(), u32::from);
                let code_of = |index: u32| if code < 48 { code } else { mix(code, index.into()) % 128 };
                let members = (0..count).map(|index| self.constant(ty.member(index), code_of(index))).collect();
                self.composite(ty, members)
            }
        }
    }

    /// The address of a new global, or of the second element of one.
    fn constant_address(&mut self, space: Space, pointee: &Type, code: u64) -> Value {
        if space == Space::Generic {
            let global = self.constant_address(Space::Global, pointee, code);
            return self.add_value(pointee.pointer(space), Definition::ConstantCast(global));
        }
        let inner = code % 4 == 3 && pointee.weight() <= 4;
        let initializer = self.constant(&if inner { pointee.array(2) } else { pointee.clone() }, code);
        let global = self.global(space, initializer, Linkage::Internal);
        if inner { self.add_value(pointee.pointer(space), Definition::ConstantMember(global, 1)) } else { global }
    }

    pub(super) fn global(&mut self, space: Space, initializer: Value, linkage: Linkage) -> Value {
        let ty = self.ty(initializer);
        let constant = space == Space::Constant;
        let global =
            Global { name: "g".into(), linkage, constant, initializer: Some(initializer), ..Global::default() };
        self.add_global(&ty, space, global)
    }

    pub(super) fn add_global(&mut self, ty: &Type, space: Space, global: Global) -> Value {
        let global = Global { align: self.align_of(ty), ..global };
        self.add_value(ty.pointer(space), Definition::Global(Box::new(global)))
    }

    /// A constant that holds text and a terminating zero.
    pub(super) fn string(&mut self, space: Space, text: &str) -> Value {
        let bytes: Vec<Value> = text.bytes().chain([0]).map(|byte| self.integer(&I8, byte.into())).collect();
        let ty = I8.array(bytes.len() as u32);
        let initializer = Some(self.composite(&ty, bytes));
        let global =
            Global { name: ".str".into(), linkage: Linkage::Private, constant: true, initializer, ..Global::default() };
        self.add_global(&ty, space, global)
    }
}
