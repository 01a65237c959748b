//! A module with all that is needed to compile and run it.

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::{TargetData, TargetTriple};
use kernelsmith_model::{Dialect, Flags, IrFile, Launch, Recipe, Reproducer, Target, portable, without_target};
use self_cell::self_cell;

/// Makes a generated program or a mutant, in a worker. It also runs once on an empty input before the
/// first worker starts, which is the time to load lazy tables.
pub type Decoder = fn(Recipe, &Dialect) -> Blueprint;

/// Makes a program's case for each of its pipelines, and must give the same module each time.
pub type Blueprint = Box<dyn for<'ctx> Fn(&'ctx Context) -> Case<'ctx>>;

/// A module with all that is needed to compile and run it.
pub struct Case<'ctx> {
    /// The IR. The harness gives it the data layout of its triple.
    pub module: Module<'ctx>,
    /// How to compile it.
    pub flags: Flags,
    /// How to run it. With none, launches are made up.
    pub launches: Vec<Launch>,
}

self_cell!(
    /// A case with the context that it lives in.
    pub struct OwnedCase {
        owner: Context,
        #[not_covariant]
        dependent: Case,
    }
);

impl<'ctx> Case<'ctx> {
    /// Parses text or bitcode. An error is LLVM's message, and names the file. The parser takes the
    /// alignments that text leaves out from `layout`.
    ///
    /// LLVM can crash on damaged bitcode, so give a user's file to a [`Runner`](crate::Runner).
    pub fn read(file: &IrFile, layout: Option<&str>, context: &'ctx Context) -> Result<Self, String> {
        let with_layout =
            |layout| [format!("target datalayout = \"{layout}\"\n").into(), without_target(&file.bytes)].concat();
        let module = layout.and_then(|layout| parse(&file.name, &with_layout(layout), context).ok());
        // An error should quote the file as it is.
        let module = module.map_or_else(|| parse(&file.name, &file.bytes, context), Ok)?;
        let case = Self { module, flags: file.flags.clone(), launches: file.launches.clone() };
        let target = file.target.clone().unwrap_or_else(|| case.target());
        case.module.set_triple(&TargetTriple::create(target.triple()));
        Ok(case)
    }

    /// What the module is compiled for.
    pub fn target(&self) -> Target {
        Target::new(&self.module.get_triple().as_str().to_string_lossy())
    }

    /// The case as text.
    pub fn reproducer(&self) -> Reproducer {
        let (flags, launches) = (self.flags.clone(), self.launches.clone());
        Reproducer { ir: portable_text(&self.module), target: self.target(), flags, launches }
    }

    pub(crate) fn set_layout(&self, layout: &str) {
        self.module.set_data_layout(&TargetData::create(layout).get_data_layout());
    }

    pub(crate) fn instruction_count(&self) -> usize {
        let functions = self.module.get_functions();
        let blocks = functions.flat_map(|function| function.get_basic_blocks());
        blocks.map(|block| block.get_instructions().count()).sum()
    }
}

/// A module's text, made [`portable`].
pub fn portable_text(module: &Module) -> String {
    String::from_utf8_lossy(&portable(module.print_to_string().to_bytes())).into()
}

fn parse<'ctx>(name: &str, bytes: &[u8], context: &'ctx Context) -> Result<Module<'ctx>, String> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(bytes, name);
    let module = context.create_module_from_ir(buffer);
    module.map_err(|error| error.to_string_lossy().trim_end().into())
}
