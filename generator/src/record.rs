//! Reading the records of an input, which may end at any byte.

use arbitrary::Unstructured;

/// The next byte of a record, or zero past its end.
pub(crate) fn byte(bytes: &mut Unstructured) -> u8 {
    bytes.arbitrary().unwrap_or_default()
}
