//! What an operand byte of a step asks for. Stored inputs hold these codes, so they never change.

use std::ops::Range;

/// A new kernel argument. The other codes fall back on this when no earlier value fits.
pub(crate) const ARGUMENT: u8 = 0;
/// A load from the input buffer.
pub(crate) const LOAD: u8 = 1;
/// The first of the codes for a boundary constant.
pub(crate) const CONSTANT: u8 = 2;
/// The first of the codes for the latest value of the type.
pub(crate) const LATEST: u8 = 128;
/// The first of the codes for any earlier value of the type, chosen by a hash of the two steps' ids.
pub(crate) const EARLIER: u8 = 176;
/// The first of the codes that do the same, and may choose a value that the step already uses.
pub(crate) const REPEAT: u8 = 248;

/// The codes of constants that ask for an earlier value instead when the type is a pointer or opaque.
///
/// A new pointer comes with a new object, which no other step has written, so about three in four of the codes are
/// better spent on an old one.
pub(crate) const CONSTANT_UNLESS_POINTER: Range<u8> = CONSTANT..98;
