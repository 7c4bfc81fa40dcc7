//! A shell line taken apart by a real grammar into the commands and redirections in it, however nested.
//! Where the grammar and bash are known to read a line differently, the line is called unclear.

use super::word::{Variables, Word};
use crate::sys::syntax::{children, parse_within};
use tree_sitter::Node;

/// Of the parser's progress reports, each a hundred steps. The longest line that a shell takes needs far fewer.
const EFFORT_LIMIT: usize = 20_000;

#[derive(Debug, PartialEq)]
pub enum Step {
    Run {
        /// Leading assignments included.
        words: Vec<Word>,
        source: String,
        /// A here-document or here-string.
        input: Option<Word>,
    },
    /// A variable of the shell is set, or a loop runs over it.
    Set {
        name: String,
        source: String,
        values: Vec<Word>,
    },
    ReadFrom(Word),
    WriteTo(Word),
    AppendTo(Word),
    /// A function, arithmetic or the like, through which text can come to be run.
    Compute(String),
    /// A subshell begins or ends. A `cd` inside one does not outlast it.
    Fork,
    Join,
    /// With the reason, as a clause.
    Unclear(&'static str),
    /// The parser gave up.
    TooIntricate,
}

/// In the order of the text.
pub fn steps(line: &str, variables: &Variables) -> Vec<Step> {
    let Some(tree) = parse_within(tree_sitter_bash::LANGUAGE, line, EFFORT_LIMIT) else {
        return vec![Step::TooIntricate];
    };
    let reader = Reader { line, variables };
    let mut steps = Vec::new();
    if tree.root_node().has_error() || line.contains("\\\r") {
        steps.push(Step::Unclear(match line.contains("<<") {
            true => "it does not parse as bash. After a here-document's `<<WORD`, end the line",
            false => "it does not parse as bash",
        }));
    }
    let mut waiting = vec![Visit::Node { node: tree.root_node(), redirected: None }];
    while let Some(visit) = waiting.pop() {
        let Visit::Node { node, redirected } = visit else {
            steps.push(Step::Join);
            continue;
        };
        steps.extend(reader.step(node, redirected));
        if reader.may_hide_a_command(node) {
            steps.push(Step::Unclear("part of it could hide a command"));
        }
        if ["subshell", "command_substitution", "process_substitution"].contains(&node.kind()) {
            steps.push(Step::Fork);
            waiting.push(Visit::EndOfSubshell);
        }
        let children = children(node);
        waiting.extend(children.iter().enumerate().rev().map(|(at, child)| {
            let redirected = match node.kind() {
                "redirected_statement" if at == 0 => Some(node),
                "list" | "pipeline" | "negated_command" if at + 1 == children.len() => redirected,
                _ => None,
            };
            Visit::Node { node: *child, redirected }
        }));
    }
    steps
}

enum Visit<'tree> {
    /// `redirected` is the statement whose redirections follow the node directly.
    Node {
        node: Node<'tree>,
        redirected: Option<Node<'tree>>,
    },
    EndOfSubshell,
}

fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

struct Reader<'a> {
    line: &'a str,
    variables: &'a Variables,
}

impl Reader<'_> {
    fn between(&self, start: usize, end: usize) -> &str {
        self.line.get(start..end).unwrap_or_default()
    }

    fn text(&self, node: Node) -> &str {
        self.between(node.start_byte(), node.end_byte())
    }

    fn step(&self, node: Node, redirected: Option<Node>) -> Option<Step> {
        let text = self.text(node);
        let set = |name: Node, source| {
            let values =
                field(node, "value").into_iter().map(|value| Word::parse(self.text(value), self.variables));
            Step::Set { name: self.text(name).into(), source, values: values.collect() }
        };
        match node.kind() {
            "command" => Some(self.command(node, redirected)),
            "file_redirect" => self.redirection(node),
            "variable_assignment" if node.parent()?.kind() != "command" => {
                Some(set(node.child_by_field_name("name")?, text.into()))
            }
            "for_statement" => {
                let name = node.child_by_field_name("variable")?;
                Some(set(name, format!("for {}", self.text(name))))
            }
            "expansion" if text.chars().skip(2).all(|c| c.is_alphanumeric() || "_}#%/.*".contains(c)) => None,
            "compound_statement" if !text.starts_with("((") => None,
            "test_command" if !text.starts_with("[[") && !text.contains("-v") && !text.contains('>') => None,
            "expansion"
            | "compound_statement"
            | "test_command"
            | "arithmetic_expansion"
            | "c_style_for_statement"
            | "declaration_command"
            | "unset_command"
            | "function_definition"
            | "array" => Some(Step::Compute(text.lines().next().unwrap_or(text).into())),
            _ => None,
        }
    }

    fn command(&self, node: Node, redirected: Option<Node>) -> Step {
        let mut parts: Vec<Node> =
            node.children(&mut node.walk()).filter(|part| part.kind() != "subshell").collect();
        parts.extend(redirected.map(|statement| children(statement).split_off(1)).unwrap_or_default());
        parts.reverse();
        let mut spans: Vec<(usize, usize)> = Vec::new();
        let mut input = None;
        while let Some(part) = parts.pop() {
            match part.kind() {
                // The grammar takes all the words after `>file` for more files.
                "file_redirect" => {
                    let files = usize::from(!self.operator(part).ends_with('-'));
                    parts.extend(field(part, "destination").into_iter().skip(files).rev());
                }
                "heredoc_redirect" => {
                    parts.extend(
                        [field(part, "argument"), field(part, "redirect")].concat().into_iter().rev(),
                    );
                    input = self.document(part);
                }
                "herestring_redirect" => {
                    input = children(part).pop().map(|word| Word::parse(self.text(word), self.variables));
                }
                "comment" => {}
                _ => match spans.last_mut() {
                    Some((_, end)) if *end <= part.start_byte() && self.gap(*end, part).is_empty() => {
                        *end = part.end_byte()
                    }
                    Some((_, end)) if self.gap(*end, part).contains('\n') => {
                        return Step::Unclear("it is not plain where one of its commands ends");
                    }
                    _ => spans.push((part.start_byte(), part.end_byte())),
                },
            }
        }
        let sources: Vec<&str> = spans.iter().map(|(start, end)| self.between(*start, *end)).collect();
        let program = sources.first().map(|source| Word::parse(source, self.variables));
        let args = sources.iter().skip(1).flat_map(|source| Word::parse_all(source, self.variables));
        let words = program.into_iter().chain(args).collect();
        Step::Run { words, source: sources.join(" "), input }
    }

    /// What stands before a node, once lines that end in a backslash are joined.
    fn gap(&self, start: usize, node: Node) -> String {
        self.between(start, node.start_byte()).replace("\\\n", "")
    }

    fn operator(&self, redirection: Node) -> &str {
        let operator = redirection.children(&mut redirection.walk()).find(|part| !part.is_named());
        operator.map_or("", |operator| self.text(operator))
    }

    fn redirection(&self, node: Node) -> Option<Step> {
        let destination = node.child_by_field_name("destination")?;
        let file = Word::parse(self.text(destination), self.variables);
        let is_descriptor = file.is_literal() && file.text.chars().all(|c| c.is_ascii_digit() || c == '-');
        match self.operator(node) {
            _ if destination.kind() == "process_substitution" => None,
            "<&-" | ">&-" => None,
            "<&" | ">&" if is_descriptor => None,
            "<" => Some(Step::ReadFrom(file)),
            ">>" | "&>>" => Some(Step::AppendTo(file)),
            _ => Some(Step::WriteTo(file)),
        }
    }

    fn part(&self, node: Node, kind: &str) -> Option<(usize, usize)> {
        children(node)
            .into_iter()
            .find(|part| part.kind() == kind)
            .map(|part| (part.start_byte(), part.end_byte()))
    }

    /// The delimiter of a here-document, and whether it is quoted, which keeps the text from being expanded.
    fn delimiter(&self, document: Node) -> Option<(&str, bool)> {
        let (start, end) = self.part(document, "heredoc_start")?;
        let given = self.between(start, end);
        let within = |quote| given.strip_prefix(quote)?.strip_suffix(quote);
        let bare = within('\'').or(within('"')).or(given.strip_prefix('\\')).unwrap_or(given);
        bare.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)).then_some((bare, bare != given))
    }

    fn document(&self, node: Node) -> Option<Word> {
        let (start, end) = self.part(node, "heredoc_body")?;
        let body = self.between(start, end);
        let is_literal = self.delimiter(node)?.1 || !body.contains(['$', '`', '\\']);
        Some(if is_literal { Word::literal(body) } else { Word::unknown(body) })
    }

    fn may_hide_a_command(&self, node: Node) -> bool {
        let text = self.text(node);
        match node.kind() {
            "word" | "regex" | "extglob_pattern" => {
                text.starts_with('\n') || substitutes(text) || text.contains("<(") || text.contains(">(")
            }
            "string_content" => substitutes(text),
            // Within these, single quotes do not always keep their text from being run.
            "expansion" | "arithmetic_expansion" | "subscript" => {
                text.contains('\'') && substitutes(&text[1..])
            }
            "ansi_c_string" => text.contains("\\\\'"),
            "command_substitution" => text.trim_start().starts_with(['`']) && text.contains('\\'),
            "comment" => {
                let before = self.between(0, node.start_byte());
                before
                    .strip_suffix([' ', '\t', '\n', ';'])
                    .map_or(!before.is_empty(), |rest| rest.ends_with('\\'))
            }
            "heredoc_redirect" => self.is_plain_document(node) != Some(true),
            _ => false,
        }
    }

    /// Whether bash ends it where the grammar does, and runs only the substitutions that the grammar found.
    fn is_plain_document(&self, node: Node) -> Option<bool> {
        let (delimiter, quoted) = self.delimiter(node)?;
        let (start, end) = self.part(node, "heredoc_end")?;
        let body = children(node).into_iter().find(|part| part.kind() == "heredoc_body")?;
        let indent: &[char] = if self.operator(node) == "<<-" { &['\t'] } else { &[] };
        let ends = self.between(0, start).trim_end_matches(indent).ends_with('\n')
            && self.between(start, end).trim_start_matches(indent) == delimiter
            && self.line.as_bytes().get(end).is_none_or(|next| *next == b'\n')
            && self.text(body).lines().all(|line| line.trim_start_matches(indent) != delimiter);
        let mut unread = String::new();
        let mut from = body.start_byte();
        for found in children(body).into_iter().filter(|part| part.kind() == "command_substitution") {
            unread += self.between(from, found.start_byte());
            from = found.end_byte();
        }
        unread += self.between(from, body.end_byte());
        Some(ends && (quoted || !substitutes(&unread.replace("\\\n", ""))))
    }
}

/// Whether the text holds a command substitution that is not escaped.
fn substitutes(text: &str) -> bool {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '`' => return true,
            '$' if chars.peek() == Some(&'(') => return true,
            _ => {}
        }
    }
    false
}
