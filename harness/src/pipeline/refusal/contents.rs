//! Every value and type that a module holds.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use kernelsmith_interpreter::raw::{Module, Opcode, Ty, Value, attribute_kind};

/// The attributes of a parameter that name a type.
const TYPED_ATTRIBUTES: [&str; 4] = ["byval", "byref", "sret", "elementtype"];

pub(super) struct Contents<'m> {
    pub module: Module<'m>,
    values: HashSet<Value<'m>>,
    types: HashSet<Ty<'m>>,
}

impl<'m> Contents<'m> {
    pub(super) fn of(module: &'m inkwell::module::Module) -> Self {
        let module = Module::new(module);
        let instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
        let symbols = module.variables().chain(module.functions()).chain(module.aliases());
        let values = reachable(symbols.chain(instructions), Value::operands);
        let types = reachable(values.iter().copied().flat_map(types_named_by), Ty::parts);
        Self { module, values, types }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Value<'m>> {
        self.values.iter().copied()
    }

    pub(super) fn with_opcode(&self, opcode: Opcode) -> impl Iterator<Item = Value<'m>> {
        self.values().filter(move |value| value.opcode() == Some(opcode))
    }

    pub(super) fn has_type(&self, is_wanted: impl Fn(Ty<'m>) -> bool) -> bool {
        self.types.iter().copied().any(is_wanted)
    }

    pub(super) fn has_integer(&self, is_wanted_width: fn(u32) -> bool) -> bool {
        self.has_type(|ty| ty.integer_width().is_some_and(is_wanted_width))
    }

    /// Whether the name of an intrinsic, after `llvm.`, starts with one of `prefixes`.
    pub(super) fn has_intrinsic(&self, prefixes: &[&str]) -> bool {
        let mut names = self.module.functions().filter_map(Value::intrinsic);
        names.any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// Whether clang wrote the module, and it has integers of more than 64 bits that only clang's optimizer can have
    /// made. No declaration names one, and each width is that of a bit cast of a vector, or of a loop's closed form.
    pub(super) fn has_optimizers_widths(&self) -> bool {
        const CLOSED_FORM_BITS: u32 = 65;
        let wide = |ty: Ty| ty.integer_width().filter(|&width| width > u64::BITS);
        let widths: Vec<u32> = self.types.iter().copied().filter_map(wide).collect();
        let producers =
            self.module.named_metadata(c"llvm.ident").into_iter().filter_map(|node| node.operand(0)?.metadata_string());
        let declared = self
            .values()
            .flat_map(|it| [it.value_type(), it.allocated_type(), it.indexing().map(|it| it.ty)])
            .flatten();
        let cast_types =
            || self.with_opcode(Opcode::LLVMBitCast).flat_map(|cast| cast.operands().chain([cast])).map(Value::ty);
        producers.into_iter().any(|name| name.contains("clang"))
            && !widths.is_empty()
            && !reachable(declared, Ty::parts).into_iter().any(|ty| wide(ty).is_some())
            && widths.iter().all(|&width| width == CLOSED_FORM_BITS || cast_types().any(|ty| wide(ty) == Some(width)))
    }

    pub(super) fn has_irreducible_flow(&self) -> bool {
        let mut entries = self.module.functions().filter_map(|function| function.blocks().first().copied());
        !entries.all(is_reducible_from)
    }
}

fn types_named_by(value: Value<'_>) -> impl Iterator<Item = Ty<'_>> {
    let indexed = value.indexing().map(|indexing| indexing.ty);
    let own = [Some(value.ty()), value.value_type(), value.allocated_type(), value.called_type(), indexed];
    let parameters = 1..=(value.parameters().len() + value.arguments().len()) as u32;
    let attributes =
        parameters.flat_map(move |at| TYPED_ATTRIBUTES.map(|name| value.attribute(at, attribute_kind(name))?.ty()));
    own.into_iter().chain(attributes).flatten()
}

/// A graph is reducible if one block is left after merging each block that has a single other predecessor into that.
fn is_reducible_from(entry: Value) -> bool {
    let mut predecessors: HashMap<Value, HashSet<Value>> = HashMap::new();
    for block in reachable([entry], successors) {
        for successor in successors(block).into_iter().filter(|&successor| successor != block) {
            predecessors.entry(successor).or_default().insert(block);
        }
    }
    while let Some(block) = predecessors.iter().find_map(|(&block, from)| (from.len() == 1).then_some(block)) {
        let merged_into = predecessors.remove(&block).unwrap_or_default();
        for (other, from) in &mut predecessors {
            if from.remove(&block) {
                from.extend(merged_into.iter().filter(|&into| into != other));
            }
        }
    }
    predecessors.is_empty()
}

fn successors(block: Value<'_>) -> Vec<Value<'_>> {
    block.instructions().last().map(Value::successors).unwrap_or_default()
}

/// The roots, and all that `next` leads to from them.
fn reachable<T: Copy + Eq + Hash, Next: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Next,
) -> HashSet<T> {
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(roots));
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            pending.extend(next(item));
        }
    }
    found
}
