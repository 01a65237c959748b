//! Fills the files in `templates/`, keeping what is filled in from being taken for markup.

use std::sync::LazyLock;

use kernelsmith_model::pattern;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use tera::{Context, Kwargs, State, Tera};

/// What a path can't hold as it is in a link.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

static TEMPLATES: LazyLock<Tera> = LazyLock::new(|| {
    let mut tera = Tera::new();
    tera.register_filter("code", |text: &str, _: Kwargs, _: &State| code_span(text));
    tera.register_filter("prose", |text: &str, _: Kwargs, _: &State| prose(text));
    tera.register_filter("fenced", |text: &str, options: Kwargs, _: &State| {
        let language = options.get::<&str>("language").ok().flatten();
        code_block(text, language.unwrap_or("text"))
    });
    tera.register_filter("link", |path: &str, _: Kwargs, _: &State| utf8_percent_encode(path, RESERVED).to_string());
    tera.add_raw_templates([
        ("header.ll", include_str!("../../templates/header.ll")),
        ("test.ll", include_str!("../../templates/test.ll")),
        ("report.md", include_str!("../../templates/report.md")),
        ("released/report.md", include_str!("../../templates/released/report.md")),
        ("checklist.md", include_str!("../../templates/checklist.md")),
        ("finding.html", include_str!("../../templates/finding.html")),
        ("report.html", include_str!("../../templates/report.html")),
    ])
    .expect("the built-in templates parse");
    tera
});

pub(super) fn render(template: &str, values: &impl Serialize) -> String {
    let context = Context::from_serialize(values);
    let text = context.and_then(|context| TEMPLATES.render(template, &context));
    text.unwrap_or_else(|error| panic!("the built-in template {template} is faulty: {error}"))
}

/// More backticks than `text` has in a row, so that nothing in it ends the code.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code_span(text: &str) -> String {
    let (ticks, line) = (backticks(text, 1), text.replace(char::is_control, " "));
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// Text as it is, unless Markdown or a tracker would make something else of it.
fn prose(text: &str) -> String {
    let markup = pattern!(r"[`*\\&~@$\p{Cc}]|<[^\d\s]|\]\(|_\b|#\d|://|^[^\w]");
    if markup.is_match(text) { code_span(text) } else { text.into() }
}

fn code_block(text: &str, language: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_in_a_message_do_not_end_its_code() {
        assert_eq!(code_span("a\n<b>"), "`a <b>`");
        assert_eq!(code_span("assertion `x`"), "`` assertion `x` ``");
        assert_eq!(prose("__to_global on <2 x i1>"), "__to_global on <2 x i1>");
        assert_eq!([prose("a <b>"), prose("__a__")], ["`a <b>`", "`__a__`"]);
        assert_eq!(code_block("```\n# x\n", "text"), "````text\n```\n# x\n````");
    }
}
