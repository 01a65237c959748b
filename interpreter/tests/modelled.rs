//! The interpreter models every row of the generator's tables, apart from those listed here.

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, OpId, Program};
use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{Dialect, Skip};

/// Rows that can't run, for one reason.
struct Unrunnable {
    reason: &'static str,
    /// The rows' names. One `*` stands for any text.
    rows: &'static [&'static str],
}

const UNRUNNABLE: &[Unrunnable] = &[
    Unrunnable {
        reason: "images and samplers aren't modelled",
        rows: &[
            "cl.read_image*",
            "cl.write_image*",
            "cl.get_image_*",
            "__translate_sampler_initializer*",
            "__spirv_SampledImage",
            "__spirv_Image*",
            "__spirv_ConvertHandleTo*",
            "__spirv_SubgroupImage*",
            "cl.intel_sub_group_block_*/image",
            "cl.intel_sub_group_media_block_*",
        ],
    },
    Unrunnable {
        reason: "a shader's typed buffers and textures are images",
        rows: &[
            "texel-*",
            "typed-buffer/*",
            "llvm.spv.resource.load.typedbuffer/*",
            "llvm.spv.resource.store.typedbuffer/*",
            "llvm.spv.resource.getdimensions.*",
            "llvm.spv.resource.sample*",
            "llvm.spv.resource.gather*",
            "llvm.spv.resource.load.level/*",
            "llvm.spv.resource.calculate.lod*",
        ],
    },
    Unrunnable {
        reason: "a launch binds only single storage buffers, each at an explicit binding",
        rows: &["binding/*", "handle-*/array"],
    },
    Unrunnable { reason: "a launch has no inputs or outputs for a shader stage", rows: &["stage-*"] },
    Unrunnable {
        reason: "pipes aren't modelled",
        rows: &[
            "__read_pipe_*",
            "__write_pipe_*",
            "__reserve_*",
            "__commit_*",
            "__work_group_reserve_*",
            "__work_group_commit_*",
            "__sub_group_reserve_*",
            "__sub_group_commit_*",
            "__get_pipe_*",
            "cl.is_valid_reserve_id",
            "__spirv_ReadPipeBlockingINTEL",
            "__spirv_WritePipeBlockingINTEL",
        ],
    },
    Unrunnable {
        reason: "device-side queues and their events aren't modelled",
        rows: &[
            "enqueue/*",
            "cl.get_default_queue",
            "cl.ndrange_*",
            "cl.create_user_event*",
            "cl.retain_event",
            "cl.release_event",
            "cl.is_valid_event",
            "cl.set_user_event_status",
            "cl.capture_event_profiling_info",
            "__spirv_GetDefaultQueue",
            "__spirv_*Event",
            "__spirv_SetUserEventStatus",
            "__spirv_CaptureEventProfilingInfo",
        ],
    },
    Unrunnable { reason: "only buffers are compared, so printed text is no output", rows: &["printf*"] },
    Unrunnable { reason: "variadic functions and traps aren't modelled yet", rows: &["variadic", "trap"] },
    Unrunnable { reason: "the code is outside the IR", rows: &["external-call*", "assembly*"] },
    Unrunnable {
        reason: "a device chooses how a cooperative matrix is spread over work-items",
        rows: &["__spirv_CooperativeMatrix*"],
    },
    Unrunnable {
        reason: "Intel's matrix products and 2D blocks aren't modelled yet",
        rows: &["__spirv_SubgroupMatrixMultiplyAccumulateINTEL*", "__spirv_Subgroup2DBlock*"],
    },
    Unrunnable {
        reason: "the fixed-point and floating-point functions for FPGAs aren't modelled yet",
        rows: &["__spirv_Fixed*", "__spirv_ArbitraryFloat*"],
    },
];

/// These targets between them allow every row.
const TRIPLES: [&str; 6] =
    ["spirv64v1.6", "spirv1.6-unknown-vulkan1.3-compute", "vertex", "pixel", "amdhsa", "spirv64-intel"];

/// A row such as a narrowing conversion fits only some steps' types, so several seeds' steps are tried.
const SEEDS_PER_ROW: u64 = 16;

fn matches(pattern: &str, op: OpId) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => op.name().starts_with(start) && op.name().ends_with(end),
        None => op.name() == pattern,
    }
}

/// A program that has the row once for each class of type that it takes, unless the target rules it out.
fn program_of(op: OpId, triple: &str) -> Option<Program> {
    // Some rows are only for a launch of one work-item.
    let disable = vec!["work-groups".parse().unwrap()];
    let config = Config { triple: Some(triple.parse().unwrap()), disable, ..Config::default() };
    (0..SEEDS_PER_ROW).find_map(|seed| {
        let Input { options, steps } = Input::from_seed(seed, &config);
        let step = steps.iter().find_map(|step| step.with_op(op, &options))?;
        let steps = step.neighbours(&options).into_iter().chain([step]).collect();
        let gains = op.name_as_gain().map(String::from).into_iter().collect();
        Some(Program::in_dialect(&Input { options, steps }, &Dialect { gains, ..Dialect::default() }))
    })
}

fn first_skip(program: &Program) -> Option<Skip> {
    let settings = Settings { inputs: 1, ..Settings::default() };
    let reference = Reference::run_with(&program.lower(&Context::create()), program.launches(), settings);
    assert!(reference.runs().len() + reference.skips().len() > 0, "nothing was launched");
    reference.skips().first().cloned()
}

/// Any skip counts, since one for another reason could hide an `unsupported-ir` behind it.
#[test]
fn a_row_runs_if_and_only_if_it_is_not_listed() {
    let mut problems = Vec::new();
    // A follower, such as the wait for a copy, runs in the program of the row that it completes.
    for op in OpId::all().filter(|op| !op.is_follower()) {
        let programs: Vec<Program> = TRIPLES.iter().filter_map(|triple| program_of(op, triple)).collect();
        let listed = UNRUNNABLE.iter().find(|group| group.rows.iter().any(|pattern| matches(pattern, op)));
        match (programs.iter().find_map(first_skip), listed) {
            // The generator leaves out the rows that LLVM 21 lacks.
            _ if programs.is_empty() && cfg!(feature = "llvm21") => {}
            _ if programs.is_empty() => problems.push(format!("{op} fits no program")),
            (Some(skip), None) => problems.push(format!("{op} is skipped: {skip}")),
            (None, Some(group)) => problems.push(format!("{op} runs, but is listed because {}", group.reason)),
            _ => {}
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn each_listed_name_is_a_row() {
    for pattern in UNRUNNABLE.iter().flat_map(|group| group.rows) {
        assert!(OpId::all().any(|op| matches(pattern, op)), "{pattern} names no row");
    }
}
