//! Which parts of a reproducer a failure names.

use kernelsmith_interpreter::UNINITIALISED_MEMORY;
use kernelsmith_model::{Failure, MismatchKind, Signature, WrongCode, pattern};
use regex::Regex;

use super::part::{CONSTANT, FLOW, GLOBAL, HANDLE, INITIALIZER, OVERLAP, PUN, RESOURCE, SIGNATURE, SYMBOL};

/// What messages and the backend's functions call a part, beside its own name.
const OTHER_NAMES: [(&str, &str); 35] = [
    ("getelementptr", "AccessChain|GEP|spv.gep"),
    ("addrspacecast", "CastToGeneric|GenericCast"),
    ("extractvalue", "CompositeExtract|ExtractVal"),
    ("insertvalue", "CompositeInsert|InsertVal"),
    ("extractelement", "VectorExtract"),
    ("insertelement", "BUILD_VECTOR|VectorInsert"),
    ("shufflevector", "VectorShuffle"),
    ("trunc", "Op[SU]Convert"),
    ("zext", "OpUConvert"),
    ("sext", "OpSConvert"),
    ("urem", "OpUMod"),
    ("shl", "ShiftLeft"),
    ("lshr", "ShiftRightLogical"),
    ("ashr", "ShiftRightArithmetic"),
    ("icmp", "Op[SU](Less|Greater)|OpI(Not)?Equal"),
    ("fcmp", "OpUnordered|OpOrdered|OpFOrd|OpFUnord"),
    ("atomicrmw", "OpAtomic"),
    ("cmpxchg", "CompareExchange"),
    ("select", r"OpSelect\b|OpSelect[A-Z]|G_SELECT"),
    ("alloca", r"\b(Op)?Variable\b"),
    ("printf", "printf"),
    ("llvm.spv.discard", "OpKill|OpDemote"),
    ("br", "OpBranchConditional"),
    ("switch", "OpLabel|Structurizer"),
    (FLOW, "OpBranch|OpSwitch|OpLabel|OpSelectionMerge|OpLoopMerge|Structurizer"),
    (CONSTANT, "ConstantComposite|const.composite"),
    (GLOBAL, r"OpVariable|OpConstant\b|ConstantComposite|spec constant"),
    (INITIALIZER, "SpecConstantOp|OpVariable|ConstantComposite|spec constant"),
    (RESOURCE, "OpTypeImage|OpTypeStruct|OpTypeRuntimeArray|OpTypeArray|PushConstantAccess|^array stride"),
    (SIGNATURE, "parameter$|MaxByteOffset|FuncParamAttr|OpReturnValue"),
    (SYMBOL, "Linkage|import|export"),
    (HANDLE, "Handle[A-Z]"),
    (OVERLAP, "width|bitcast"),
    (PUN, "width|AccessChain"),
    ("llvm.experimental.convergence.loop", "control tokens"),
];

/// The text in which a failure may name a part.
pub(super) struct Clues(String);

impl Clues {
    pub fn of(failure: &Failure) -> Self {
        let message = failure.message.trim_start_matches("LLVM ERROR: ");
        Self(match (&failure.wrong_code, &failure.signature) {
            (Some(wrong_code), _) => of_wrong_code(wrong_code).into(),
            (None, Signature::Crash(_)) => format!("{message}\n{}", failure.stack.join("\n")),
            // The instruction that is quoted merely follows one that ended its block too early.
            _ if message.contains("must appear in a block") => "OpLabel OpKill".into(),
            _ => message.into(),
        })
    }

    pub fn name_debug_information(&self) -> bool {
        pattern!(r"Debug[A-Z]|NonSemanticDI|\bDI[A-Z][a-z]").is_match(&self.0)
    }

    /// Whether they name the part that has this name.
    pub fn name(&self, part: &str) -> bool {
        let word = part.trim_start_matches("OpenCL ").split(' ').next().unwrap_or(part);
        let own = regex::escape(&pattern!(r"^(llvm\.|_+(spirv_)?)|_R[a-z].*").replace_all(word, ""));
        let others = OTHER_NAMES.iter().filter(|(name, _)| *name == word).map(|(_, others)| *others);
        // As in `OpIAdd`, `transformStore`, `OpExtInst %1 ldexp`, or at the start of a sentence.
        let own = format!(r"(?:\bOp(?:[ISUF]|Bitwise)?|::[a-z]+|^|: | an? |[@.%(]\d* ?_*)(?i:{own})\b");
        let is_mentioned = |names| Regex::new(names).is_ok_and(|names| names.is_match(&self.0));
        self.have_generic_opcode_of(word) || others.chain([own.as_str()]).any(is_mentioned)
    }

    /// As `G_SADDO` is that of `llvm.sadd.with.overflow`, and `G_FEXP10` that of `llvm.exp10`.
    fn have_generic_opcode_of(&self, word: &str) -> bool {
        let family = pattern!(r"^(llvm\.)?(experimental\.constrained\.|vector\.(reduce\.)?)?");
        let stem = family.replace(word, "").split('.').next().unwrap_or_default().to_uppercase();
        pattern!(r"\bG_(?:INTRINSIC_|STRICT_|VECREDUCE_)?(\w+)").captures_iter(&self.0).any(|found| {
            let opcode = found[1].replace('_', "");
            opcode.starts_with(&stem) || opcode.starts_with(&format!("F{stem}"))
        })
    }
}

fn of_wrong_code(WrongCode { mismatch, .. }: &WrongCode) -> &str {
    match mismatch.cause.as_str() {
        // An access that goes astray was given the wrong address.
        cause if pattern!("(Load|Store|race)$").is_match(cause) => "OpAccessChain OpSpecConstantOp",
        // What the IR had written is missing.
        UNINITIALISED_MEMORY => "OpStore",
        cause if mismatch.kind == MismatchKind::LostGuarantee => cause.trim_start_matches("volatile "),
        cause => cause,
    }
}
