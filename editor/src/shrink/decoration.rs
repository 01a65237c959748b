//! Cuts of what surrounds the code: debug information, metadata, attributes and flags.

use std::collections::BTreeSet;

use kernelsmith_interpreter::raw::{AttributeKey, Value, ValueKind, attribute_kind};

use super::editor::{Editor, references};
use super::uses::readers;
use super::{Cut, Keep, cuts_at};
use crate::llvm;

/// Without these a module would be wrong in a way that no verifier sees, or would call its builtins in another way.
const REQUIRED_ATTRIBUTES: [&str; 7] = ["byval", "byref", "sret", "elementtype", "signext", "zeroext", "strictfp"];
/// A shader's stage and size.
const REQUIRED_PREFIX: &[u8] = b"hlsl.";

fn has_debug_info(editor: &Editor) -> bool {
    !editor.view().named_metadata(c"llvm.dbg.cu").is_empty()
}

pub fn strip_debug_info<'m>(_: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    vec![Box::new(|editor| editor.strips_debug_info = true)]
}

/// Drops each entry of named metadata, and each kind of metadata or attribute from the whole module. They are in one
/// pass since a failure seldom needs any.
pub fn drop_all_kinds<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let mut cuts: Vec<Cut> = vec![
        Box::new(|editor| editor.build.drop_source_name()),
        Box::new(|editor| editor.rebuilds_functions = true),
        Box::new(|editor| editor.globals().into_iter().for_each(llvm::drop_unnamed_address)),
        Box::new(|editor| {
            editor.definitions().into_iter().filter(|it| it.is_entry_point()).for_each(llvm::export_plainly)
        }),
    ];
    cuts.extend([named_metadata(editor), attached_metadata(editor), attributes(editor, keep)].into_iter().flatten());
    cuts
}

/// What can have metadata or attributes. Those of an intrinsic are LLVM's own.
fn owners<'m>(editor: &Editor<'m>) -> Vec<Value<'m>> {
    editor.globals().into_iter().filter(|global| global.intrinsic().is_none()).chain(editor.instructions()).collect()
}

fn named_metadata<'m>(editor: &Editor<'m>) -> Vec<Cut<'m>> {
    let is_needed = |entry: Value<'m>| {
        // The parser would drop debug information that has no version.
        let is_version = entry.operand(1).and_then(Value::metadata_string) == Some("Debug Info Version");
        // This is how the members of a constant buffer are declared.
        let is_read =
            |it: Value<'m>| it.kind() == ValueKind::LLVMGlobalVariableValueKind && !readers(editor, it).is_empty();
        (is_version && has_debug_info(editor)) || references(entry).into_iter().any(is_read)
    };
    let mut places = Vec::new();
    for (name, entries) in editor.named_metadata().into_iter().filter(|(name, _)| **name != *c"llvm.dbg.cu") {
        places.extend(entries.is_empty().then(|| (name.clone(), None)));
        places.extend(entries.into_iter().filter(|&entry| !is_needed(entry)).map(|entry| (name.clone(), Some(entry))));
    }
    cuts_at(places, |editor, (name, entry)| editor.build.filter_named_metadata(&name, |it| Some(it) != entry))
}

fn attached_metadata<'m>(editor: &Editor<'m>) -> Vec<Cut<'m>> {
    let is_shader = editor.view().target().vulkan_environment().is_some();
    let is_needed = |kind: u32| match &*editor.view().metadata_kind_name(kind) {
        "dbg" => true,
        // They say which input or output of its stage a variable is.
        "spirv.Decorations" => is_shader,
        _ => false,
    };
    let kinds: BTreeSet<u32> = owners(editor).into_iter().flat_map(Value::metadata_kinds).collect();
    cuts_at(kinds.into_iter().filter(|&kind| !is_needed(kind)), |editor, kind| {
        owners(editor).into_iter().for_each(|owner| llvm::drop_metadata(owner, kind));
    })
}

fn attributes<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let has_token = |call: Value| call.bundles().iter().any(|bundle| bundle.tag == "convergencectrl");
    let needs_convergent = keep.convergent || editor.instructions().into_iter().any(has_token);
    let required = REQUIRED_ATTRIBUTES.into_iter().chain(needs_convergent.then_some("convergent"));
    let required: Vec<u32> = required.map(attribute_kind).collect();
    let attributes = owners(editor).into_iter().flat_map(Value::all_attributes);
    let mut keys: BTreeSet<AttributeKey> = attributes.map(|(_, attribute)| attribute.key()).collect();
    keys.retain(|key| match key {
        AttributeKey::Keyword(kind) => !required.contains(kind),
        AttributeKey::String(name) => !name.starts_with(REQUIRED_PREFIX),
    });
    cuts_at(keys, |editor, key| owners(editor).into_iter().for_each(|owner| llvm::drop_attribute(owner, &key)))
}

/// Drops flags such as `nsw`, `fast` and `tail`, and debug records.
pub fn drop_from_instructions<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    cuts_at(editor.instructions(), |_, instruction| {
        llvm::drop_promises(instruction);
        llvm::drop_debug_records(instruction);
    })
}
