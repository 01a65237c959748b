//! Types and values in the words of a bug report.

use kernelsmith_interpreter::raw::{TargetType, Ty, TypeKind};
use kernelsmith_model::pattern;

/// Integers up to this size are counts or indices, and larger ones read better as bits.
const MAX_DECIMAL: u128 = 0xffff;

/// A longer type is easier to take in as words.
const MAX_SPELT_CHARS: usize = 20;

/// The `Dim` of an image that is a buffer.
const BUFFER_DIMENSION: u32 = 5;

pub(super) fn is_aggregate(ty: Ty) -> bool {
    matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind)
}

pub(super) fn is_pointer(ty: Ty) -> bool {
    ty.kind() == TypeKind::LLVMPointerTypeKind
}

fn is_vector(ty: Ty) -> bool {
    ty.kind() == TypeKind::LLVMVectorTypeKind
}

/// The type of one lane.
pub(super) fn scalar(ty: Ty) -> Ty {
    ty.sequence().filter(|_| is_vector(ty)).map_or(ty, |(element, _)| element)
}

/// The width of an integer or floating-point type.
pub(super) fn bit_width(ty: Ty) -> Option<u32> {
    match ty.kind() {
        TypeKind::LLVMHalfTypeKind | TypeKind::LLVMBFloatTypeKind => Some(16),
        TypeKind::LLVMFloatTypeKind => Some(32),
        TypeKind::LLVMDoubleTypeKind => Some(64),
        _ => ty.integer_width(),
    }
}

/// Whether it is a number or a vector of them.
pub(super) fn is_numeric(ty: Ty) -> bool {
    bit_width(scalar(ty)).is_some()
}

/// Whether it is anything but a scalar or a vector that OpenCL C has.
pub(super) fn is_unusual(ty: Ty) -> bool {
    let has_odd_length = is_vector(ty) && !matches!(ty.sequence(), Some((_, 2..=4 | 8 | 16)));
    let has_odd_width = !matches!(bit_width(scalar(ty)), Some(8 | 16 | 32 | 64));
    has_odd_length || has_odd_width || scalar(ty).kind() == TypeKind::LLVMBFloatTypeKind
}

/// A number or a vector as the IR spells it, and anything else in words: `<2 x i1>`, `a struct of arrays`.
pub(super) fn in_words(ty: Ty) -> String {
    let members = ty.parts();
    let aggregate = |noun: &str| match members.iter().copied().find_map(plural) {
        _ if members.iter().copied().any(has_empty_array) => format!("{noun} with an empty array"),
        Some(notable) if members.iter().all(|&member| member == members[0]) => format!("{noun} of {notable}"),
        Some(notable) => format!("{noun} with {notable}"),
        None => noun.into(),
    };
    match ty.kind() {
        TypeKind::LLVMStructTypeKind => aggregate("a struct"),
        TypeKind::LLVMArrayTypeKind => aggregate("an array"),
        TypeKind::LLVMPointerTypeKind => "a pointer".into(),
        TypeKind::LLVMVectorTypeKind if is_pointer(scalar(ty)) => "a vector of pointers".into(),
        _ if matches!(ty.target_type(), Some(TargetType::VulkanBuffer { .. })) => "a buffer handle".into(),
        TypeKind::LLVMTargetExtTypeKind => format!("a {}", ty.printed().split('"').nth(1).unwrap_or("target type")),
        _ => ty.printed(),
    }
}

/// A type whose layout matters: as the IR spells it if that is short, or else in words.
pub(super) fn spelt(ty: Ty) -> String {
    let printed = ty.printed();
    // The name of a struct and the space of a pointer say little, and Markdown takes a packed struct for a tag.
    let is_telling = printed.len() <= MAX_SPELT_CHARS && !pattern!(r"%|<\{|ptr").is_match(&printed);
    if is_aggregate(ty) && is_telling { printed } else { in_words(ty) }
}

/// `add on i1`, or `freeze of a struct`.
pub(super) fn applied(name: &str, ty: Ty) -> String {
    format!("{name} {} {}", if is_numeric(ty) { "on" } else { "of" }, in_words(ty))
}

/// Whether it is a vector with more lanes than any of SPIR-V's.
pub(super) fn is_overlong(ty: Ty) -> bool {
    is_vector(ty) && matches!(ty.sequence(), Some((_, 17..)))
}

pub(super) fn has_empty_array(ty: Ty) -> bool {
    is_aggregate(ty) && (matches!(ty.sequence(), Some((_, 0))) || ty.parts().into_iter().any(has_empty_array))
}

/// What HLSL calls the resource that has such a handle, unless it is a plain buffer.
pub(super) fn resource_noun(handle: Ty) -> Option<&'static str> {
    match (handle.target_type()?, handle.target_name()?) {
        (TargetType::VulkanBuffer { contents }, _) => match contents?.sequence() {
            None => Some("cbuffer"),
            Some((element, _)) => (element.integer_width() == Some(8)).then_some("byte-address buffer"),
        },
        (_, b"spirv.Sampler") => Some("sampler"),
        _ if handle.target_numbers().first() == Some(&BUFFER_DIMENSION) => Some("typed buffer"),
        (_, name) => name.ends_with(b"Image").then_some("texture"),
    }
}

/// Members of this type, if they are worth a mention.
pub(super) fn plural(member: Ty) -> Option<String> {
    match member.kind() {
        TypeKind::LLVMStructTypeKind => Some("structs".into()),
        TypeKind::LLVMArrayTypeKind => Some("arrays".into()),
        TypeKind::LLVMPointerTypeKind => Some("pointers".into()),
        _ => (is_numeric(member) && (is_vector(member) || is_unusual(member))).then(|| member.printed()),
    }
}

/// The scalar of type `ty` that has these bits.
pub(super) fn number(ty: Ty, bits: u128) -> String {
    match ty.kind() {
        TypeKind::LLVMHalfTypeKind => format!("{:?}", widen_half(bits as u16)),
        TypeKind::LLVMBFloatTypeKind => format!("{:?}", f32::from_bits((bits as u32) << 16)),
        TypeKind::LLVMFloatTypeKind => format!("{:?}", f32::from_bits(bits as u32)),
        TypeKind::LLVMDoubleTypeKind => format!("{:?}", f64::from_bits(bits as u64)),
        _ => integer(ty.integer_width().unwrap_or(u128::BITS), bits),
    }
}

fn widen_half(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f32::from(bits & 0x3ff) / 1024.0);
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-14),
        0x1f if fraction == 0.0 => f32::INFINITY,
        0x1f => f32::NAN,
        _ => (1.0 + fraction) * 2f32.powi(exponent - 15),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

fn integer(width: u32, bits: u128) -> String {
    let unused = u128::BITS.saturating_sub(width);
    let signed = (bits << unused) as i128 >> unused;
    match width {
        1 => (signed != 0).to_string(),
        _ if signed.unsigned_abs() <= MAX_DECIMAL => signed.to_string(),
        _ => format!("{:#x}", bits << unused >> unused),
    }
}

/// The number whose bytes these are, in memory order.
pub(super) fn from_memory(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte))
}
