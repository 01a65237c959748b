//! Where a validator's rejection can be believed.

use kernelsmith_model::pattern;
use spirv::Op;

use super::library::knows_extension;
use crate::oracle::binary::{extensions, has_instruction};

/// The rules on which release 2023.1 was seen to agree with a current one. They are those of SPIR-V's core
/// on ids, on the types of operands and results, and on structured control flow.
const LONG_STANDING_RULES: &str = concat!(
    r"^Id \d+ is defined more than once|^ID .* has not been defined|does not dominate its use",
    r"|^Expected (unsigned )?(int|float|floating|bool) scalar or vector type as Result Type",
    r"|^Expected (arithmetic operands|both objects) to be of Result Type",
    r"|^Expected (operands|input) to have (the same|different) bit width",
    r"|^Expected Result Type struct member types|^Expected vector sizes of Result Type and the condition",
    r"|^Op(Store|Load) .* type does not match|^OpConstantComposite (Constituent|Result Type) ",
    r"|^OpAccessChain reached non-composite type|^Index \d* ?is out of bounds|^Type Id \d+ is not a scalar",
    r"|^Invalid use of function type|^Illegal number of components|^Size operand .* cannot be a constant zero",
    r"|^Invalid instruction Op(Constant|ConstantNull) starting at word",
    r"|^Atomic\w+: expected Result Type to be integer|^Using an? \d+-bit .* type requires the",
    r"|^block <ID> .* (exits the selection|branches to the selection construct)|^OpSelectionMerge must immediately",
    r"|^OpenCL.std (ldexp|pown): expected the exponent",
);

/// The extensions that leave those rules as they are, and whose grammar that release has right.
const LONG_STANDING_EXTENSIONS: [&str; 9] = [
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_expect_assume",
    "SPV_KHR_float_controls",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
];

/// Even current releases count the members of a composite without those in its continuations.
const CONTINUATIONS: [Op; 4] = [
    Op::TypeStructContinuedINTEL,
    Op::ConstantCompositeContinuedINTEL,
    Op::SpecConstantCompositeContinuedINTEL,
    Op::CompositeConstructContinuedINTEL,
];

/// The validator's own limits, which the specifications don't have. The last is Vulkan's, and OpenCL has 16 lanes.
const OWN_LIMITS: &str =
    "Invalid capability operand|Internal error|DebugTypeVector: Component Count must be .* less than or equal to 4";

/// Why `complaint` about a module proves nothing, if it doesn't.
pub(super) fn doubt(is_current: bool, words: &[u32], complaint: &str) -> Option<String> {
    let complaint = &*pattern!(r"^(error: (line )?\d+: )?(\[VUID[^\]]*\] )?").replace(complaint, "");
    let is_known =
        |name: &str| if is_current { knows_extension(name) } else { LONG_STANDING_EXTENSIONS.contains(&name) };
    if pattern!(OWN_LIMITS).is_match(complaint) {
        Some(complaint.into())
    } else if let Some(name) = extensions(words).find(|name| !is_known(name)) {
        Some(format!("unknown extension {name}"))
    } else if let Some(continuation) = CONTINUATIONS.into_iter().find(|&op| has_instruction(words, op)) {
        Some(format!("the validator can't judge Op{continuation:?}"))
    } else {
        let is_believed = is_current || pattern!(LONG_STANDING_RULES).is_match(complaint);
        (!is_believed).then(|| "an old validator rejects it, by a rule that may have changed".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_release_is_believed_only_where_it_is_known_to_be_right() {
        let unheard_of = "A rule that no list has";
        let corrected = "OpenCL.std printf: expected Format data type to be 8-bit int";
        for complaint in [unheard_of, corrected, "Invalid execution mode operand: 6023"] {
            assert!(doubt(false, &[], complaint).is_some() && doubt(true, &[], complaint).is_none());
        }
        assert!(doubt(true, &[], "Internal error: Unhandled operand type: 98").is_some());
        let of_int8 = "DebugTypeVector: Component Count must be positive integer less than or equal to 4";
        assert!(doubt(true, &[], of_int8).is_some());
        assert_eq!(doubt(false, &[], "error: line 9: Expected int scalar or vector type as Result Type: IMul"), None);
    }
}
