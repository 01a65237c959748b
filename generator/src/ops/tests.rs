//! The loader refuses what it does not know, and the manual lists all that it does.

use super::OpId;
use super::action::{BuildRule, RewriteRule, RowInstruction};
use super::attributes::{AttributeKey, MetadataName, ModuleList, RowAttribute};
use super::load::Catalogue;
use super::names::TypeDeclaration;
use super::parameter::{FixedOperand, ObjectQualifier, OperandGuard, RowLiteral};
use super::type_expr::TypeModifier;
use crate::feature::{FeatureGroup, OutputSwitch, SpirvExtension, TargetFeature, TypeFeature};
use crate::keywords::{FloatCondition, InstructionFlags, IntCondition, Linkage, PlainOpcode, RmwOperation, Visibility};
use crate::table::{self, SectionFrequency, TableText, TableWord};
use crate::target::TargetTrait;
use crate::types::{AddrSpace, OpaqueName, OpaqueOrigin, type_set_words};

/// Loads the real tables, and after them one that holds `text`.
fn load_with(text: String) -> Result<Catalogue, String> {
    let extra = TableText { name: "extra.txt", text: text.leak() };
    Catalogue::load(table::TYPES, &[&table::OPERATIONS[..], &[extra]].concat()).map_err(|error| error.to_string())
}

fn load_row(row: &str) -> Result<Catalogue, String> {
    load_with(format!("# A comment.\n\n[extra] More rows\n{row}\n"))
}

fn assert_refused(rows: &[(&str, &str)]) {
    for (row, problem) in rows {
        let name = row.split(' ').next().unwrap();
        let error = load_row(row).err().expect(row);
        assert!(error.starts_with(&format!("tables/extra.txt:4: in `{name}`: {problem}")), "{error}");
    }
}

#[test]
fn a_misspelt_word_is_refused_with_its_table_line_and_row() {
    assert_refused(&[
        ("add/x INT T(T,T) inexcat", r#"unknown attribute "inexcat""#),
        ("add/x INT T(T,T) snice=1.3", r#"unknown key "snice""#),
        ("add/x INT T(T,T) since=1.9", r#"unknown version of SPIR-V "1.9""#),
        ("add/x INT T(T,T) ext=SPV_KHR_bfloat", r#"unknown extension "SPV_KHR_bfloat""#),
        ("add/x INT T(T,T) then=cl.barier", r#"unknown row "cl.barier""#),
        ("add/x ITN T(T,T)", r#"unknown type set "ITN""#),
        ("add/x int<s,w> T(T,T)", r#"unknown form "w""#),
        ("add/x z:INT T(T,T)", r#"unknown sign "z""#),
        ("add/x INT T(T,T:nonzreo)", r#"unknown guard "nonzreo""#),
        ("add/x INT T(T,T:below-x)", "expected a positive bound"),
        ("add/x INT T(T,T=%q)", r#"unknown literal "%q""#),
        ("add/x INT T(T,T=1:half)", r#"a constant parameter cannot carry "half""#),
        ("add/x INT T(T,T.q)", r#"unknown modifier "q""#),
        ("add/x INT T(T,j32)", r#"unknown type "j32""#),
        ("add/x INT T(T)", "add takes 2 operands"),
        ("add/x INT", "expected a name, types and a signature"),
        ("add INT T(T,T)", "another row has this name"),
        ("load/x INT T(T*globl)", r#"unknown address space "globl""#),
        ("load/x INT T(T@global:cosnt)", r#"unknown qualifier "cosnt""#),
        ("load/x INT T(T@generic:in-locl)", r#"unknown address space "locl""#),
        ("gpe/x RECORD void()", r#"unknown instruction or rule "gpe""#),
        ("gep/x RECORD void()", r#"this operation needs "space=""#),
        ("icmp.lt INT i1(T,T)", r#"unknown predicate "lt""#),
        ("atomicrmw.mul INT T(T@global,T)", r#"unknown atomic operation "mul""#),
        ("cl.vload%N INT T()", r#"unknown placeholder "%N""#),
        ("function/x ANY T() linkage=week", r#"unknown linkage "week""#),
        ("builtin/x - size() builtin=GlobalSise", r#"unknown builtin variable "GlobalSise""#),
        ("kernel-metadata/x - void() node=vec_hint", r#"unknown metadata "vec_hint""#),
    ]);
}

#[test]
fn a_flag_that_the_instruction_cannot_carry_is_refused() {
    for row in [
        "xor/x INT T(T,T) nsw",
        "add/x INT T(T,T) exact",
        "and/x INT T(T,T) disjoint",
        "sext/x INT/INT1 U.n(T) nneg",
        "fcmp.oeq/x FP i1.n(T,T) samesign",
        "fence/x - void() volatile",
        "load/x INT T(T*global) weak",
        "llvm.abs/x INT T(T,i1=0) nuw",
        "select/x NUMBER T(i1,T,T) fast",
        "cl.isnan/x CL_FP T.r(T) fast",
        "add/x INT T(T,T) structure",
    ] {
        let word = row.rsplit(' ').next().unwrap();
        assert_refused(&[(row, &format!("this operation cannot carry {word:?}"))]);
    }
}

#[test]
fn a_misspelt_header_or_type_is_refused_at_its_own_line() {
    let error = load_with("[extra rera] More rows\nadd/x INT T(T,T)".into()).err().unwrap();
    assert!(error.starts_with(r#"tables/extra.txt:1: in `extra`: unknown attribute "rera""#), "{error}");
    for (old, new, row) in [
        ("enum order", "enmu order", "order"),
        ("spirv.Queue", "spirv.Qeue", "queue"),
        ("cl.create_user_event", "argumnet", "clk_event"),
    ] {
        let (types, line) = table::TYPES.edited(old, new);
        let error = Catalogue::load(types, &table::OPERATIONS).err().expect(new).to_string();
        assert!(error.starts_with(&format!("tables/types.txt:{line}: in `{row}`: unknown")), "{error}");
    }
}

#[test]
fn a_label_means_nothing_and_an_attribute_does() {
    let flags = |row| load_row(row).unwrap().ops.last().unwrap().properties.flags;
    assert_eq!(flags("xor/nsw INT T(T,T)"), InstructionFlags::empty());
    assert_eq!(flags("{add}/x/{nsw} INT T(T,T) $2"), InstructionFlags::NSW);
}

#[test]
fn structure_is_the_rows_of_the_regions_feature() {
    assert!(OpId::all().any(OpId::is_structure));
    for op in OpId::all() {
        assert_eq!(op.is_structure(), op.feature().name() == "regions", "{op}");
    }
}

/// A word counts only under its own heading, since several kinds of word share a spelling.
#[test]
fn the_manual_has_every_word() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operations.md")).unwrap();
    let headings = [
        (
            "Instructions",
            vec![
                PlainOpcode::words(),
                RowInstruction::words(),
                IntCondition::words(),
                FloatCondition::words(),
                RmwOperation::words(),
            ],
        ),
        ("Rules", vec![BuildRule::words(), RewriteRule::words()]),
        ("Sets of types", vec![type_set_words()]),
        ("Signatures", vec![TypeModifier::words(), AddrSpace::words(), RowLiteral::words()]),
        ("Guards", vec![OperandGuard::words(), FixedOperand::words()]),
        ("New objects", vec![ObjectQualifier::words()]),
        ("Attributes", vec![SectionFrequency::words(), RowAttribute::words()]),
        (
            "Attributes with a value",
            vec![
                AttributeKey::words(),
                Linkage::words(),
                Visibility::words(),
                TargetTrait::words(),
                MetadataName::words(),
                ModuleList::words(),
            ],
        ),
        ("Extensions", vec![SpirvExtension::words()]),
        ("Named types", vec![TypeDeclaration::words(), OpaqueName::words(), OpaqueOrigin::words()]),
        ("Options", vec![FeatureGroup::words(), TypeFeature::words(), TargetFeature::words(), OutputSwitch::words()]),
    ];
    for (heading, words) in headings {
        let text = manual.split("\n## ").find(|part| part.lines().next() == Some(heading)).expect(heading);
        let missing: Vec<&str> =
            words.concat().into_iter().filter(|word| !text.contains(&format!("`{word}`"))).collect();
        assert!(missing.is_empty(), "docs/operations.md lacks {missing:?} under {heading:?}");
    }
}
