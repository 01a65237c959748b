//! Validates, assembles and disassembles with SPIRV-Tools.
#![allow(unsafe_code)]

mod arena;
mod library;
mod trust;

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{LazyLock, Mutex};
use std::{ptr, slice};

use kernelsmith_model::Target;

use super::binary::words;
use arena::with_arena;
use library::function;
pub(crate) use library::{check_validator, validator_executable};
pub use library::{validator_notice, validator_version};

/// The environment that `spirv-val` defaults to.
const UNIVERSAL: &str = "spv1.6";
/// Indent, no header, friendly names.
const DISASSEMBLY_OPTIONS: u32 = 1 << 3 | 1 << 5 | 1 << 6;

#[repr(C)]
struct Diagnostic {
    position: [usize; 3],
    message: *const c_char,
}

#[repr(C)]
struct Binary {
    start: *const u32,
    words: usize,
}

#[repr(C)]
struct Text {
    start: *const u8,
    length: usize,
}

type Context = *mut c_void;

/// What the validator makes of a module.
#[derive(Debug, PartialEq, Eq)]
pub enum Validation {
    /// It passes.
    Valid,
    /// It fails, with this message.
    Invalid(String),
    /// The module uses something newer than the validator.
    Unknown(String),
}

/// Validates a module in the environment of the target that it was compiled for. A shader's buffers may have
/// scalar block layout, as HLSL's do.
pub fn validate(words: &[u32], target: &Target) -> Validation {
    let environment = target.vulkan_environment().unwrap_or(UNIVERSAL);
    let Some(context) = context(environment) else {
        return Validation::Unknown(format!("unknown environment {environment}"));
    };
    // Making up names takes a third of the time, and only a message needs them.
    let complain = |friendly_names| with_arena(|| complaint(context, words, target, friendly_names));
    match complain(false).and_then(|_| complain(true)) {
        None => Validation::Valid,
        Some(message) => judge_rejection(words, message),
    }
}

fn complaint(context: Context, words: &[u32], target: &Target, friendly_names: bool) -> Option<String> {
    type Options = *mut c_void;
    type Validate = extern "C" fn(Context, Options, *const Binary, *mut *mut Diagnostic) -> c_int;
    let (binary, mut diagnostic) = (Binary { start: words.as_ptr(), words: words.len() }, ptr::null_mut());
    // SAFETY: the signatures are those of libspirv.h, and the options and the diagnostic are ours to destroy.
    unsafe {
        let options = function::<extern "C" fn() -> Options>("spvValidatorOptionsCreate")();
        function::<extern "C" fn(Options, bool)>("spvValidatorOptionsSetFriendlyNames")(options, friendly_names);
        let is_shader = target.vulkan_environment().is_some();
        function::<extern "C" fn(Options, bool)>("spvValidatorOptionsSetScalarBlockLayout")(options, is_shader);
        let status = function::<Validate>("spvValidateWithOptions")(context, options, &binary, &mut diagnostic);
        function::<extern "C" fn(Options)>("spvValidatorOptionsDestroy")(options);
        Some(take_message(diagnostic)).filter(|_| status != 0)
    }
}

/// A rejection counts only where the validator can be believed.
pub(crate) fn judge_rejection(words: &[u32], complaint: String) -> Validation {
    match trust::doubt(library::is_current(), words, &complaint) {
        Some(reason) => Validation::Unknown(reason),
        None => Validation::Invalid(complaint),
    }
}

/// A SPIR-V module as text, unless it is too damaged for that.
pub fn disassemble(code: &[u8]) -> Option<String> {
    type ToText = extern "C" fn(Context, *const u32, usize, u32, *mut *mut Text, usize) -> c_int;
    let (words, context, mut text) = (words(code), context(UNIVERSAL)?, ptr::null_mut());
    // SAFETY: the signatures are those of libspirv.h, and the text is ours to destroy.
    unsafe {
        let to_text = function::<ToText>("spvBinaryToText");
        to_text(context, words.as_ptr(), words.len(), DISASSEMBLY_OPTIONS, &mut text, 0);
        let &Text { start, length } = text.as_ref()?;
        let listing = String::from_utf8_lossy(slice::from_raw_parts(start, length)).into_owned();
        function::<extern "C" fn(*mut Text)>("spvTextDestroy")(text);
        Some(listing)
    }
}

/// The module that `spirv-as` makes of a text for a minor version of SPIR-V, or else its complaint.
pub(crate) fn assemble(text: &[u8], minor_version: u8) -> Result<Vec<u32>, String> {
    type ToBinary = extern "C" fn(Context, *const u8, usize, *mut *mut Binary, *mut *mut Diagnostic) -> c_int;
    let context = context(&format!("spv1.{minor_version}")).ok_or("an unknown version of SPIR-V")?;
    let (mut binary, mut diagnostic) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the signatures are those of libspirv.h, and the binary and the diagnostic are ours to destroy.
    with_arena(|| unsafe {
        function::<ToBinary>("spvTextToBinary")(context, text.as_ptr(), text.len(), &mut binary, &mut diagnostic);
        let complaint = take_message(diagnostic);
        let words = binary.as_ref().map(|binary| slice::from_raw_parts(binary.start, binary.words).to_vec());
        function::<extern "C" fn(*mut Binary)>("spvBinaryDestroy")(binary);
        words.ok_or(complaint)
    })
}

/// # Safety
/// `diagnostic` must be null, or come from the library. It is destroyed.
unsafe fn take_message(diagnostic: *mut Diagnostic) -> String {
    // SAFETY: the caller vouches for the pointer, and the signature is that of libspirv.h.
    unsafe {
        let message = diagnostic.as_ref().map(|it| CStr::from_ptr(it.message).to_string_lossy().trim().to_owned());
        function::<extern "C" fn(*mut Diagnostic)>("spvDiagnosticDestroy")(diagnostic);
        message.unwrap_or_default()
    }
}

/// Does the work that the first validation in each worker would otherwise repeat.
pub(crate) fn warm_up() {
    context(UNIVERSAL);
    library::knows_extension("");
}

/// The context of an environment. It is never destroyed, and validation doesn't change it.
fn context(environment: &str) -> Option<Context> {
    static CONTEXTS: LazyLock<Mutex<HashMap<c_int, usize>>> = LazyLock::new(Mutex::default);
    let (name, mut id) = (CString::new(environment).ok()?, 0);
    // SAFETY: the signatures are those of libspirv.h.
    unsafe {
        let parse = function::<extern "C" fn(*const c_char, *mut c_int) -> bool>("spvParseTargetEnv");
        parse(name.as_ptr(), &mut id).then_some(())?;
        let create = || function::<extern "C" fn(c_int) -> Context>("spvContextCreate")(id) as usize;
        Some(*CONTEXTS.lock().unwrap().entry(id).or_insert_with(create) as Context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_with_an_unknown_capability_or_extension_is_not_judged() {
        let module = |body: &[u32]| [&[0x0723_0203, 0x0001_0400, 0, 1, 0], body].concat();
        let judge = |body: &[u32]| validate(&module(body), &Target::new("spirv64"));
        let (capability, extension) = (2 << 16 | 17, 3 << 16 | 10);
        let (kernel, unknown_name) = ([capability, 6], [extension, u32::from_le_bytes(*b"SPV_"), u32::from(b'x')]);
        assert!(matches!(judge(&kernel), Validation::Invalid(_)));
        assert!(matches!(judge(&[capability, 60_000]), Validation::Unknown(_)));
        let both = module(&[&kernel[..], &unknown_name].concat());
        assert_eq!(validate(&both, &Target::new("spirv64")), Validation::Unknown("unknown extension SPV_x".into()));
    }
}
