//! Keeps track of a module while cuts are made, and takes away whatever they leave unused.

use std::collections::{HashMap, HashSet};
use std::ffi::CString;

use inkwell::llvm_sys::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
use inkwell::module::Module;
use kernelsmith_interpreter::raw::{self, Value, ValueKind};
use kernelsmith_model::{Argument, Contents, Data, Launch};

use crate::llvm::{self, Builder, Plan};

/// The size of a new pointer argument's memory. A launch that needs more is refused, and one that needs less shrinks.
const NEW_BUFFER_BYTES: usize = 256;
/// The address space of local memory.
const LOCAL: u32 = 3;

/// A module as it will be once the values that are marked as deleted have gone.
pub struct Editor<'m> {
    pub build: Builder<'m>,
    /// LLVM's passes that are to run afterwards.
    pub passes: Option<&'static str>,
    /// Whether all debug information is to go.
    pub strips_debug_info: bool,
    /// Whether all functions are to be made anew, and so lose `dso_local`, their sections and their comdats.
    pub rebuilds_functions: bool,
    /// The functions, and the parameters of uncalled ones, that are to follow the others in this order.
    pub order: Vec<Value<'m>>,
    pub launches: Vec<Launch>,
    /// The instructions and globals that use each value, directly or inside a constant. Some may have been deleted.
    users: HashMap<Value<'m>, Vec<Value<'m>>>,
    /// The block of each instruction, and the function of each block and parameter.
    parents: HashMap<Value<'m>, Value<'m>>,
    deleted: HashSet<Value<'m>>,
    /// The same in order, but for parameters.
    to_free: Vec<Value<'m>>,
    /// Deleted instructions that are to become parameters, the last one first.
    promoted: Vec<Value<'m>>,
}

pub fn is_global(value: Value) -> bool {
    value.linkage().is_some()
}

/// Whether it is a global that no other module can see.
pub fn is_private(value: Value) -> bool {
    matches!(value.linkage(), Some(LLVMInternalLinkage | LLVMPrivateLinkage))
}

/// The values that a user or a metadata node refers to. Constants other than globals stand for those inside them.
pub fn references<'m>(user: Value<'m>) -> Vec<Value<'m>> {
    let mut found = Vec::new();
    for operand in user.operands() {
        match operand.is_constant() && !is_global(operand) {
            true => found.extend(references(operand)),
            false => found.push(operand),
        }
    }
    found
}

impl<'m> Editor<'m> {
    pub fn new(module: &'m Module, launches: &[Launch]) -> Self {
        let mut editor = Self {
            build: Builder::new(module),
            passes: None,
            strips_debug_info: false,
            rebuilds_functions: false,
            order: Vec::new(),
            launches: launches.into(),
            users: HashMap::new(),
            parents: HashMap::new(),
            deleted: HashSet::new(),
            to_free: Vec::new(),
            promoted: Vec::new(),
        };
        for global in editor.globals() {
            editor.note_uses(global);
            let parts = global.parameters().into_iter().chain(global.blocks());
            editor.parents.extend(parts.map(|part| (part, global)));
            for block in global.blocks() {
                block.instructions().for_each(|instruction| editor.add(instruction, block));
            }
        }
        editor
    }

    pub fn view(&self) -> raw::Module<'m> {
        self.build.view
    }

    pub fn has_launches(&self) -> bool {
        !self.launches.is_empty()
    }

    pub fn has_cut_branches(&self) -> bool {
        self.to_free.iter().any(|value| value.is_branch())
    }

    pub fn is_live(&self, value: Value<'m>) -> bool {
        !self.deleted.contains(&value)
    }

    fn live(&self, values: impl IntoIterator<Item = Value<'m>>) -> Vec<Value<'m>> {
        values.into_iter().filter(|&value| self.is_live(value)).collect()
    }

    pub fn globals(&self) -> Vec<Value<'m>> {
        let view = self.view();
        self.live(view.variables().chain(view.aliases()).chain(view.indirect_functions()).chain(view.functions()))
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> Vec<Value<'m>> {
        self.live(self.view().functions().filter(|function| !function.is_declaration()))
    }

    pub fn blocks_of(&self, function: Value<'m>) -> Vec<Value<'m>> {
        self.live(function.blocks())
    }

    pub fn blocks(&self) -> Vec<Value<'m>> {
        self.live(self.view().functions().flat_map(Value::blocks))
    }

    pub fn instructions_of(&self, block: Value<'m>) -> Vec<Value<'m>> {
        self.live(block.instructions())
    }

    pub fn instructions(&self) -> Vec<Value<'m>> {
        self.live(self.blocks().into_iter().flat_map(Value::instructions))
    }

    /// That of a live block.
    pub fn terminator(&self, block: Value<'m>) -> Value<'m> {
        block.instructions().last().expect("a block ends in a terminator")
    }

    /// A user appears once for each of its uses.
    pub fn users(&self, value: Value<'m>) -> Vec<Value<'m>> {
        self.live(self.users.get(&value).into_iter().flatten().copied())
    }

    pub fn is_used(&self, value: Value<'m>) -> bool {
        self.users.get(&value).into_iter().flatten().any(|&user| user != value && self.is_live(user))
    }

    /// An instruction's block, or the function of a block or a parameter.
    pub fn parent(&self, value: Value<'m>) -> Value<'m> {
        self.parents[&value]
    }

    pub fn function_of(&self, instruction: Value<'m>) -> Value<'m> {
        self.parent(self.parent(instruction))
    }

    /// Each name of named metadata, with its entries.
    pub fn named_metadata(&self) -> Vec<(CString, Vec<Value<'m>>)> {
        let names = self.view().metadata_names().into_iter().filter_map(|name| CString::new(name).ok());
        names.map(|name| (name.clone(), self.view().named_metadata(&name))).collect()
    }

    /// Whether named metadata refers to a global.
    pub fn is_listed(&self, global: Value<'m>) -> bool {
        let mut entries = self.named_metadata().into_iter().flat_map(|(_, entries)| entries);
        entries.any(|entry| references(entry).contains(&global))
    }

    /// Takes note of a new instruction.
    pub fn add(&mut self, instruction: Value<'m>, block: Value<'m>) {
        self.parents.insert(instruction, block);
        self.note_uses(instruction);
    }

    /// Adds the instruction that `make` builds to the end of a block.
    pub fn append(&mut self, block: Value<'m>, make: impl FnOnce(&Builder<'m>) -> Value<'m>) {
        self.build.move_to_end(block);
        self.add(make(&self.build), block);
    }

    fn note_uses(&mut self, user: Value<'m>) {
        references(user).into_iter().for_each(|used| self.users.entry(used).or_default().push(user));
    }

    pub fn move_to_end(&mut self, instruction: Value<'m>, block: Value<'m>) {
        // No debug record may be left behind at a block's end.
        llvm::drop_debug_records(instruction);
        self.build.move_to_end(block);
        self.build.move_here(instruction);
        self.parents.insert(instruction, block);
    }

    pub fn replace_uses(&mut self, old: Value<'m>, new: Value<'m>) {
        llvm::replace_uses(old, new);
        let users = self.users.remove(&old).unwrap_or_default();
        let inside = if new.is_constant() && !is_global(new) { references(new) } else { vec![new] };
        inside.into_iter().for_each(|used| self.users.entry(used).or_default().extend(&users));
    }

    /// Has the users of an instruction use `new`, and deletes it.
    pub fn replace(&mut self, instruction: Value<'m>, new: Value<'m>) {
        self.replace_uses(instruction, new);
        self.delete(instruction);
    }

    /// Changes an operand of an instruction, and deletes what only that has used.
    pub fn set_operand(&mut self, user: Value<'m>, index: u32, operand: Value<'m>) {
        let before = references(user);
        before.iter().for_each(|&used| self.users.entry(used).or_default().retain(|&it| it != user));
        self.build.set_operand(user, index, operand);
        self.note_uses(user);
        for used in before {
            if self.is_left_over(used, false) {
                self.delete(used);
            }
        }
    }

    /// Makes a new parameter of an instruction. Its function must have no users.
    pub fn replace_by_parameter(&mut self, instruction: Value<'m>) {
        if instruction.name().is_empty() {
            llvm::set_name(instruction, "arg");
        }
        self.promoted.push(instruction);
        self.delete(instruction);
    }

    /// Drops an unused parameter, and each call's argument for it. Nothing else may rely on its function's signature.
    pub fn drop_parameter(&mut self, parameter: Value<'m>) {
        self.deleted.insert(parameter);
    }

    /// Deletes a value with its parts, and all that nothing else uses. So a result never ends up unused: for as long
    /// as the failure needs it, one of its users stays.
    pub fn delete(&mut self, value: Value<'m>) {
        // An exported helper goes with the last function that calls it. So the entry point that stays is one that does.
        let (mut pending, takes_exports) = (vec![value], is_global(value));
        while let Some(value) = pending.pop() {
            if !self.deleted.insert(value) {
                continue;
            }
            self.to_free.push(value);
            pending.extend(value.blocks().into_iter().chain(value.instructions()));
            pending.extend(references(value).into_iter().filter(|&used| self.is_left_over(used, takes_exports)));
        }
    }

    fn is_left_over(&self, value: Value<'m>, takes_exports: bool) -> bool {
        let may_go = match value.kind() {
            ValueKind::LLVMInstructionValueKind => value.successors().is_empty(),
            _ if !is_global(value) || value.is_entry_point() || self.is_listed(value) => false,
            _ => takes_exports || value.is_declaration() || is_private(value),
        };
        may_go && !self.is_used(value)
    }

    /// What is left to do, and the launches for the result. None if something that stays needs something that goes.
    pub fn finish(mut self) -> Option<(Plan, Vec<Launch>)> {
        if self.to_free.iter().any(|&value| self.is_used(value) && !self.promoted.contains(&value)) {
            return None;
        }
        for (name, entries) in self.named_metadata().into_iter().filter(|(_, entries)| !entries.is_empty()) {
            let is_whole = |entry| references(entry).into_iter().all(|value| self.is_live(value));
            if !entries.into_iter().all(is_whole) {
                self.build.filter_named_metadata(&name, is_whole);
            }
        }
        let names: Vec<_> = self.definitions().into_iter().map(Value::name).collect();
        self.launches.retain(|launch| names.iter().any(|name| *name == launch.kernel));

        let mut plan = Plan::new(&self.build, &self.to_free);
        (plan.passes, plan.strips_debug_info) = (self.passes, self.strips_debug_info);
        // A rebuilt function moves to the end, so all that follow it are rebuilt too.
        let mut has_moved = self.rebuilds_functions;
        let rank = |value: Value<'m>| self.order.iter().position(|&it| it == value);
        let (listed, mut functions) = (self.live(self.view().functions()), self.live(self.view().functions()));
        functions.sort_by_key(|&function| rank(function));
        for (function, was_here) in functions.into_iter().zip(listed) {
            has_moved |= function != was_here;
            let parameters = function.parameters();
            let mut kept: Vec<u32> =
                (0..parameters.len() as u32).filter(|&at| self.is_live(parameters[at as usize])).collect();
            kept.sort_by_key(|&at| rank(parameters[at as usize]));
            let is_needed_here = |&value: &Value<'m>| self.function_of(value) == function && self.is_used(value);
            let added: Vec<Value> = self.promoted.iter().rev().copied().filter(is_needed_here).collect();
            if kept.len() < parameters.len() || !kept.is_sorted() || !added.is_empty() {
                self.forget_signature(function);
                let launches = self.launches.iter_mut().filter(|launch| launch.kernel == function.name());
                launches.for_each(|launch| fit_arguments(launch, &kept, &added));
                has_moved = true;
            }
            if has_moved {
                plan.rebuild(function, kept, &added);
            }
        }
        Some((plan, self.launches))
    }

    /// Drops the metadata that describes each of a function's parameters.
    fn forget_signature(&self, function: Value<'m>) {
        for kind in function.metadata_kinds() {
            let name = self.view().metadata_kind_name(kind);
            if name.starts_with("kernel_arg_") || name == "spirv.ParameterDecorations" {
                llvm::drop_metadata(function, kind);
            }
        }
        self.build.filter_named_metadata(c"opencl.kernels", |entry| entry.operand(0) != Some(function));
    }
}

fn fit_arguments(launch: &mut Launch, kept: &[u32], added: &[Value]) {
    let (bound, positional): (Vec<_>, Vec<_>) = launch.args.drain(..).partition(|argument| argument.binding.is_some());
    let made_up = |value: &Value| match value.ty().address_space() {
        Some(LOCAL) => Data::Local(NEW_BUFFER_BYTES),
        Some(_) => Data::Buffer(Contents::MadeUp(NEW_BUFFER_BYTES)),
        None if value.ty().target_name().is_some() => Data::Opaque,
        None => Data::Value(None),
    };
    launch.args.extend(kept.iter().filter_map(|&index| positional.get(index as usize).cloned()));
    launch.args.extend(added.iter().map(|value| Argument { binding: None, data: made_up(value) }));
    launch.args.extend(bound);
}
