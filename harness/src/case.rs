//! A module with all that is needed to compile and run it.

use std::collections::HashSet;
use std::sync::LazyLock;

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::TargetTriple;
use kernelsmith_model::{Launch, LaunchError};
use regex::Regex;

use crate::flags::{spirv_triple, triple_in};
use crate::{Flags, llvm};

/// Plain bitcode, and bitcode in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

/// Decodes a [`Source::Generated`](crate::Source::Generated), in a worker. It also runs once on no bytes before the
/// first worker starts, which is the time to fill lazy tables.
pub type Builder = fn(&[u8]) -> Blueprint;

/// Makes a program's case for each of its pipelines, and must give the same module each time.
pub type Blueprint = Box<dyn for<'ctx> Fn(&'ctx Context) -> Result<Case<'ctx>, LaunchError>>;

/// A module with all that is needed to compile and run it.
pub struct Case<'ctx> {
    /// The IR. The harness gives it the data layout of its triple.
    pub module: Module<'ctx>,
    /// How to compile it.
    pub flags: Flags,
    /// How to run it. With none, launches are made up.
    pub launches: Vec<Launch>,
}

impl<'ctx> Case<'ctx> {
    /// A case from `llc`'s arguments and the text of each `LAUNCH` line after its colon.
    pub fn new(module: Module<'ctx>, llc_flags: &[String], launches: &[String]) -> Result<Self, LaunchError> {
        let launches = launches.iter().map(|launch| launch.parse());
        Ok(Self { module, flags: Flags::from_args(llc_flags), launches: launches.collect::<Result<_, _>>()? })
    }

    /// Parses text or bitcode for a SPIR-V triple. An error is LLVM's message, and names the file.
    ///
    /// LLVM can crash on damaged bitcode, so give a user's file to a [`Runner`](crate::Runner).
    pub fn read(name: &str, bytes: &[u8], context: &'ctx Context) -> Result<Self, String> {
        if BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
            let module = parse(name, bytes, context)?;
            let stated = module.get_triple();
            let stated = stated.as_str().to_string_lossy();
            module.set_triple(&TargetTriple::create(spirv_triple(&stated)));
            return Ok(Self { module, flags: Flags::default(), launches: Vec::new() });
        }

        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        // LLVM ends a comment at a lone carriage return too.
        let text = String::from_utf8_lossy(bytes).replace('\r', "\n");
        let triple = triple_in(&text);
        // The parser takes omitted alignments from the layout, so that has to come first.
        let layout = llvm::data_layout(triple).map_err(|error| format!("{name}: {error}"))?;
        let with_layout = [format!("target datalayout = \"{layout}\"\n").as_bytes(), bytes].concat();
        // An error should quote the file as it is.
        let module = parse(name, &with_layout, context).or_else(|_| parse(name, bytes, context))?;
        module.set_triple(&TargetTriple::create(triple));
        Ok(Self {
            module,
            flags: Flags::in_text(&text),
            launches: Launch::all_in(&text).map_err(|error| format!("{name}: {error}"))?,
        })
    }

    pub(crate) fn triple(&self) -> String {
        self.module.get_triple().as_str().to_string_lossy().into()
    }

    pub(crate) fn instruction_count(&self) -> usize {
        let functions = self.module.get_functions();
        let blocks = functions.flat_map(|function| function.get_basic_blocks());
        blocks.map(|block| block.get_instructions().count()).sum()
    }
}

fn parse<'ctx>(name: &str, bytes: &[u8], context: &'ctx Context) -> Result<Module<'ctx>, String> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(bytes, name);
    let module = context.create_module_from_ir(buffer);
    module.map_err(|error| error.to_string_lossy().trim_end().into())
}

/// A module's text without the attributes of intrinsics. Every parser puts its own back, and an
/// older LLVM can't read a newer one's.
pub fn portable_text(module: &Module) -> String {
    static INTRINSIC: LazyLock<Regex> = LazyLock::new(|| {
        let declaration = r"(?m)^(?:; Function Attrs:.*\n)?(declare [^@\n]*@llvm\..*\)) #\d+$";
        Regex::new(declaration).unwrap()
    });
    let printed = module.print_to_string();
    let printed = printed.to_string_lossy();
    let text = INTRINSIC.replace_all(&printed, "$1");

    let code = text.lines().filter(|line| attribute_group(line).is_none());
    let references = code.flat_map(|line| line.split(" #").skip(1));
    let used: HashSet<&str> = references.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()).collect();
    let needed = |line: &&str| attribute_group(line).is_none_or(|number| used.contains(number));
    let lines: Vec<&str> = text.lines().filter(needed).collect();
    lines.join("\n").trim_end().to_owned() + "\n"
}

/// The number of the attribute group that a line defines.
fn attribute_group(line: &str) -> Option<&str> {
    line.strip_prefix("attributes #")?.split(' ').next()
}
