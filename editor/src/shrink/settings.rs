//! Simplifies what goes with a module: its flags, its target and its launches.

use inkwell::context::Context;
use kernelsmith_generator::SpirvExtension;
use kernelsmith_interpreter::raw::Value;
use kernelsmith_model::{Contents, Data, Image, Reproducer};

use super::Keep;
use crate::draft::Draft;
use crate::tables;

/// Buffers shrink by whole words.
const WORD_BYTES: usize = 4;

/// Kernels with one work-item each. With more, what keeps them apart in memory can't go.
pub fn single_work_items(reproducer: &Reproducer, _: Keep) -> Vec<Reproducer> {
    let mut single = reproducer.clone();
    for launch in single.launches.iter_mut().filter(|_| !reproducer.target.is_logical()) {
        (launch.global, launch.local) = ([1; 3], [1; 3]);
    }
    vec![single]
}

/// Each reproducer that is one step simpler, the boldest step of each kind first.
pub fn simpler(reproducer: &Reproducer, keep: Keep) -> Vec<Reproducer> {
    let Reproducer { target, flags, launches, .. } = reproducer;
    let mut candidates = Vec::new();
    let mut edit = |change: &dyn Fn(&mut Reproducer)| {
        let mut candidate = reproducer.clone();
        change(&mut candidate);
        candidates.push(candidate);
    };
    for switch in &flags.switches {
        edit(&|it| it.flags.switches.retain(|other| other != switch));
    }
    for extension in dispensable_extensions(reproducer, keep) {
        edit(&|it| it.flags.extensions.retain(|other| other != extension));
    }
    if target.without_version() != *target {
        // The text states the triple too.
        let bare = Draft::reprint(&Reproducer { target: target.without_version(), ..reproducer.clone() });
        bare.inspect(|bare| edit(&|it| it.clone_from(bare)));
    }
    for (index, launch) in launches.iter().enumerate().filter(|(_, launch)| launch.is_pinned()) {
        for (global, local) in [([1; 3], [1; 3]), (launch.local, launch.local)] {
            edit(&|it| (it.launches[index].global, it.launches[index].local) = (global, local));
        }
        if launch.global == launch.local {
            let half = launch.local.map(|size| size.div_ceil(2));
            edit(&|it| (it.launches[index].global, it.launches[index].local) = (half, half));
        }
        for (position, argument) in launch.args.iter().enumerate() {
            if argument.binding.is_some() {
                edit(&|it| _ = it.launches[index].args.remove(position));
            }
            for data in shorter(&argument.data) {
                edit(&|it| it.launches[index].args[position].data = data.clone());
            }
        }
    }
    candidates
}

/// Without its builtins' extensions the module ought to be refused, even if the backend forgets to.
fn dispensable_extensions(reproducer: &Reproducer, keep: Keep) -> Vec<&String> {
    let (context, extensions) = (Context::create(), &reproducer.flags.extensions);
    let draft = (!extensions.is_empty()).then(|| Draft::read(reproducer, &context)).flatten();
    let functions = || draft.iter().flat_map(|draft| draft.view().functions());
    let needed: Vec<&str> = functions().flat_map(tables::extensions).collect();
    let is_known = |it: Value| !it.is_declaration() || it.intrinsic().is_some() || tables::has_rows(it);
    let knows_builtins = draft.is_some() && functions().all(is_known);
    let is_dispensable = |name: &str| {
        let is_unused = knows_builtins && name.parse().is_ok_and(SpirvExtension::serves_only_builtins);
        !needed.contains(&name) && (!keep.extensions || is_unused)
    };
    extensions.iter().filter(|extension| is_dispensable(extension.trim_start_matches('+'))).collect()
}

/// For a buffer one word, and then all but a half, a quarter and so on.
fn shorter(data: &Data) -> Vec<Data> {
    let lengths = |bytes: usize| {
        let words = bytes.div_ceil(WORD_BYTES);
        let dropped = std::iter::successors(Some(words / 2), |dropped| Some(dropped / 2)).take_while(|&it| it > 0);
        [1].into_iter().chain(dropped.map(move |it| words - it)).map(|it| it * WORD_BYTES).filter(move |&it| it < bytes)
    };
    match data {
        Data::Buffer(Contents::Pinned(bytes)) => {
            lengths(bytes.len()).map(|length| Data::Buffer(Contents::Pinned(bytes[..length].into()))).collect()
        }
        Data::Local(bytes) => lengths(*bytes).map(Data::Local).collect(),
        Data::Image(image) => (0..image.size.len()).flat_map(|axis| cropped(image, axis)).map(Data::Image).collect(),
        _ => Vec::new(),
    }
}

/// The image with each smaller size along one axis, the smallest first.
fn cropped(image: &Image, axis: usize) -> impl Iterator<Item = Image> {
    (1..image.size[axis]).filter_map(move |length| {
        let (bytes, mut size) = (image.pinned.as_ref()?, image.size);
        // A run holds all texels that differ only along this axis and those before it.
        let run = bytes.len() / size[axis + 1..].iter().product::<u32>() as usize;
        let kept = run / size[axis] as usize * length as usize;
        size[axis] = length;
        let pinned = bytes.chunks_exact(run.max(1)).flat_map(|run| &run[..kept]).copied().collect();
        Some(Image { size, pinned: Some(pinned), ..image.clone() })
    })
}
