//! What a person would call each instruction of a reproducer, and how likely it is to be at fault.

use kernelsmith_interpreter::raw::{Module, Opcode, Ty, Value, ValueKind};
use kernelsmith_model::pattern;

use super::calls::{builtin_name, call_part, is_plumbing};
use super::memory::{address_part, alloca_part, load_part, place, store_part};
use super::part::{COMPUTATION, CONSTANT, GLUE, HANDLE, Part, flags, instructions, listed};
use super::types::{applied, in_words, is_numeric, is_overlong, is_pointer, is_unusual};

const GLUE_OPCODES: [&str; 8] =
    ["addrspacecast", "zext", "sext", "icmp", "extractvalue", "insertvalue", "extractelement", "switch"];

/// The instructions of a module, and the constant expressions among their operands.
pub(super) fn code_parts(module: Module) -> Vec<Part> {
    let parts = instructions(module).filter_map(instruction_part).map(with_metadata);
    let constants = instructions(module).flat_map(Value::operands).filter(|operand| operand.is_constant());
    parts.chain(constants.filter_map(constant_part)).chain(escaping_part(module, is_pointer, "pointer")).collect()
}

pub(super) fn is_conversion(name: &str) -> bool {
    pattern!("^((fp)?trunc|(z|s|fp)ext|fpto[su]i|[su]itofp|bitcast|ptrtoint|inttoptr)$").is_match(name)
}

fn instruction_part(value: Value) -> Option<Part> {
    let flags = flags(value);
    let printed = value.printed().replacen(&flags, "", 1);
    let mnemonic = pattern!(r#"^\s*(?:%(?:"[^"]*"|\S+) = )?(\w+) ?(?:volatile )?(\w*)"#).captures(&printed)?;
    let (_, [opcode, operation]) = mnemonic.extract();
    let kind = if GLUE_OPCODES.contains(&opcode) || is_scaffolding(value) { GLUE } else { COMPUTATION };
    let operand = |index| value.operand(index).map(Value::ty);
    let part = |name: &str, phrase: String, kind, is_unusual| {
        Some(Part::new(value, name, phrase, kind).unusual_if(is_unusual))
    };
    let typed = |name: &str, ty: Ty, kind| part(name, applied(&format!("{name}{flags}"), ty), kind, is_unusual(ty));
    let atomic = |name: &str, ty: Ty| {
        let place = place(value.operand(0)?, ty).map(|place| format!(" in {place}")).unwrap_or_default();
        part(name, applied(name, ty) + &place, kind, is_unusual(ty))
    };
    match opcode {
        _ if value.callee().is_some() => call_part(value),
        "ret" | "unreachable" | "br" => None,
        // A plain one is a part of the control flow.
        "switch" => typed(opcode, operand(0).filter(|&ty| is_unusual(ty))?, COMPUTATION),
        "alloca" => alloca_part(value),
        "load" => load_part(value),
        "store" => store_part(value, builtin_name(value.operand(0)?)),
        "getelementptr" => address_part(value),
        "addrspacecast" | "fence" => part(opcode, opcode.into(), kind, false),
        _ if is_conversion(opcode) => {
            let (from, to) = (operand(0)?, value.ty());
            let phrase = format!("{opcode}{flags} of {} to {}", in_words(from), in_words(to));
            part(opcode, phrase, kind, is_unusual(to) || (is_unusual(from) && kind != GLUE))
        }
        "icmp" | "fcmp" => {
            let (name, ty) = (format!("{opcode} {operation}"), operand(0)?);
            let phrase = applied(&format!("{opcode}{flags} {operation}"), ty);
            part(&name, phrase, if is_unusual(ty) { COMPUTATION } else { kind }, is_unusual(ty) && !is_pointer(ty))
        }
        "and" | "or" => part(opcode, applied(&format!("bitwise {opcode}"), value.ty()), kind, is_unusual(value.ty())),
        "atomicrmw" => atomic(&format!("{opcode} {operation}"), value.ty()),
        "cmpxchg" => atomic(opcode, operand(1)?),
        "phi" | "select" if value.operands().any(|operand| operand.kind() == ValueKind::LLVMFunctionValueKind) => {
            part(opcode, format!("{opcode} of function pointers"), kind, true)
        }
        // With an index that is not known, it is no mere glue.
        "extractelement" if !value.operand(1)?.is_constant() => {
            part(opcode, format!("{} at a variable index", applied(opcode, operand(0)?)), COMPUTATION, true)
        }
        "extractelement" | "insertelement" if is_overlong(operand(0)?) => typed(opcode, operand(0)?, COMPUTATION),
        "phi" | "select" => typed(opcode, value.ty(), kind),
        _ => operand(0).map_or_else(|| part(opcode, opcode.into(), kind, false), |ty| typed(opcode, ty, kind)),
    }
}

/// Whether it only counts a loop's rounds, finds an invocation's place in a buffer, or joins or cuts vectors.
fn is_scaffolding(value: Value) -> bool {
    let is_plain_phi = |it: Value| it.opcode() == Some(Opcode::LLVMPHI) && is_numeric(it.ty()) && !is_unusual(it.ty());
    match value.opcode() {
        Some(Opcode::LLVMAdd | Opcode::LLVMMul | Opcode::LLVMShl) => {
            let is_counter = |operand: Value| is_plain_phi(operand) || is_plumbing(operand);
            value.operands().any(is_counter) && value.operands().any(Value::is_constant)
        }
        Some(Opcode::LLVMShuffleVector) => {
            value.shuffle_mask().into_iter().zip(0..).all(|(lane, own)| lane == Some(own))
        }
        _ => is_plain_phi(value),
    }
}

fn with_metadata(part: Part) -> Part {
    let printed = part.value.printed();
    let kinds = pattern!(r", (![a-zA-Z][\w.]*) [!<]").captures_iter(&printed).map(|found| found[1].to_owned());
    match kinds.collect::<Vec<_>>()[..] {
        [] => part,
        ref kinds => Part { phrase: format!("{} with {}", part.phrase, listed(kinds)), ..part }.odd(),
    }
}

/// An expression among an instruction's operands. Only the optimizer writes any but an address.
fn constant_part(value: Value) -> Option<Part> {
    let printed = value.printed();
    let cast = pattern!(r"\b(bitcast|ptrtoint) \((<[^>]*>|\w+) .*? to (<[^>]*>|\w+)\)").captures(&printed);
    let Some((_, [opcode, from, to])) = cast.filter(|_| value.value_type().is_none()).map(|cast| cast.extract()) else {
        return address_part(value);
    };
    Some(Part::new(value, opcode, format!("a constant {opcode} of {from} to {to}"), COMPUTATION).unusual())
}

/// An operand that is a constant array or struct, and has to be built from its members.
pub(super) fn aggregate_constant(module: Module) -> Option<Part> {
    use ValueKind::*;
    let is_built = |it: &Value| matches!(it.kind(), LLVMConstantArrayValueKind | LLVMConstantStructValueKind);
    let constant = instructions(module).flat_map(Value::operands).find(is_built)?;
    let noun = in_words(constant.ty());
    let is_partial = constant.operands().any(|member| member.kind() == LLVMPoisonValueKind);
    let phrase = format!("a {}constant {}", if is_partial { "partly poison " } else { "" }, noun.split_once(' ')?.1);
    Some(Part::new(constant, CONSTANT, phrase, COMPUTATION).unusual())
}

pub(super) fn escaping_handle(module: Module) -> Option<Part> {
    escaping_part(module, |ty| ty.target_type().is_some(), HANDLE).map(Part::unusual)
}

/// A resource's handle, or a pointer into it, that is used outside its block. SPIR-V can't keep either in a variable.
fn escaping_part<'m>(module: Module<'m>, is_wanted: fn(Ty) -> bool, noun: &str) -> Option<Part<'m>> {
    module.functions().flat_map(Value::blocks).find_map(|block| {
        let own: Vec<Value> = block.instructions().collect();
        let mut used =
            own.iter().filter(|user| user.opcode() != Some(Opcode::LLVMPHI)).flat_map(|user| user.operands());
        let value = used.find(|&used| is_wanted(used.ty()) && is_plumbing(used) && !own.contains(&used))?;
        Some(Part::new(value, noun, format!("a resource {noun} from another block"), COMPUTATION))
    })
}
