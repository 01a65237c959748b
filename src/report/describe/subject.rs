//! Which part of a reproducer a failure is about, and what a person would call it.
//!
//! Reduction has left only what the failure needs, but that includes what feeds the operation at fault and keeps
//! its result alive. So each part gets a weight, from its kind, its types and whether the failure names it.

use std::cmp::Reverse;

use kernelsmith_interpreter::raw::{Module, TargetType, Ty, TypeKind, Value, ValueKind};
use kernelsmith_model::pattern;
use regex::Regex;

use super::globals::{global_parts, resource_part, signature_part};
use super::part::{ACCESS, BUILTIN, COMPUTATION, GLUE, INITIALIZER, NAMED, Part, UNUSUAL, UNUSUAL_GLUE};
use super::types::{in_words, is_aggregate, is_numeric, is_pointer, is_unusual, number};

const GLUE_OPCODES: [&str; 9] =
    ["getelementptr", "addrspacecast", "zext", "sext", "icmp", "extractvalue", "insertvalue", "extractelement", "br"];

/// The builtins through which every program finds its place and its data.
const PLUMBING: &str = r"\.handlefrom|\.getpointer|\.thread\.id|\.convergence\.|^get_(global|local)_id";

/// What messages and the backend's functions call an instruction, beside its own name.
const OTHER_NAMES: [(&str, &str); 16] = [
    ("getelementptr", "AccessChain|GEP|spv.gep"),
    ("addrspacecast", "CastToGeneric|GenericCast"),
    ("extractvalue", "CompositeExtract|ExtractVal"),
    ("insertvalue", "CompositeInsert|ConstantComposite|InsertVal|const.composite"),
    ("insertelement", "BUILD_VECTOR|VectorInsert"),
    ("shufflevector", "VectorShuffle"),
    ("trunc", "Op[SU]Convert"),
    ("fcmp", "OpUnordered|OpOrdered|OpFOrd|OpFUnord"),
    ("atomicrmw", "OpAtomic"),
    ("cmpxchg", "CompareExchange"),
    ("alloca", r"\b(Op)?Variable\b"),
    ("global", "OpVariable|OpConstantComposite|spec constant"),
    ("br", "OpBranch|OpLabel|OpSelectionMerge|OpLoopMerge|Structurizer"),
    ("switch", "OpSwitch|OpLabel|OpSelectionMerge|Structurizer"),
    (INITIALIZER, "SpecConstantOp|OpVariable|spec constant"),
    ("resource", "OpTypeImage"),
];

const OPENCL: &str = "OpenCL ";
const BUFFER: &str = "a buffer";

/// The module's parts, the likeliest to be at fault first. `clues` is all that the failure says.
pub(super) fn ranked_parts<'m>(module: Module<'m>, clues: &str) -> Vec<Part<'m>> {
    let all: Vec<Value> = instructions(module).collect();
    let flow = control_flow(module);
    let code = all.iter().filter_map(|&instruction| instruction_part(instruction, flow.as_deref()));
    let constants = all.iter().flat_map(|instruction| instruction.operands()).filter(|operand| operand.is_constant());
    let mut parts: Vec<Part> = code.chain(constants.filter_map(constant_part)).collect();
    parts.extend(global_parts(module));
    for part in parts.iter_mut().filter(|part| is_named(&part.name, clues)) {
        // A plain load or store is only where a fault in its operands comes to light, and any builtin is a call.
        let is_plain = matches!((part.name.as_str(), part.weight), ("load" | "store", ACCESS) | ("call", GLUE));
        part.weight += if is_plain { GLUE } else { NAMED };
    }
    // Among equals, an instruction makes the unusual value that later ones pass on, and a builtin uses earlier ones.
    let (builtins, mut others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.kind == BUILTIN);
    let mut parts: Vec<Part> = builtins.into_iter().rev().collect();
    parts.append(&mut others);
    parts.sort_by_key(|part| Reverse(part.weight));
    parts
}

pub(super) fn instructions(module: Module) -> impl Iterator<Item = Value> {
    module.functions().flat_map(Value::blocks).flat_map(Value::instructions)
}

/// An entry point, by the first of its parameters that is not a plain number or pointer.
pub(super) fn entry_point(module: Module, name: &str) -> String {
    let named = module.functions().find(|function| function.name() == name);
    named.and_then(signature_part).map_or("an entry point".into(), |part| part.phrase)
}

fn is_named(name: &str, clues: &str) -> bool {
    let word = name.trim_start_matches(OPENCL).split(' ').next().unwrap_or(name);
    let own = regex::escape(word.trim_start_matches("llvm.").trim_start_matches('_'));
    let others = OTHER_NAMES.iter().filter(|(opcode, _)| *opcode == word).map(|(_, others)| *others);
    // As in `G_FREEZE`, `OpIAdd`, `transformStore`, `OpExtInst %1 ldexp`, or at the start of a sentence.
    let own = format!(r"(?:\bG_F?|\bOp[ISUF]?|::[a-z]+|^| an? |[@.%(]\d* ?_*)(?i:{own})\b");
    others.chain([own.as_str()]).any(|names| Regex::new(names).is_ok_and(|names| names.is_match(clues)))
}

/// What the module's control flow consists of, if that is more than one branch forward: `a loop and 2 branches`.
fn control_flow(module: Module) -> Option<String> {
    let mut counts = [("loop", "loops", 0), ("switch", "switches", 0), ("branch", "branches", 0)];
    for function in module.functions() {
        let blocks = function.blocks();
        for (place, exit) in blocks.iter().filter_map(|block| block.instructions().last()).enumerate() {
            let goes_back = |target: &Value| blocks[..=place].contains(target) && leads_to(*target, blocks[place]);
            match exit.successors().as_slice() {
                targets if targets.iter().any(goes_back) => counts[0].2 += 1,
                [] | [_] => {}
                _ if exit.printed().trim_start().starts_with("switch") => counts[1].2 += 1,
                _ => counts[2].2 += 1,
            }
        }
    }
    let is_notable = counts[0].2 > 0 || counts[1].2 + counts[2].2 > 1;
    let counted = counts.into_iter().filter_map(|(one, many, count)| match count {
        0 => None,
        1 => Some(format!("a {one}")),
        _ => Some(format!("{count} {many}")),
    });
    is_notable.then(|| counted.collect::<Vec<_>>().join(" and "))
}

fn leads_to<'m>(from: Value<'m>, to: Value<'m>) -> bool {
    let (mut reached, mut visited) = (vec![from], 0);
    while let Some(block) = reached.get(visited) {
        let mut next = block.instructions().last().map(Value::successors).unwrap_or_default();
        next.retain(|block| !reached.contains(block));
        reached.extend(next);
        visited += 1;
    }
    reached.contains(&to)
}

fn instruction_part<'m>(value: Value<'m>, flow: Option<&str>) -> Option<Part<'m>> {
    let printed = value.printed();
    let mnemonic = pattern!(r#"^\s*(?:%(?:"[^"]*"|\S+) = )?(\w+) ?(?:volatile )?(\w*)"#).captures(&printed)?;
    let (_, [opcode, operation]) = mnemonic.extract();
    let part = |name: &str, phrase: String, kind, is_unusual: bool| {
        let extra = if kind == GLUE { UNUSUAL_GLUE } else { UNUSUAL };
        Some(Part { value, name: name.into(), phrase, kind, weight: kind + if is_unusual { extra } else { 0 } })
    };
    let kind = if GLUE_OPCODES.contains(&opcode) { GLUE } else { COMPUTATION };
    let operand = |index| value.operand(index).map(Value::ty);
    let typed = |name: &str, ty: Ty| part(name, applied(name, ty), kind, is_unusual(ty));
    match opcode {
        _ if value.callee().is_some() => call_part(value),
        "ret" | "unreachable" => None,
        "br" if value.successors().len() < 2 => None,
        "br" | "switch" if flow.is_some() => part(opcode, format!("a function with {}", flow?), kind, true),
        "br" => part(opcode, "a conditional branch".into(), kind, false),
        "alloca" => part(opcode, format!("alloca of {}", in_words(value.allocated_type()?)), ACCESS, false),
        "load" | "store" => {
            let (ty, pointer) = match opcode {
                "load" => (value.ty(), value.operand(0)?),
                _ => (operand(0)?, value.operand(1)?),
            };
            let direction = if opcode == "load" { "from" } else { "to" };
            let place = object(pointer).filter(|(_, held)| *held != ty || is_aggregate(ty));
            let place = place.map(|(noun, held)| match (noun, held.integer_width()) {
                (BUFFER, Some(8)) => format!(" {direction} a byte-address buffer"),
                _ => format!(" {direction} {noun} that holds {}", in_words(held)),
            });
            let stored = value.operand(0).filter(|_| opcode == "store");
            // The backend has to build such a constant from several words, and later code only takes it apart.
            if let Some(constant) = stored.and_then(wide_constant) {
                return part(opcode, format!("store of {constant}"), BUILTIN, true);
            }
            let what = stored.and_then(notable_value).unwrap_or_else(|| in_words(ty));
            let phrase = format!("{opcode} of {what}{}", place.as_deref().unwrap_or_default());
            part(opcode, phrase, ACCESS, place.is_some() || is_unusual(ty))
        }
        "getelementptr" => address_part(value),
        "addrspacecast" => part(opcode, opcode.into(), kind, false),
        "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp" | "bitcast"
        | "ptrtoint" | "inttoptr" => {
            let (from, to) = (operand(0)?, value.ty());
            let phrase = format!("{opcode} of {} to {}", in_words(from), in_words(to));
            part(opcode, phrase, kind, is_unusual(to) || (is_unusual(from) && kind != GLUE))
        }
        "icmp" | "fcmp" => {
            let predicate = pattern!(r"cmp(?: \w+)*? ([a-z]+) (?:<|ptr\b|i\d|half|b?float|double)").captures(&printed);
            let (name, ty) = (format!("{opcode} {}", &predicate?[1]), operand(0)?);
            let kind = if is_unusual(ty) { COMPUTATION } else { kind };
            part(&name, applied(&name, ty), kind, is_unusual(ty))
        }
        "atomicrmw" => typed(&format!("{opcode} {operation}"), value.ty()),
        "cmpxchg" => typed(opcode, operand(1)?),
        // A plain number merely gives a loop or a branch something to do.
        "phi" if is_numeric(value.ty()) && !is_unusual(value.ty()) => {
            part(opcode, applied(opcode, value.ty()), GLUE, false)
        }
        "phi" | "select" if value.operands().any(|operand| operand.kind() == ValueKind::LLVMFunctionValueKind) => {
            part(opcode, format!("{opcode} of function pointers"), kind, true)
        }
        // With an index that is not known, it is no mere glue.
        "extractelement" if !value.operand(1)?.is_constant() => {
            part(opcode, format!("{} at a variable index", applied(opcode, operand(0)?)), COMPUTATION, true)
        }
        "phi" | "select" => typed(opcode, value.ty()),
        _ => operand(0).map_or_else(|| part(opcode, opcode.into(), kind, false), |ty| typed(opcode, ty)),
    }
}

/// An integer constant whose value doesn't fit 64 bits.
fn wide_constant(value: Value) -> Option<String> {
    let bits = value.integer_bits().filter(|&bits| u64::try_from(bits).is_err())?;
    Some(format!("the {} constant {}", value.ty().printed(), number(value.ty(), bits)))
}

/// A value of which its type alone would say too little.
fn notable_value(value: Value) -> Option<String> {
    if value.kind() == ValueKind::LLVMFunctionValueKind {
        return Some("a function's address".into());
    }
    let builtin = builtin_name(value.callee()?).filter(|_| is_aggregate(value.ty()))?;
    Some(format!("the result of {builtin}"))
}

/// `add on i1`, or `freeze of a struct`.
fn applied(name: &str, ty: Ty) -> String {
    format!("{name} {} {}", if is_numeric(ty) { "on" } else { "of" }, in_words(ty))
}

/// An expression among an instruction's operands. Only the optimizer writes any but an address.
fn constant_part(value: Value) -> Option<Part> {
    let printed = value.printed();
    let Some(cast) = pattern!(r"^(?:<[^>]*>|\w+) (bitcast|ptrtoint) \(").captures(&printed) else {
        return address_part(value);
    };
    let (from, to) = (in_words(value.operand(0)?.ty()), in_words(value.ty()));
    let phrase = format!("a constant {} of {from} to {to}", &cast[1]);
    Some(Part { value, name: cast[1].into(), phrase, kind: COMPUTATION, weight: BUILTIN + GLUE })
}

fn address_part(value: Value) -> Option<Part> {
    let (name, indexed) = ("getelementptr", value.indexing()?.ty);
    let into = object(value.operand(0)?).map(|(_, held)| held).filter(|&held| held != indexed);
    let (what, weight) = match into {
        _ if !is_pointer(value.ty()) => ("with a vector result".into(), COMPUTATION + UNUSUAL),
        Some(held) => (format!("of {} into {}", in_words(indexed), in_words(held)), GLUE + UNUSUAL_GLUE),
        None => (format!("of {}", in_words(indexed)), GLUE),
    };
    Some(Part { value, name: name.into(), phrase: format!("{name} {what}"), kind: GLUE, weight })
}

fn call_part(call: Value) -> Option<Part> {
    let (callee, arguments) = (call.callee()?, call.arguments());
    let Some(name) = builtin_name(callee) else {
        return Some(plain_call(call, callee));
    };
    if pattern!(PLUMBING).is_match(&name) {
        return resource_part(call).or(Some(Part::plain(call, &name, name.clone(), ACCESS)));
    }
    let numbers = arguments.iter().map(|argument| argument.ty()).chain([call.ty()]).filter(|&ty| is_numeric(ty));
    let ty = numbers.take(1).find(|_| is_arithmetic(call));
    let phrase = match (ty, &arguments[..]) {
        (Some(ty), _) => applied(&name, ty),
        (_, [_image, _place, _level, _texel]) if name.starts_with("write_image") => format!("{name} with a lod"),
        _ => name.clone(),
    };
    let weight = BUILTIN + if ty.is_some_and(is_unusual) { UNUSUAL } else { 0 };
    Some(Part { value: call, name, phrase, kind: BUILTIN, weight })
}

/// Beside a pointer or a handle, a number is only a size or an index.
fn is_arithmetic(call: Value) -> bool {
    let is_number = |argument: &Value| !is_pointer(argument.ty()) && argument.ty().target_type().is_none();
    call.ty().kind() != TypeKind::LLVMVoidTypeKind && call.arguments().iter().all(is_number)
}

/// Whether a part only keeps a size or an index that `builtin` is given within bounds.
pub(super) fn bounds_an_argument(part: &Part, builtin: &Part) -> bool {
    matches!(part.name.as_str(), "and" | "urem")
        && part.value.operand(1).is_some_and(Value::is_constant)
        && builtin.value.arguments().contains(&part.value)
        && !is_arithmetic(builtin.value)
}

/// The conversions that the operands of a part don't tell of: to an unusual width, and from that to one that is stored.
pub(super) fn conversions(part: &Part, parts: &[Part]) -> String {
    let (ty, is_extension) = (part.value.ty(), |part: &Part| matches!(part.name.as_str(), "zext" | "sext"));
    let is_odd = is_unusual(ty) && ty.integer_width().is_some_and(|width| width > 1);
    let to = (part.name == "trunc" || (is_odd && is_extension(part))).then(|| format!(" to {}", ty.printed()));
    let next = parts.iter().find(|next| is_odd && is_extension(next) && next.value.operand(0) == Some(part.value));
    let then = next.map(|next| format!(" followed by {} to {}", next.name, next.value.ty().printed()));
    to.into_iter().chain(then).collect()
}

/// The name of an intrinsic or a builtin, without its mangled types.
fn builtin_name(callee: Value) -> Option<String> {
    let symbol = Some(callee.name()).filter(|_| callee.is_declaration())?;
    if let Some(intrinsic) = callee.intrinsic() {
        return Some(format!("llvm.{intrinsic}"));
    }
    match pattern!(r"^_Z(\d+)(\w+)").captures(&symbol) {
        Some(mangled) => {
            let name = mangled[2].get(..mangled[1].parse().ok()?)?;
            // One word could be taken for an instruction, or for English.
            Some(if name.contains('_') { name.into() } else { format!("{OPENCL}{name}") })
        }
        None => pattern!(r"^(__\w+|printf)$").is_match(&symbol).then(|| symbol.to_string()),
    }
}

fn plain_call<'m>(call: Value<'m>, callee: Value) -> Part<'m> {
    let (noun, kind) = match callee.kind() {
        ValueKind::LLVMInlineAsmValueKind => ("inline assembly", BUILTIN),
        ValueKind::LLVMFunctionValueKind if callee.is_declaration() => ("a call of an external function", GLUE),
        ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalAliasValueKind => ("a function call", GLUE),
        _ => ("an indirect call", COMPUTATION),
    };
    let is_notable = |ty: &Ty| {
        is_aggregate(*ty) || ty.target_type().is_some() || (is_numeric(*ty) && (is_unusual(*ty) || kind == BUILTIN))
    };
    let returned = Some(call.ty()).filter(is_notable).map(|ty| ("returns", ty));
    let notable = returned.or(call.arguments().into_iter().map(Value::ty).find(is_notable).map(|ty| ("takes", ty)));
    let phrase = notable.map_or(noun.into(), |(verb, ty)| format!("{noun} that {verb} {}", in_words(ty)));
    Part { value: call, name: "call".into(), phrase, kind, weight: kind + if notable.is_some() { UNUSUAL } else { 0 } }
}

/// What a pointer points at the start of, and the type of that.
fn object(pointer: Value) -> Option<(&'static str, Ty)> {
    let element = || match pointer.arguments().first()?.ty().target_type()? {
        TargetType::VulkanBuffer { contents } => Some(contents?.sequence()?.0),
        _ => None,
    };
    let variable = pointer.value_type().map(|ty| ("a global", ty));
    let local = pointer.allocated_type().map(|ty| ("an alloca", ty));
    variable.or(local).or(element().map(|ty| (BUFFER, ty)))
}
