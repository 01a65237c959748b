//! Lists the kinds of thing that one module holds.
//!
//! A construct is as fine as a compiler's cases are likely to be. It has no name of a user's and no value of a constant.

use std::collections::{BTreeSet, HashSet};
use std::ffi::CStr;
use std::fmt::Debug;

use kernelsmith_interpreter::raw::{self, Attribute, Module, Opcode, Ty, TypeKind, Value, ValueKind};
use kernelsmith_model::{Target, pattern};
use serde::Serialize;
use strum::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Triple,
    Instruction,
    Type,
    Constant,
    Attribute,
    CallingConvention,
    Linkage,
    Global,
    Metadata,
    DebugInfo,
    Intrinsic,
    Builtin,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Construct {
    pub kind: Kind,
    pub name: String,
}

/// LLVM's numbers for the calling conventions that front ends use on GPUs. Others are listed by their number.
const CALLING_CONVENTIONS: [(u32, &str); 6] =
    [(0, "ccc"), (8, "fastcc"), (9, "coldcc"), (75, "spir_func"), (76, "spir_kernel"), (91, "amdgpu_kernel")];

/// Named metadata whose entries differ in kind, with the operand that tells which.
const KEYED_METADATA: [(&CStr, u32); 2] = [(c"llvm.module.flags", 1), (c"spirv.ExecutionMode", 1)];

/// Attachments that are lists of nodes, each of which starts with its kind.
const LISTING_METADATA: [&str; 2] = ["llvm.loop", "spirv.Decorations"];

/// The class of numbers, aggregates and the results of instructions.
const PLAIN_VALUE: &str = "value";

/// The constructs of a module of the linked LLVM.
pub fn constructs(module: &inkwell::module::Module) -> BTreeSet<Construct> {
    let mut walk = Walk::default();
    walk.module(Module::new(module));
    walk.text(&module.print_to_string().to_string_lossy());
    walk.found
}

#[derive(Default)]
struct Walk<'m> {
    found: BTreeSet<Construct>,
    seen_types: HashSet<Ty<'m>>,
    seen_constants: HashSet<(Value<'m>, &'static str)>,
    /// These two are named at the end, since that is slow. Each is listed with what it stands on.
    attributes: HashSet<(Attribute<'m>, &'static str)>,
    metadata_kinds: HashSet<(u32, &'static str)>,
}

impl<'m> Walk<'m> {
    fn note(&mut self, kind: Kind, name: impl Into<String>) {
        self.found.insert(Construct { kind, name: name.into() });
    }

    /// Notes `subject` with each of the properties that it has.
    fn note_properties(&mut self, kind: Kind, subject: &str, properties: &[(bool, &str)]) {
        for (_, property) in properties.iter().filter(|(holds, _)| *holds) {
            self.note(kind, format!("{subject} {property}"));
        }
    }

    fn module(&mut self, module: Module<'m>) {
        let target = Target::new(&module.triple()).without_version();
        self.note(Kind::Triple, target.triple().trim_end_matches("-unknown"));
        self.note_properties(Kind::Global, "module", &[(module.has_assembly(), "asm")]);
        module.variables().for_each(|variable| self.variable(variable));
        module.functions().for_each(|function| self.function(function));
        for alias in module.aliases().chain(module.indirect_functions()) {
            self.symbol(alias, value_class(alias));
            alias.operands().for_each(|aliasee| self.constant(aliasee, "an alias"));
        }
        for name in module.metadata_names() {
            self.note(Kind::Metadata, format!("named !{name}"));
        }
        for (name, index) in KEYED_METADATA {
            for key in module.named_metadata(name).into_iter().filter_map(|entry| metadata_key(entry, index)) {
                self.note(Kind::Metadata, format!("named !{} with {key}", name.to_string_lossy()));
            }
        }
        for (attribute, place) in std::mem::take(&mut self.attributes) {
            self.note(Kind::Attribute, format!("{} on {place}", module.attribute_name(attribute)));
        }
        for (kind, place) in std::mem::take(&mut self.metadata_kinds) {
            self.note(Kind::Metadata, format!("!{} on {place}", module.metadata_kind_name(kind)));
        }
    }

    /// The C API can't name a synchronization scope, nor walk debug information in every release.
    fn text(&mut self, printed: &str) {
        for scope in pattern!(r#"syncscope\("[^"]*"\)"#).find_iter(printed) {
            self.note(Kind::Instruction, scope.as_str());
        }
        for word in pattern!(r"#dbg_\w+|!DI[A-Z]\w+|DW_(?:TAG|OP|LANG)_\w+").find_iter(printed) {
            self.note(Kind::DebugInfo, word.as_str());
        }
    }

    /// What variables, functions and aliases have in common.
    fn symbol(&mut self, symbol: Value<'m>, class: &str) {
        let linkage = symbol.linkage().map(|linkage| word(linkage, "Linkage"));
        let visibility = symbol.visibility().map(|visibility| word(visibility, "Visibility") + " visibility");
        for property in linkage.into_iter().chain(visibility) {
            self.note(Kind::Linkage, format!("{class} with {property}"));
        }
        self.note(Kind::Global, format!("{class} in addrspace({})", symbol.ty().address_space().unwrap_or(0)));
        let properties = [
            (symbol.has_unnamed_address(), "with an unnamed address"),
            (symbol.has_section(), "with a section"),
            (symbol.has_comdat(), "with a comdat"),
            (symbol.is_thread_local(), "that is thread_local"),
            (symbol.is_externally_initialized(), "that is externally_initialized"),
            (!symbol.is_used(), "that is never used"),
        ];
        self.note_properties(Kind::Global, class, &properties);
        symbol.value_type().into_iter().for_each(|ty| self.ty(ty));
    }

    fn variable(&mut self, variable: Value<'m>) {
        let class = if variable.is_declaration() { "declared variable" } else { "variable" };
        if variable.name().starts_with("llvm.") {
            self.note(Kind::Global, format!("@{}", variable.name()));
        } else {
            self.symbol(variable, class);
        }
        self.metadata(variable, "a variable");
        let Some(initializer) = variable.operand(0) else { return };
        let keyword = if variable.is_read_only() { "constant" } else { "global" };
        let contents = match initializer.kind() {
            ValueKind::LLVMUndefValueValueKind | ValueKind::LLVMPoisonValueKind => value_class(initializer),
            _ if initializer.is_zero() => "zero",
            _ => "data",
        };
        let space = variable.ty().address_space().unwrap_or(0);
        self.note(Kind::Global, format!("addrspace({space}) {keyword} initialised with {contents}"));
        self.constant(initializer, "an initialiser");
    }

    fn function(&mut self, function: Value<'m>) {
        // LLVM itself gives an intrinsic's declaration all that it has.
        if let Some(name) = function.intrinsic() {
            return self.note(Kind::Intrinsic, format!("llvm.{name}"));
        }
        let class = match (function.is_declaration(), function.is_entry_point()) {
            (true, _) => "declared function",
            (_, true) => "entry point",
            _ => "function",
        };
        self.symbol(function, class);
        self.calling_convention(function, class);
        self.attributes_of(function, function.parameters().len(), ["a function", "a result", "a parameter"]);
        self.metadata(function, "a function");
        if let Some(stage) = function.string_attribute("hlsl.shader") {
            self.note(Kind::Attribute, format!("\"hlsl.shader\"={stage:?}"));
        }
        if function.is_declaration() {
            return builtin_name(function).into_iter().for_each(|name| self.note(Kind::Builtin, name));
        }
        let signature = function.value_type().map(Ty::parts).unwrap_or_default();
        for (index, ty) in signature.into_iter().enumerate() {
            let verb = if index == 0 { "returns" } else { "takes" };
            self.note(Kind::Global, format!("{class} that {verb} {}", type_class(ty)));
        }
        let is_variadic = function.value_type().is_some_and(Ty::is_variadic);
        self.note_properties(Kind::Global, class, &[(is_variadic, "that is variadic")]);
        function.blocks().into_iter().flat_map(Value::instructions).for_each(|it| self.instruction(it));
    }

    fn calling_convention(&mut self, owner: Value<'m>, class: &str) {
        let number = owner.calling_convention();
        let known = CALLING_CONVENTIONS.iter().find(|(known, _)| *known == number);
        let name = known.map_or_else(|| format!("cc{number}"), |(_, name)| name.to_string());
        self.note(Kind::CallingConvention, format!("{name} {class}"));
    }

    fn attributes_of(&mut self, owner: Value<'m>, parameters: usize, [whole, result, parameter]: [&'static str; 3]) {
        let of_parameters = (1..=parameters as u32).map(|index| (index, parameter));
        for (index, place) in
            [(raw::WHOLE_FUNCTION, whole), (raw::RETURN_VALUE, result)].into_iter().chain(of_parameters)
        {
            self.attributes.extend(owner.attributes(index).into_iter().map(|attribute| (attribute, place)));
        }
    }

    fn metadata(&mut self, owner: Value<'m>, place: &'static str) {
        let kinds = owner.metadata_kinds();
        for name in LISTING_METADATA.iter().filter(|_| !kinds.is_empty()) {
            let entries = owner.metadata(name).into_iter().flat_map(Value::operands);
            for key in entries.filter_map(|entry| metadata_key(entry, 0)) {
                self.note(Kind::Metadata, format!("!{name} with {key}"));
            }
        }
        self.metadata_kinds.extend(kinds.into_iter().map(|kind| (kind, place)));
    }

    fn instruction(&mut self, instruction: Value<'m>) {
        let Some(opcode) = instruction.opcode() else { return };
        let mnemonic = word(opcode, "");
        self.note(Kind::Instruction, &*mnemonic);
        for detail in details(instruction) {
            self.note(Kind::Instruction, format!("{mnemonic} {detail}"));
        }
        let named_types = instruction.allocated_type().into_iter().chain(instruction.indexing().map(|it| it.ty));
        named_types.chain([instruction.ty()]).for_each(|ty| self.ty(ty));
        self.metadata(instruction, "an instruction");

        let operands = match opcode {
            Opcode::LLVMCall => {
                self.calling_convention(instruction, "call");
                let arguments = instruction.arguments();
                self.attributes_of(instruction, arguments.len(), ["a call", "a call's result", "an argument"]);
                arguments
            }
            _ => instruction.operands().collect(),
        };
        for operand in operands.into_iter().filter(|operand| operand.is_constant()) {
            if is_unusual_constant(operand) {
                self.note(Kind::Constant, format!("{} as an operand of {mnemonic}", value_class(operand)));
            }
            self.constant(operand, "an instruction");
        }
    }

    /// A constant and its parts, as far as the symbols that it mentions.
    fn constant(&mut self, constant: Value<'m>, place: &'static str) {
        // A list, since constants can nest more deeply than the stack allows.
        let mut pending = vec![constant];
        while let Some(constant) = pending.pop() {
            if !self.seen_constants.insert((constant, place)) {
                continue;
            }
            self.ty(constant.ty());
            if let Some(opcode) = constant.opcode() {
                self.note(Kind::Constant, format!("{} expression in {place}", word(opcode, "")));
            } else if is_unusual_constant(constant) {
                self.note(Kind::Constant, format!("{} in {place}", value_class(constant)));
            }
            if constant.linkage().is_none() {
                pending.extend(constant.operands());
            }
        }
    }

    fn ty(&mut self, ty: Ty<'m>) {
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            if !self.seen_types.insert(ty) {
                continue;
            }
            let class = type_class(ty);
            let parts = ty.parts();
            match (ty.kind(), ty.sequence()) {
                (TypeKind::LLVMVectorTypeKind, Some((_, lanes))) => {
                    self.note(Kind::Type, format!("vector of {lanes} lanes"))
                }
                (_, Some((_, 0))) => self.note(Kind::Type, "array of no elements"),
                (TypeKind::LLVMStructTypeKind, _) => {
                    let properties = [(ty.is_packed(), "that is packed"), (parts.is_empty(), "of no members")];
                    self.note_properties(Kind::Type, &class, &properties);
                }
                (TypeKind::LLVMPointerTypeKind, _) => self.note(Kind::Type, ty.printed()),
                (TypeKind::LLVMTargetExtTypeKind, _) => {
                    self.note(Kind::Type, format!("{class} {:?}", ty.target_numbers()))
                }
                _ => self.note(Kind::Type, &*class),
            }
            for &part in parts.iter().filter(|_| ty.kind() != TypeKind::LLVMFunctionTypeKind) {
                self.note(Kind::Type, format!("{class} of {}", type_class(part)));
            }
            pending.extend(parts);
        }
    }
}

/// What sets an instruction apart from others with its opcode.
fn details(instruction: Value) -> Vec<String> {
    let mut details = Vec::new();
    let stored = instruction.operand(0).filter(|_| instruction.opcode() == Some(Opcode::LLVMStore));
    let subject = instruction.allocated_type().unwrap_or(stored.unwrap_or(instruction).ty());
    details.extend((subject.kind() != TypeKind::LLVMVoidTypeKind).then(|| format!("of {}", type_class(subject))));
    details.extend(instruction.promises().into_iter().flatten().map(|flag| word(flag, "")));
    details.extend(instruction.fast_math().iter_names().map(|(flag, _)| flag.to_lowercase()));
    details.extend(instruction.integer_predicate().map(|predicate| word(predicate, "Int")));
    details.extend(instruction.float_predicate().map(|predicate| word(predicate, "Real")));
    details.extend(instruction.atomic_operation().map(|operation| word(operation, "")));
    details.extend(instruction.ordering().map(|ordering| word(ordering, "AtomicOrdering")));
    details.extend(instruction.tail_call_kind().map(|kind| word(kind, "TailCallKind")));
    details.extend(instruction.bundles().into_iter().map(|bundle| format!("with a {:?} bundle", bundle.tag)));
    details.extend(instruction.callee().map(|callee| format!("to {}", value_class(callee))));
    let indexing = instruction.indexing();
    let flags = [
        (instruction.is_volatile(), "volatile"),
        (instruction.is_weak(), "weak"),
        (indexing.as_ref().is_some_and(|it| it.in_bounds), "inbounds"),
        (indexing.as_ref().is_some_and(|it| it.no_unsigned_wrap), "nuw"),
        (instruction.called_type().is_some_and(Ty::is_variadic), "that is variadic"),
    ];
    details.extend(flags.into_iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag.into()));
    details.extend(indexing.map(|it| format!("into {}", type_class(it.ty))));
    details
}

/// The name that the C API has for a variant, in lower case and without the parts that all variants share.
fn word(variant: impl Debug, shared: &str) -> String {
    format!("{variant:?}").trim_start_matches("LLVM").replacen(shared, "", 1).to_lowercase()
}

fn type_class(ty: Ty) -> String {
    match (ty.integer_width(), ty.target_name()) {
        (Some(width @ (1 | 8 | 16 | 32 | 64)), _) => format!("i{width}"),
        (Some(..64), _) => "odd integer".into(),
        (Some(..=128), _) => "wide integer".into(),
        (Some(_), _) => "integer of over 128 bits".into(),
        (_, Some(name)) => String::from_utf8_lossy(name).into(),
        _ => word(ty.kind(), "TypeKind"),
    }
}

fn value_class(value: Value) -> &'static str {
    match value.kind() {
        ValueKind::LLVMFunctionValueKind => "function",
        ValueKind::LLVMGlobalVariableValueKind => "variable",
        ValueKind::LLVMGlobalAliasValueKind => "alias",
        ValueKind::LLVMGlobalIFuncValueKind => "ifunc",
        ValueKind::LLVMBlockAddressValueKind => "blockaddress",
        ValueKind::LLVMInlineAsmValueKind => "assembly",
        ValueKind::LLVMConstantExprValueKind => "expression",
        ValueKind::LLVMConstantPointerNullValueKind => "null",
        ValueKind::LLVMUndefValueValueKind => "undef",
        ValueKind::LLVMPoisonValueKind => "poison",
        _ => PLAIN_VALUE,
    }
}

/// Whether a constant is something other than numbers.
fn is_unusual_constant(constant: Value) -> bool {
    value_class(constant) != PLAIN_VALUE
}

/// The name of a declared function, if it is mangled or reserved as those of builtins are.
fn builtin_name(function: Value) -> Option<String> {
    let name = function.demangled_name();
    (name != function.name() || name.starts_with("__") || name == "printf").then_some(name)
}

/// The string or the number that a metadata node has as one of its operands.
fn metadata_key(node: Value, index: u32) -> Option<String> {
    let operand = node.operand(index)?;
    operand.metadata_string().map(String::from).or_else(|| Some(operand.integer_bits()?.to_string()))
}
