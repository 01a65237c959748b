//! What HIP and OpenMP write around a kernel's own code.

use kernelsmith_model::Data;

use super::ProgramBuilder;
use super::kernel::MAX_ARGUMENT_BYTES;
use crate::ir::{AtomicSemantics, IrAttribute, IrGlobal, Operation, ValueId};
use crate::keywords::{Linkage, MemoryOrdering, PlainOpcode, Symbol, Visibility};
use crate::types::{AddrSpace, I8, I32, IrType};

/// Far less than any device has, and enough for the steps of an ordinary program.
const MAX_DYNAMIC_LOCAL_BYTES: u32 = 4096;

/// For each dimension, the intrinsics that give a work-item's place in its group, and the group's in the launch.
const AMD_IDS: [[&str; 2]; 2] = [
    ["llvm.amdgcn.workitem.id.x", "llvm.amdgcn.workgroup.id.x"],
    ["llvm.amdgcn.workitem.id.y", "llvm.amdgcn.workgroup.id.y"],
];

impl ProgramBuilder<'_> {
    /// HIP's `blockIdx * blockDim + threadIdx`.
    pub(super) fn amd_global_id(&mut self, dimension: usize) -> ValueId {
        let [item, group] = AMD_IDS[dimension].map(|name| self.intrinsic(name, &[], I32, &[]));
        let first = self.binary_with(PlainOpcode::Mul, group, self.options.grid().local[dimension].into());
        let id = self.binary(PlainOpcode::Add, first, item);
        self.resize(id, self.target().pointer_bits)
    }

    /// HIP's `__syncthreads`.
    pub(super) fn amd_barrier(&mut self) {
        let fence = |ordering| Operation::Fence(AtomicSemantics { ordering, scope: "workgroup" });
        self.emit(IrType::Void, fence(MemoryOrdering::Release), &[]);
        self.intrinsic("llvm.amdgcn.s.barrier", &[], IrType::Void, &[]);
        self.emit(IrType::Void, fence(MemoryOrdering::Acquire), &[]);
    }

    /// A struct that the kernel takes by value, as a pointer to constant memory.
    pub(super) fn byref_argument(&mut self, ty: &IrType) -> Option<ValueId> {
        let fits = self.size_of(ty) <= MAX_ARGUMENT_BYTES;
        let parameter = fits.then(|| self.argument(&ty.pointer(AddrSpace::Constant), Data::Value(None)))??;
        self.add_attribute(parameter, IrAttribute::Typed("byref", ty.clone()));
        self.add_attribute(parameter, IrAttribute::Integer("align", self.align_of(ty).into()));
        Some(parameter)
    }

    /// This work-item's element of an `extern __shared__` array. All such arrays start at one address.
    pub(super) fn dynamic_local(&mut self, ty: &IrType) -> Option<ValueId> {
        let size = self.size_of(ty);
        let first = self.kernel.dynamic_local_bytes.div_ceil(size);
        let end = Some((first + self.options.work_items()) * size).filter(|&end| end <= MAX_DYNAMIC_LOCAL_BYTES)?;
        self.kernel.dynamic_local_bytes = end;
        let array = IrGlobal { name: "dynamic".into(), ..IrGlobal::default() };
        let array = self.add_global(&ty.array(0), AddrSpace::Local, array);
        let id = if self.options.work_items() == 1 { self.size(0) } else { self.work_item() };
        let index = self.binary_with(PlainOpcode::Add, id, first.into());
        let pointer = self.gep(ty.clone(), array, &[index], ty);
        self.initialise(pointer);
        Some(pointer)
    }

    /// The empty marker that clang leaves in each module for AMD's triple, in place of its bitcode.
    pub(super) fn embedded_module(&mut self) {
        const NAME: &str = "llvm.embedded.module";
        if !self.declared.contains_key(NAME) {
            let (ty, symbol, section) = (I8.array(0), Linkage::Private.into(), Some(".llvmbc"));
            let initializer = Some(self.zero(&ty));
            let marker =
                IrGlobal { name: NAME.into(), symbol, constant: true, initializer, section, ..IrGlobal::default() };
            let marker = self.add_global(&ty, AddrSpace::Global, marker);
            self.module.roots.push(marker);
            self.declared.insert(NAME.into(), marker);
        }
    }

    /// The call to OpenMP's runtime with which a target region starts, and the constants that it is given.
    pub(super) fn kernel_environment(&mut self) {
        let generic = I8.pointer(AddrSpace::Generic);
        let place = self.string(AddrSpace::Global, ";unknown;unknown;0;0;;");
        let location = self.described_by(place, Linkage::Private.into());
        let environment = self.described_by(location, Symbol::new(Linkage::WeakOdr, Visibility::Protected));
        let environment = self.constant_operation(PlainOpcode::AddrSpaceCast, generic.clone(), &[environment]);
        let arguments = [environment, self.zero(&generic)];
        let function = self.declare("__kmpc_target_init".into(), I32, &arguments, &[]);
        let status = self.call(function, &arguments);
        self.observe(status);
    }

    /// A constant struct of some flags and a generic pointer to `pointee`.
    fn described_by(&mut self, pointee: ValueId, symbol: Symbol) -> ValueId {
        let pointer = self.constant_operation(PlainOpcode::AddrSpaceCast, I8.pointer(AddrSpace::Generic), &[pointee]);
        let flags = self.constant(&IrType::structure([I8, I8, I32]), 0);
        let ty = IrType::structure([self.ty(flags), I32, self.ty(pointer)]);
        let fields = vec![flags, self.integer(&I32, 0), pointer];
        let initializer = Some(self.composite(&ty, fields));
        let global =
            IrGlobal { name: "environment".into(), symbol, constant: true, initializer, ..IrGlobal::default() };
        self.add_global(&ty, AddrSpace::Global, global)
    }
}
