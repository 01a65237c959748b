//! SPIRV-Tools, which `build.rs` embeds in the executable.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, Mutex};
use std::{ptr, slice};

use kernelsmith_model::{Target, pattern};
use libloading::{Library, Symbol};

use super::binary::{extensions, words};
use crate::system::memory_file;

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/spirv-tools.so"));

/// The environment that `spirv-val` defaults to.
const UNIVERSAL: &str = "spv1.6";
/// Indent, no header, friendly names.
const DISASSEMBLY_OPTIONS: u32 = 1 << 3 | 1 << 5 | 1 << 6;

/// The first release that is trusted with every complaint.
const CURRENT_RELEASE: &str = "2026";
/// What earlier releases say of modules that it accepts: values that they have no name for, and
/// rules that have been corrected.
const OUTDATED_COMPLAINTS: &str = "Invalid opcode|Invalid [A-Za-z ]+ operand: \\d|INTEL must appear in a block\
    |to index into a structure must be an OpConstant|If OpTypeBool is stored in conjunction\
    |printf: expected Format data type|DebugTypePointer: expected operand Base Type";
/// Extensions whose grammar has changed since, so that earlier releases can say anything of a module that has one.
const REVISED_EXTENSIONS: [&str; 2] = ["SPV_KHR_shader_clock", "SPV_INTEL_inline_assembly"];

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

/// The version of the embedded SPIRV-Tools, such as `2026.4`.
pub fn validator_version() -> String {
    // SAFETY: the signature is that of libspirv.h, and the result is a static C string.
    let version = unsafe { CStr::from_ptr(function::<extern "C" fn() -> *const c_char>("spvSoftwareVersionString")()) };
    version.to_string_lossy().trim_start_matches('v').into()
}

/// For the user, if the embedded release is one that misses much.
pub fn validator_notice() -> Option<String> {
    let version = validator_version();
    let remedy = format!("build with KERNELSMITH_SPIRV_TOOLS naming a prefix of {CURRENT_RELEASE} or later");
    (version.as_str() < CURRENT_RELEASE).then(|| format!("SPIRV-Tools {version} misses some invalid output; {remedy}"))
}

/// Validates a module in the environment of the target that it was compiled for.
pub fn validate(words: &[u32], target: &Target) -> Validation {
    let environment = target.vulkan_environment().unwrap_or(UNIVERSAL);
    let Some(context) = context(environment) else {
        return Validation::Unknown(format!("unknown environment {environment}"));
    };
    // Making up names takes a third of the time, and only a message needs them.
    match complaint(context, words, target, false).and_then(|_| complaint(context, words, target, true)) {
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
        let set_scalar_layout = function::<extern "C" fn(Options, bool)>("spvValidatorOptionsSetScalarBlockLayout");
        set_scalar_layout(options, target.needs_scalar_layout());
        let status = function::<Validate>("spvValidateWithOptions")(context, options, &binary, &mut diagnostic);
        function::<extern "C" fn(Options)>("spvValidatorOptionsDestroy")(options);
        let said = diagnostic.as_ref().map(|it| CStr::from_ptr(it.message));
        let message = said.map(|said| said.to_string_lossy().trim().to_owned());
        function::<extern "C" fn(*mut Diagnostic)>("spvDiagnosticDestroy")(diagnostic);
        (status != 0).then(|| message.unwrap_or_default())
    }
}

/// A rejection only counts if the validator knows all that the module declares.
pub(crate) fn judge_rejection(words: &[u32], message: String) -> Validation {
    let version = validator_version();
    if is_beyond(&version, &message) {
        return Validation::Unknown(message);
    }
    match extensions(words).find(|name| is_revised_since(&version, name) || !knows_extension(name)) {
        Some(name) => Validation::Unknown(format!("unknown extension {name}")),
        None => Validation::Invalid(message),
    }
}

fn is_beyond(version: &str, complaint: &str) -> bool {
    ["Invalid capability operand", "Internal error"].iter().any(|gap| complaint.contains(gap))
        || (version < CURRENT_RELEASE && pattern!(OUTDATED_COMPLAINTS).is_match(complaint))
}

fn is_revised_since(version: &str, extension: &str) -> bool {
    version < CURRENT_RELEASE && REVISED_EXTENSIONS.contains(&extension)
}

/// The library has no call for this, but it holds the name of each extension that it knows.
fn knows_extension(name: &str) -> bool {
    static KNOWN: LazyLock<Vec<&[u8]>> = LazyLock::new(|| {
        let names = regex::bytes::Regex::new(r"(?-u)SPV_\w+").unwrap();
        names.find_iter(EMBEDDED).map(|it| it.as_bytes()).collect()
    });
    KNOWN.contains(&name.as_bytes())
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

/// Does the work that the first validation in each worker would otherwise repeat.
pub(crate) fn warm_up() {
    context(UNIVERSAL);
    knows_extension("");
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

/// # Safety
/// `F` must be the type of the function.
unsafe fn function<F>(name: &str) -> Symbol<'static, F> {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let mut file = memory_file(c"spirv-tools").expect("can't create a file in memory");
        file.write_all(EMBEDDED).expect("out of memory");
        // SAFETY: the library's initializers only set up its own tables.
        let library = unsafe { Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())) };
        library.expect("can't load the embedded SPIRV-Tools")
    });
    // SAFETY: by the caller.
    unsafe { LIBRARY.get(name) }.expect("SPIRV-Tools exports its C API")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_release_is_not_believed_where_it_is_known_to_be_wrong() {
        let index = "The <id> passed to OpPtrAccessChain to index into a structure must be an OpConstant.";
        let format = "OpenCL.std printf: expected Format data type to be 8-bit int";
        let pointer = "DebugTypePointer: expected operand Base Type must be a result id of DebugTypeBasic";
        for complaint in [index, format, pointer, "Invalid execution mode operand: 6023"] {
            assert!(is_beyond("2023.1", complaint) && !is_beyond("2026.4", complaint));
        }
        let clock = "SPV_KHR_shader_clock";
        assert!(is_revised_since("2023.1", clock) && !is_revised_since("2026.4", clock));
        assert!(is_beyond("2026.4", "Internal error: Unhandled operand type: 98"));
        assert!(!is_beyond("2023.1", "Expected int scalar or vector type as Result Type: IMul"));
    }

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
