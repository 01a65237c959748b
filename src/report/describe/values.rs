//! The values of wrong code, each in its type: the inputs, the operands, and what came out.

use inkwell::context::Context;
use kernelsmith_harness::Case;
use kernelsmith_interpreter::Reference;
use kernelsmith_interpreter::raw::{Module, Opcode, Ty, Value};
use kernelsmith_model::{Argument, Binding, Contents, Data, Difference, Image, Launch, Reproducer, pattern};

use super::calls::builtin_name;
use super::part::instructions;
use super::types::{bit_width, from_memory, in_words, is_numeric, number, scalar};

/// The size of the widest scalar that the interpreter has.
const PROBE_BYTES: usize = 16;
/// No device has so many descriptor sets, so no shader uses this one.
const PROBE_SET: u32 = 9999;

/// What the IR allows and what the SPIR-V gave, in the type that the program stores.
pub(super) fn expected_and_actual(module: Module, difference: &Difference) -> [String; 2] {
    [&difference.expected, &difference.actual].map(|text| {
        let typed = pattern!(r"^0x([0-9a-f]+)($| within .*)").captures(text).and_then(|found| {
            let (_, [digits, tolerance]) = found.extract();
            let ty = stored_type(module, digits.len() as u32 * 4)?;
            Some(number(ty, u128::from_str_radix(digits, 16).ok()?) + tolerance)
        });
        typed.unwrap_or_else(|| text.trim_start_matches("any ").into())
    })
}

/// Whether `value` is just what that place of the buffer or image held at the start. A zero is too often so by chance.
pub(super) fn is_old_content(launch: &Launch, difference: &Difference, value: &str) -> bool {
    let before = match launch.args.get(difference.argument).map(|argument| &argument.data) {
        Some(Data::Buffer(Contents::Pinned(bytes)) | Data::Image(Image { pinned: Some(bytes), .. })) => bytes,
        _ => return false,
    };
    let Some(digits) = value.strip_prefix("0x") else { return false };
    let old = before.get(difference.offset..difference.offset + digits.len() / 2).map(from_memory);
    old != Some(0) && old.is_some_and(|old| u128::from_str_radix(digits, 16) == Ok(old))
}

/// The one type of this width that the module stores outside its private memory.
fn stored_type(module: Module, width: u32) -> Option<Ty> {
    let stores = instructions(module).filter(|instruction| instruction.opcode() == Some(Opcode::LLVMStore));
    let outward = stores.filter(|store| store.operand(1).and_then(|pointer| pointer.ty().address_space()) != Some(0));
    let writes_image = |call: &Value| builtin_name(*call).is_some_and(|name| name.starts_with("write_image"));
    let texels = instructions(module).filter(writes_image).filter_map(|call| call.arguments().pop());
    let types = outward.filter_map(|store| store.operand(0)).chain(texels).map(|stored| scalar(stored.ty()));
    let mut types = types.filter(|&ty| bit_width(ty) == Some(width));
    let first = types.next()?;
    types.all(|other| other == first).then_some(first)
}

/// The values that an instruction is given, if they are scalars and it runs only once.
pub(super) fn operands(module: Module, instruction: Value, reproducer: &Reproducer, launch: &Launch) -> Option<String> {
    let [block] = entry_point(module, launch)?.blocks()[..] else { return None };
    let runs_once = launch.global == [1; 3] && block.instructions().any(|other| other == instruction);
    if !runs_once {
        return None;
    }
    let operands =
        if instruction.callee().is_some() { instruction.arguments() } else { instruction.operands().collect() };
    let values = operands.iter().map(|&operand| observe(operand, instruction, reproducer, launch));
    let values: Vec<String> = values.collect::<Option<_>>()?;
    Some(format!("{} {}", in_words(operands.first()?.ty()), values.join(", ")))
}

/// Runs the program with one more buffer, to which it writes `operand` just before `user`.
fn observe(operand: Value, user: Value, reproducer: &Reproducer, launch: &Launch) -> Option<String> {
    let (ty, line) = (operand.ty(), user.printed());
    let width = u8::try_from(bit_width(ty)?).ok().filter(|&width| usize::from(width) <= 8 * PROBE_BYTES)?;
    // An instruction prints as its whole line, and any other value as an operand.
    let printed = operand.printed();
    if let Some((_, word @ ("undef" | "poison"))) = printed.split_once(' ') {
        return Some(word.into());
    }
    let stored = printed.split_once(" = ").map_or(printed.clone(), |(name, _)| format!("{} {name}", ty.printed()));
    let (before, kernel) = reproducer.ir.split_once(&format!(" void @{}(", launch.kernel))?;
    // Attributes and metadata are numbered anew for each module that is printed.
    let start = pattern!(r" #\d|, !").split(&line).next()?;
    let (until, rest) = kernel.split_at(kernel.find(start)?);
    let (binding, parameter, store) = match reproducer.target.vulkan_environment() {
        None => (None, "ptr addrspace(1) %.probe, ", format!("store {stored}, ptr addrspace(1) %.probe, align 1")),
        Some(_) => (Some(Binding::Descriptor { set: PROBE_SET, binding: 0 }), "", store_to_descriptor(ty, &stored)),
    };
    let ir = format!("{before} void @{}({parameter}{until}{store}\n{rest}", launch.kernel);

    let mut launch = launch.clone();
    launch.args.insert(0, Argument { binding, data: Data::Buffer(Contents::Pinned(vec![0; PROBE_BYTES])) });
    let context = Context::create();
    let case = read(&reproducer.with_ir(ir), &context)?;
    let bits = Reference::run(&case.module, &[launch]).runs().first()?.buffers().first()?.first_scalar(width)?;
    Some(number(ty, bits))
}

fn store_to_descriptor(ty: Ty, stored: &str) -> String {
    let (buffer, prefix) =
        (format!("target(\"spirv.VulkanBuffer\", [0 x {}], 12, 1)", ty.printed()), "llvm.spv.resource");
    format!(
        "%.handle = call {buffer} @{prefix}.handlefrombinding(i32 {PROBE_SET}, i32 0, i32 1, i32 0, ptr null)
         %.probe = call ptr addrspace(11) @{prefix}.getpointer({buffer} %.handle, i32 0)
         store {stored}, ptr addrspace(11) %.probe, align 1"
    )
}

/// None if only a newer LLVM than the linked one can read it.
pub(super) fn read<'ctx>(reproducer: &Reproducer, context: &'ctx Context) -> Option<Case<'ctx>> {
    // With debug information the parser verifies a module, and aborts where it disagrees with that newer LLVM.
    let debug_info = pattern!(r"(?m),? !dbg !\d+|^ +#dbg_.*|^!llvm\.(dbg\.cu|module\.flags) = .*");
    let ir = debug_info.replace_all(&reproducer.ir, "").into();
    Case::read(&reproducer.with_ir(ir).into(), None, context).ok()
}

fn entry_point<'m>(module: Module<'m>, launch: &Launch) -> Option<Value<'m>> {
    module.functions().find(|function| function.name() == launch.kernel)
}

/// What the IR calls each argument of the launch, with the value that it starts with.
pub(super) fn inputs(module: Option<Module>, launch: &Launch) -> Vec<(String, String)> {
    let parameters = module.and_then(|module| entry_point(module, launch)).map(Value::parameters).unwrap_or_default();
    let input = |(index, argument): (usize, &Argument)| {
        let parameter = parameters.get(index).filter(|_| argument.binding.is_none());
        let name = match (argument.binding, parameter.map(|parameter| parameter.name())) {
            (Some(Binding::Descriptor { set, binding }), _) => format!("set {set}, binding {binding}"),
            (Some(Binding::PushConstants), _) => "push constants".into(),
            (Some(binding), _) => binding.to_string(),
            (None, Some(name)) if !name.is_empty() => format!("%{name}"),
            (None, _) => format!("argument {index}"),
        };
        (name, contents(&argument.data, parameter.map(|parameter| parameter.ty())))
    };
    launch.args.iter().enumerate().map(input).collect()
}

fn contents(data: &Data, ty: Option<Ty>) -> String {
    let in_memory = |bytes: &[u8]| {
        let words = bytes.chunks(4).map(|word| word.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        format!("the bytes {}", words.collect::<Vec<_>>().join(" "))
    };
    match data {
        Data::Value(Some(bytes)) => ty.and_then(|ty| constant(ty, bytes)).unwrap_or_else(|| in_memory(bytes)),
        Data::Buffer(Contents::Pinned(bytes)) => format!("a buffer with {}", in_memory(bytes)),
        Data::Buffer(Contents::MadeUp(size)) => format!("a buffer of {size} bytes"),
        Data::Image(image @ Image { pinned: Some(_), .. }) => {
            format!("the image {}, with the texels of the LAUNCH line", Image { pinned: None, ..*image })
        }
        Data::Local(size) => format!("{size} bytes of local memory"),
        Data::Value(None) | Data::Opaque => "any value".into(),
        other => Argument { binding: None, data: other.clone() }.to_string(),
    }
}

/// A number, or a vector whose lanes are whole bytes.
fn constant(ty: Ty, bytes: &[u8]) -> Option<String> {
    let width = bit_width(scalar(ty)).filter(|_| is_numeric(ty))? as usize;
    let Some((lane, count)) = ty.sequence() else {
        return Some(format!("{} {}", ty.printed(), number(ty, from_memory(bytes))));
    };
    let lanes = width.is_multiple_of(8).then(|| bytes.chunks(width / 8).take(count as usize))?;
    let lanes: Vec<String> = lanes.map(|bytes| number(lane, from_memory(bytes))).collect();
    Some(format!("{} <{}>", ty.printed(), lanes.join(", ")))
}
