//! Atomics. A work-item runs undisturbed between collectives, so each is a load and a store.

use crate::Skip;
use crate::program::{Access, Builder, Op, Reg};
use crate::value::Scalar;

fn atomic(value: Reg) -> Access {
    Access { atomic: true, ..Access::dense(value) }
}

impl Builder {
    pub(super) fn atomic_instruction(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let [pointer, _scope, _semantics, ref values @ ..] = *args else {
            return Err(Skip::unsupported(name));
        };
        let (function, value) = match (&name["Atomic".len()..], values) {
            ("Load", []) => return self.atomic_load(dest, pointer),
            ("Store", &[value]) => return self.atomic_store(pointer, value),
            ("CompareExchange" | "CompareExchangeWeak", &[_, value, expected]) => {
                return self.compare_exchange(dest, pointer, expected, value).map(drop);
            }
            ("FlagClear", []) => {
                let clear = self.literal(Scalar::I32, 0u8);
                return self.atomic_store(pointer, clear);
            }
            ("FlagTestAndSet", []) => {
                let (old, set) = (self.register(Scalar::I32, 1u8)?, self.literal(Scalar::I32, 1u8));
                self.read_modify_write("second", old, pointer, set)?;
                return self.map("nonzero", dest, &[old]);
            }
            ("IIncrement", []) => ("IAdd", self.literal(dest.ty, 1u8)),
            ("IDecrement", []) => ("ISub", self.literal(dest.ty, 1u8)),
            (operation, &[value]) => match operation {
                "Exchange" => ("second", value),
                "IAdd" | "ISub" => (operation, value),
                "SMin" => ("s_min", value),
                "UMin" => ("u_min", value),
                "SMax" => ("s_max", value),
                "UMax" => ("u_max", value),
                "And" => ("BitwiseAnd", value),
                "Or" => ("BitwiseOr", value),
                "Xor" => ("BitwiseXor", value),
                "FAddEXT" => ("FAdd", value),
                "FMinEXT" => ("fmin", value),
                "FMaxEXT" => ("fmax", value),
                _ => return Err(Skip::unsupported(name)),
            },
            _ => return Err(Skip::unsupported(name)),
        };
        self.read_modify_write(function, dest, pointer, value)
    }

    pub fn atomic_load(&mut self, dest: Reg, pointer: Reg) -> Result<(), Skip> {
        self.emitted(Op::Load(atomic(dest)), dest, &[pointer])
    }

    pub fn atomic_store(&mut self, pointer: Reg, value: Reg) -> Result<(), Skip> {
        self.emitted(Op::Store(atomic(value)), Reg::NONE, &[pointer, value])
    }

    /// Stores `function` of the old value and `value`. The function `second` is `value` itself.
    pub fn read_modify_write(&mut self, function: &str, old: Reg, pointer: Reg, value: Reg) -> Result<(), Skip> {
        self.atomic_load(old, pointer)?;
        let new = if function == "second" { value } else { self.compute(function, old.ty, &[old, value])? };
        self.atomic_store(pointer, new)
    }

    /// Returns whether it exchanged. A weak one never fails for no reason, here.
    pub fn compare_exchange(&mut self, old: Reg, pointer: Reg, expected: Reg, value: Reg) -> Result<Reg, Skip> {
        self.atomic_load(old, pointer)?;
        let is_equal = self.compute("IEqual", Scalar::BOOL, &[old, expected])?;
        let new = self.select(is_equal, value, old)?;
        self.atomic_store(pointer, new)?;
        Ok(is_equal)
    }
}
