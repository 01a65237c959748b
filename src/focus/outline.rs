//! Finds the functions in C++ that is laid out as LLVM's is.
//!
//! A hunk starts and ends anywhere, so it can't be parsed and its braces can't be counted. Indentation says what
//! belongs to what in a fragment as well as in a whole file.

use std::ops::Range;

use kernelsmith_model::pattern;

/// A function's definition or declaration.
#[derive(Clone, Debug)]
pub(super) struct Function {
    /// With its class, if the text shows that.
    pub name: String,
    /// Whether it is known to be no member of a class.
    pub is_free: bool,
    pub has_body: bool,
    /// Indices into the outlined lines.
    pub lines: Range<usize>,
}

pub(super) struct Outline {
    /// Each line without its comments, and without what its literals hold.
    code: Vec<String>,
    pub functions: Vec<Function>,
}

impl Function {
    pub fn unqualified_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }
}

impl Outline {
    /// `heading` is the nearest unindented line above `lines`, if they start in the middle of a file.
    pub fn new<'a>(heading: Option<&str>, lines: impl Iterator<Item = &'a String>) -> Self {
        let mut outline = Self { code: code_of(lines), functions: Vec::new() };
        let mut classes: Vec<(usize, String)> =
            heading.and_then(class_name).map(|name| (0, name)).into_iter().collect();
        let is_open = |heading: &&str| !heading.trim_end().ends_with([';', '}']);
        if let Some(name) = heading.filter(is_open).and_then(function_name) {
            let lines = 0..outline.end_of_block(0, 0);
            outline.functions.push(Function { is_free: !name.contains("::"), name, has_body: true, lines });
        }
        let mut next = outline.functions.first().map_or(0, |function| function.lines.end);
        while let Some(line) = outline.code.get(next) {
            if let Some(indent) = indentation(line) {
                classes.retain(|(class_indent, _)| *class_indent < indent);
                classes.extend(class_name(line).map(|name| (indent, name)));
            }
            let function = outline.function_at(next, classes.last().map(|(_, name)| name.as_str()));
            next = function.as_ref().map_or(next + 1, |function| function.lines.end);
            outline.functions.extend(function);
        }
        outline
    }

    pub fn function_with(&self, line: usize) -> Option<&Function> {
        self.functions.iter().find(|function| function.lines.contains(&line))
    }

    /// Whether a line has more than comments, includes, and the frame of a namespace or a class.
    pub fn has_effect(&self, line: usize) -> bool {
        let frame = pattern!(r"^\s*(#\s*include\b.*|(using )?namespace\b.*|(public|protected|private):|\};?)?\s*$");
        let is_brace_in_function = self.code[line].contains('}') && self.function_with(line).is_some();
        is_brace_in_function || !frame.is_match(&self.code[line])
    }

    /// The definitions whose lines have `name` as a word.
    pub fn users_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Function> {
        let has_name =
            move |line: &String| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let uses = move |function: &&Function| self.code[function.lines.clone()].iter().any(has_name);
        self.functions
            .iter()
            .filter(move |function| function.has_body && function.unqualified_name() != name)
            .filter(uses)
    }

    /// The function whose name is on this line.
    fn function_at(&self, line: usize, class: Option<&str>) -> Option<Function> {
        let (name, indent) = (function_name(&self.code[line])?, indentation(&self.code[line])?);
        let (last_of_head, has_body) = self.end_of_head(line)?;
        let is_finished = !has_body || self.code[last_of_head].ends_with('}');
        let end = if is_finished { last_of_head + 1 } else { self.end_of_block(last_of_head + 1, indent) };
        // The return type and a template's parameters may have lines of their own.
        let leads_up = |line: &&String| indentation(line) == Some(indent) && !line.ends_with([';', '{', '}', ')']);
        let start = line - self.code[..line].iter().rev().take_while(leads_up).count();
        let is_free = indent == 0 && !name.contains("::");
        let name = class.map_or(name.clone(), |class| format!("{class}::{name}"));
        Some(Function { name, is_free, has_body, lines: start..end })
    }

    /// The line that ends the parameters and what follows them, and whether a body starts there. There is none if this
    /// is a macro, or a part of some expression.
    fn end_of_head(&self, first: usize) -> Option<(usize, bool)> {
        let mut depth = 0usize;
        for (index, line) in self.code.iter().enumerate().skip(first) {
            let starts_anew = index > first && indentation(line) == Some(0) && !line.starts_with('{');
            if starts_anew {
                return None;
            }
            for c in line.chars() {
                match c {
                    '(' => depth += 1,
                    ')' => depth = depth.checked_sub(1)?,
                    '{' | ';' if depth == 0 => return Some((index, c == '{')),
                    _ => {}
                }
            }
        }
        // The hunk ends among the parameters. Only a definition is likely to be unindented.
        (indentation(&self.code[first]) == Some(0)).then_some((self.code.len() - 1, true))
    }

    /// The end of the lines from `first` on that are indented by more than `indent`, with their closing brace.
    fn end_of_block(&self, first: usize, indent: usize) -> usize {
        let is_outside = |line: &String| indentation(line).is_some_and(|it| it <= indent) && line.trim() != "{";
        match self.code[first..].iter().position(is_outside) {
            Some(inside) => first + inside + usize::from(self.code[first + inside].trim_start().starts_with('}')),
            None => self.code.len(),
        }
    }
}

fn code_of<'a>(lines: impl Iterator<Item = &'a String>) -> Vec<String> {
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    let comment_or_literal = pattern!(r#"//.*|(?s:/\*.*?\*/)|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])'"#);
    let code = comment_or_literal.replace_all(&text, |found: &regex::Captures| match found[0].starts_with('/') {
        true => found[0].replace(|c| c != '\n', " "),
        false => "\"\"".into(),
    });
    code.lines().map(|line| line.trim_end().into()).collect()
}

/// Blank lines, labels and the preprocessor's lines have none that means anything.
fn indentation(line: &str) -> Option<usize> {
    (!pattern!(r"^\s*(#.*|\w+:)?$").is_match(line)).then(|| line.len() - line.trim_start().len())
}

fn class_name(line: &str) -> Option<String> {
    let found = pattern!(r"^\s*(?:class|struct) (?:[A-Z_]+ )?(\w+)(?: final)?(?: *[:{][^;]*)?$").captures(line)?;
    Some(found[1].into())
}

/// The name before the first parenthesis, if nothing but a type precedes it.
fn function_name(line: &str) -> Option<String> {
    let head = pattern!(r"^\s*(?:\w[\w\s:<>,*&]*?[\s*&])??((?:\w+::)*(?:operator[^\w\s(]+|~?\w+)) ?\(");
    let is_statement = pattern!(r"^\s*(if|else|for|while|switch|return|case|do)\b").is_match(line);
    head.captures(line).filter(|_| !is_statement).map(|found| found[1].into())
}
