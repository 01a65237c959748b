//! Gives the oracles that run an output the same view of text as of a binary.

use kernelsmith_model::{Skip, SkipReason};
use spirv::Op;

use super::{Compiled, binary, validator};

/// LLVM prints the infinity and the NaNs of a double as those of a float, which makes them these finite numbers.
const FLOAT_INFINITY_AND_NAN: [f64; 2] = [(1u128 << 127) as f64 * 2.0, (1u128 << 127) as f64 * 3.0];

impl Compiled<'_> {
    /// The words of a valid output. Text is run as `spirv-as` reads it, unless that may not be what LLVM meant.
    pub(super) fn runnable(&self) -> Result<Vec<u32>, Skip> {
        if !self.flags.assembly {
            return Ok(binary::words(self.code));
        }
        let mut versions = self.target.minor_versions().into_iter();
        let words = versions.find_map(|minor| validator::assemble(self.code, minor).ok());
        let skip = || Skip::new(SkipReason::UnsupportedSpirv, "assembly output with a constant that it may misprint");
        words.filter(|words| !has_doubtful_constant(words)).ok_or_else(skip)
    }

    /// The output as SPIRV-Tools prints it, or nothing if it is too damaged for that.
    pub(super) fn listing(&self) -> String {
        let bytes: Vec<u8> = self.runnable().unwrap_or_default().into_iter().flat_map(u32::to_le_bytes).collect();
        validator::disassemble(&bytes).unwrap_or_default()
    }
}

/// LLVM prints a NaN without its payload. It prints a float as its bits, which the assembler takes for its value, if it
/// has 16 of them or is a specialization constant.
fn has_doubtful_constant(words: &[u32]) -> bool {
    binary::instructions(words).any(|instruction| {
        let (Some(op @ (Op::Constant | Op::SpecConstant)), [ty, _id, value @ ..]) = instruction else { return false };
        match (op, binary::definition(words, Op::TypeFloat, *ty), value) {
            (_, None, _) => false,
            (Op::Constant, Some([32]), &[bits]) => f32::from_bits(bits).is_nan(),
            (Op::Constant, Some([64]), &[low, high]) => {
                let number = f64::from_bits(u64::from(high) << u32::BITS | u64::from(low));
                number.is_nan() || FLOAT_INFINITY_AND_NAN.contains(&number.abs())
            }
            _ => value.iter().any(|&word| word != 0),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_constant_that_llvm_may_misprint_is_doubted() {
        let is_doubted_as = |op: &str, ty: &str, value: &str| {
            let text = format!("%type = OpType{ty}\n%constant = {op} %type {value}");
            has_doubtful_constant(&validator::assemble(text.as_bytes(), 0).unwrap())
        };
        assert_eq!(["Float 32", "Int 32 0"].map(|ty| is_doubted_as("OpSpecConstant", ty, "1")), [true, false]);
        let is_doubted = |(ty, value)| is_doubted_as("OpConstant", ty, value);
        let misprinted =
            [("Float 16", "15360"), ("Float 32", "0x1.8p+128"), ("Float 64", "-0x1p+128"), ("Float 64", "0x1.8p+128")];
        assert_eq!(misprinted.map(is_doubted), [true; 4]);
        let right = [("Float 16", "0"), ("Float 32", "0x1p+128"), ("Float 64", "1e300"), ("Int 16 0", "15360")];
        assert_eq!(right.map(is_doubted), [false; 4]);
    }
}
