//! Loads, stores and addresses, and the memory that they refer to.

use kernelsmith_interpreter::raw::{Module, Opcode, TargetType, Ty, Value, ValueKind};

use super::part::{ACCESS, BUILTIN, COMPUTATION, GLUE, OVERLAP, PUN, Part, instructions};
use super::types::{in_words, is_aggregate, is_pointer, is_unusual, number, resource_noun, spelt};

pub(super) const WORK_GROUP_MEMORY: u32 = 3;
const CONSTANT_BUFFERS: u32 = 12;
pub(super) const PUSH_CONSTANTS: u32 = 13;

/// That of `<16 x i32>`. Few types are aligned to more.
const MAX_USUAL_ALIGNMENT: u64 = 64;

/// It has a space before it, unless it is empty.
fn unusual_alignment(instruction: Value) -> String {
    match instruction.alignment() {
        // The largest alignment doesn't fit the 32 bits of LLVM's C API.
        0 => format!(" with align {}", 1_u64 << 32),
        1..=MAX_USUAL_ALIGNMENT => String::new(),
        bytes => format!(" with align {bytes}"),
    }
}

pub(super) fn alloca_part(alloca: Value) -> Option<Part> {
    let align = unusual_alignment(alloca);
    Some(Part::new(alloca, "alloca", format!("alloca of {}{align}", in_words(alloca.allocated_type()?)), ACCESS))
}

pub(super) fn load_part(load: Value) -> Option<Part> {
    Some(access_part(load, "load", spelt(load.ty()), load.ty(), ("from", load.operand(0)?)))
}

/// `made_by` is the builtin whose result is stored, if one is.
pub(super) fn store_part<'m>(store: Value<'m>, made_by: Option<String>) -> Option<Part<'m>> {
    let (stored, pointer) = (store.operand(0)?, store.operand(1)?);
    let ty = stored.ty();
    // The backend has to build such a constant from several words, and later code only takes it apart.
    if let Some(bits) = stored.integer_bits().filter(|&bits| u64::try_from(bits).is_err()) {
        let phrase = format!("store of the {} constant {}", ty.printed(), number(ty, bits));
        return Some(Part::new(store, "store", phrase, BUILTIN).unusual());
    }
    let what = match made_by {
        // Every constant buffer is bound in this way.
        _ if resource_noun(ty) == Some("cbuffer") => return None,
        _ if stored.kind() == ValueKind::LLVMFunctionValueKind => "a function's address".into(),
        _ if stored.is_zero() && ty.target_type().is_some() => in_words(ty).replacen("a ", "a null ", 1),
        Some(builtin) if is_aggregate(ty) => format!("the result of {builtin}"),
        _ => spelt(ty),
    };
    Some(access_part(store, "store", what, ty, ("to", pointer)))
}

fn access_part<'m>(access: Value<'m>, name: &str, what: String, ty: Ty, (way, pointer): (&str, Value)) -> Part<'m> {
    let place = place(pointer, ty).map(|place| format!(" {way} {place}"));
    let qualifiers = [(access.is_atomic(), "atomic "), (access.is_volatile(), "volatile ")];
    let qualifiers: String = qualifiers.into_iter().filter_map(|(has, word)| has.then_some(word)).collect();
    let align = unusual_alignment(access);
    let phrase = format!("{qualifiers}{name} of {what}{}{align}", place.as_deref().unwrap_or_default());
    Part::new(access, name, phrase, ACCESS).unusual_if(place.is_some() || is_unusual(ty) || access.is_atomic())
}

pub(super) fn address_part(address: Value) -> Option<Part> {
    let (name, indexed) = ("getelementptr", address.indexing()?.ty);
    if !is_pointer(address.ty()) {
        return Some(Part::new(address, name, format!("{name} with a vector result"), COMPUTATION).unusual());
    }
    let base = address.operand(0)?;
    let other_type = object(base).map(|(_, held)| held).filter(|&held| held != indexed);
    let into = special_memory(base).or(other_type.map(spelt)).map(|place| format!(" into {place}"));
    let phrase = format!("{name} of {}{}", spelt(indexed), into.as_deref().unwrap_or_default());
    Some(Part::new(address, name, phrase, GLUE).unusual_if(into.is_some()))
}

/// An access to a variable as another type than it has. The backend has to find an access chain for that, and the O2
/// passes make a wide integer of the variable.
pub(super) fn pun_part(module: Module) -> Option<Part> {
    instructions(module).find_map(|access| {
        let (part, ty, pointer) = match access.opcode()? {
            Opcode::LLVMLoad => (load_part(access)?, access.ty(), access.operand(0)?),
            Opcode::LLVMStore => (store_part(access, None)?, access.operand(0)?.ty(), access.operand(1)?),
            _ => return None,
        };
        // Any variable's first member is reached in this way.
        let is_punned = !first_members(object(pointer)?.1).any(|member| member == ty);
        is_punned.then(|| Part::new(access, PUN, part.phrase, ACCESS).unusual())
    })
}

/// A type, its first member, that one's first member and so on. A lane is no member.
fn first_members(ty: Ty) -> impl Iterator<Item = Ty> {
    std::iter::successors(Some(ty), |&outer| outer.parts().first().copied().filter(|_| is_aggregate(outer)))
}

/// A store that overwrites a part of an earlier one. The O2 passes make wide integers of what is left.
pub(super) fn overlap_part(module: Module) -> Option<Part> {
    let stores = instructions(module).filter(|instruction| instruction.opcode() == Some(Opcode::LLVMStore));
    let stores = stores.filter_map(|store| Some((store, store.operand(0)?.ty(), uncast(store.operand(1)?))));
    let stores: Vec<_> = stores.collect();
    stores.iter().enumerate().find_map(|(index, &(store, ty, pointer))| {
        let &(_, earlier, _) = stores[..index].iter().find(|other| other.2 == pointer && other.1 != ty)?;
        let phrase = format!("store of {} over a stored {}", spelt(ty), spelt(earlier));
        Some(Part::new(store, OVERLAP, phrase, ACCESS))
    })
}

/// Where an access of type `ty` goes, if that is worth a mention.
pub(super) fn place(pointer: Value, ty: Ty) -> Option<String> {
    special_memory(pointer).or_else(|| match object(pointer)? {
        (noun, held) if held != ty => Some(format!("{noun} of {}", spelt(held))),
        (noun, _) => is_aggregate(ty).then(|| noun.into()),
    })
}

/// The global array that `pointer` is, unless it is a string.
pub(super) fn global_array(pointer: Value) -> Option<String> {
    let (element, _) = uncast(pointer).value_type().filter(|&ty| is_aggregate(ty))?.sequence()?;
    (element.integer_width() != Some(8)).then(|| "a global array".into())
}

/// Memory that the backend treats in a way of its own.
fn special_memory(pointer: Value) -> Option<String> {
    match pointer.ty().address_space()? {
        _ if pointer.is_zero() => Some("a null pointer".into()),
        CONSTANT_BUFFERS => Some("a cbuffer".into()),
        PUSH_CONSTANTS => Some("push constants".into()),
        _ => resource_noun(pointer.arguments().first()?.ty()).map(|noun| format!("a {noun}")),
    }
}

/// What a pointer points at the start of, and the type of that.
fn object(pointer: Value) -> Option<(&'static str, Ty)> {
    let pointer = uncast(pointer);
    let element = || match pointer.arguments().first()?.ty().target_type()? {
        TargetType::VulkanBuffer { contents } => Some(contents?.sequence()?.0),
        _ => None,
    };
    let variable = pointer.value_type().map(|ty| ("a global", ty));
    let local = pointer.allocated_type().map(|ty| ("an alloca", ty));
    variable.or(local).or(element().map(|ty| ("a buffer", ty)))
}

fn uncast(pointer: Value) -> Value {
    pointer.operand(0).filter(|_| pointer.opcode() == Some(Opcode::LLVMAddrSpaceCast)).unwrap_or(pointer)
}
