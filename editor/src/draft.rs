//! A reproducer that has been parsed, so that it can be edited.

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::{TargetData, TargetTriple};
use kernelsmith_interpreter::raw;
use kernelsmith_model::{Flags, Launch, Reproducer, Target, portable};

/// A reproducer that is being edited.
pub struct Draft<'ctx> {
    pub module: Module<'ctx>,
    pub target: Target,
    pub flags: Flags,
    pub launches: Vec<Launch>,
}

impl<'ctx> Draft<'ctx> {
    /// None if the linked LLVM can't read the text. LLVM must have printed it, and verified it if it has debug
    /// information, since its parser can abort on other text.
    pub fn read(reproducer: &Reproducer, context: &'ctx Context) -> Option<Self> {
        let Reproducer { ir, target, flags, launches } = reproducer.clone();
        let text = MemoryBuffer::create_from_memory_range_copy(ir.as_bytes(), "");
        let draft = Self { module: context.create_module_from_ir(text).ok()?, target, flags, launches };
        // The text has no data layout, and new functions have to live where the others do.
        let space = draft.view().functions().next().and_then(|function| function.ty().address_space());
        draft.set_layout(&format!("P{}", space.unwrap_or(0)));
        Some(draft)
    }

    /// The module, for reading.
    pub fn view(&self) -> raw::Module<'_> {
        raw::Module::new(&self.module)
    }

    /// The edited reproducer, unless it fails to verify.
    pub fn finish(self) -> Option<Reproducer> {
        self.module.verify().ok()?;
        self.module.set_triple(&TargetTriple::create(self.target.triple()));
        self.set_layout("");
        let ir = String::from_utf8_lossy(&portable(self.module.print_to_string().to_bytes())).into();
        Some(Reproducer { ir, target: self.target, flags: self.flags, launches: self.launches })
    }

    /// The same without the comments that only repeat attributes.
    pub(crate) fn finish_tersely(self) -> Option<Reproducer> {
        let printed = self.finish()?;
        let lines = printed.ir.split_inclusive('\n').filter(|line| !line.starts_with("; Function Attrs:"));
        Some(printed.with_ir(lines.collect()))
    }

    /// A reproducer as LLVM prints it, with the triple of its target.
    pub(crate) fn reprint(reproducer: &Reproducer) -> Option<Reproducer> {
        Draft::read(reproducer, &Context::create())?.finish_tersely()
    }

    fn set_layout(&self, layout: &str) {
        self.module.set_data_layout(&TargetData::create(layout).get_data_layout());
    }
}
