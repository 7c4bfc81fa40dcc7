//! YAML and JSON as a tree that knows its lines, built from a parser's events. Typed values are read from
//! the tree: a library that reads them from the text is compiled anew for each struct, a megabyte in all.

mod json;
mod typed;

use super::Problem;
use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

const DEPTH_LIMIT: usize = 64;

/// Of a document with its aliases written out: the bytes of its texts, and `NODE_WEIGHT` for each node.
const WEIGHT_LIMIT: usize = 128 << 20;
const NODE_WEIGHT: usize = 32;

/// Cheap to clone, so an alias costs nothing until it is read.
#[derive(Clone, Default)]
pub struct Node {
    pub line: u32,
    column: u32,
    shape: Shape,
}

#[derive(Clone, Default)]
enum Shape {
    #[default]
    Nothing,
    /// Unquoted, so the reader decides whether `1.10` or `true` is text.
    Word(Rc<str>),
    Quoted(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
    /// Text that YAML takes for something else, with the character that does it. Only reading it is an error.
    Unquoted(char),
}

/// It quotes no value of the wrong kind, which may be a key in the wrong place.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: String,
    /// The line and the column.
    place: Option<(u32, u32)>,
}

/// Reads a whole file, which if it is empty gives the default.
pub fn parse_yaml<T: DeserializeOwned + Default>(path: &Path, text: &str) -> Result<T, Problem> {
    Node::parse(path, text)?.read(path)
}

impl Node {
    /// `path` only names the source.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Problem> {
        let mut builder = Builder { events: Parser::new_from_str(text), anchors: HashMap::new(), weight: 0 };
        builder.document().map_err(|error| error.problem(path))
    }

    pub fn read<T: DeserializeOwned + Default>(&self, path: &Path) -> Result<T, Problem> {
        match self.shape {
            Shape::Nothing => Ok(T::default()),
            _ => T::deserialize(self).map_err(|error| error.at(self).problem(path)),
        }
    }

    /// What a map has under a key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(other, _)| other.text() == Some(key)).map(|(_, value)| value)
    }

    /// Each key, which is text, and its value.
    pub fn entries(&self) -> &[(Self, Self)] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Word(text) | Shape::Quoted(text) = &self.shape { Some(text) } else { None }
    }

    /// The format that a file says it has.
    pub fn version(&self) -> u64 {
        self.get("version").and_then(|version| version.text()?.parse().ok()).unwrap_or(1)
    }

    fn starting(at: &Marker) -> Self {
        Self { line: at.line() as u32, column: at.col() as u32 + 1, shape: Shape::Nothing }
    }

    fn refuse<T>(&self, cause: &str) -> Result<T, Error> {
        Err(Error::new(cause.into()).at(self))
    }
}

impl Error {
    fn new(cause: String) -> Self {
        Self { cause, place: None }
    }

    /// The innermost place stays.
    fn at(self, node: &Node) -> Self {
        Self { place: self.place.or(Some((node.line, node.column))), ..self }
    }

    fn problem(self, path: &Path) -> Problem {
        let ((line, column), cause) = (self.place.unwrap_or((1, 1)), self.cause.trim_end_matches('.'));
        let what = format!("{}, line {line}, column {column}: {cause}.", path.display());
        Problem::new(what, "Correct that line.")
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// By the parser's id, each with its height and its weight.
    anchors: HashMap<usize, (Shape, usize, usize)>,
    weight: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let event = self.events.next().ok_or_else(|| Error::new("it ends too early".into()))?;
        event.map_err(|error| Error::new(error.info()).at(&Node::starting(error.marker())))
    }

    fn document(&mut self) -> Result<Node, Error> {
        let mut found = Node::default();
        loop {
            match self.next()?.0 {
                Event::StreamEnd { .. } => return Ok(found),
                Event::DocumentStart { .. } => match (self.node(0)?, &found.shape) {
                    (None | Some((Node { shape: Shape::Nothing, .. }, _)), _) => {}
                    (Some((first, _)), Shape::Nothing) => found = first,
                    (Some((second, _)), _) => return second.refuse("a second document starts after `---`"),
                },
                _ => {}
            }
        }
    }

    /// The next node and its height, or `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<(Node, usize)>, Error> {
        let ((event, span), before) = (self.next()?, self.weight);
        let (here, anchor) = (Node::starting(&span.start), event.anchor_id());
        let is_tagged = event.tag().is_some_and(|tag| !tag.is_yaml_core_schema());
        let is_text = event.tag().is_some_and(|tag: &Tag| tag.is_yaml_core_schema_tag("str"));
        let (shape, height) = match event {
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
            Event::Scalar { value, style, .. } => {
                self.weight += value.len();
                (scalar(&value, matches!(style, ScalarStyle::Plain { .. }) && !is_text), 0)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((shape, height, weight)) = self.anchors.get(&anchor_id).cloned() else {
                    return here.refuse("an alias stands inside what it names");
                };
                self.weight += weight;
                (shape, height)
            }
            _ if depth == DEPTH_LIMIT => (Shape::Nothing, 1),
            start => {
                let (mut inner, mut height) = (Vec::new(), 0);
                while let Some((node, below)) = self.node(depth + 1)? {
                    inner.push(node);
                    height = height.max(below);
                }
                let is_map = matches!(start, Event::MappingStart { .. });
                (if is_map { map(&inner)? } else { Shape::List(inner.into()) }, height + 1)
            }
        };
        // Dropping the tag would turn `check: ! grep x` into its opposite.
        let shape = if is_tagged { Shape::Unquoted('!') } else { shape };
        self.weight += NODE_WEIGHT;
        if depth + height > DEPTH_LIMIT {
            return here.refuse(&format!("it is nested over {DEPTH_LIMIT} deep"));
        }
        if self.weight > WEIGHT_LIMIT {
            return here
                .refuse(&format!("with its aliases written out it is over {} MB", WEIGHT_LIMIT >> 20));
        }
        self.anchors.extend(anchor.map(|id| (id, (shape.clone(), height, self.weight - before))));
        Ok(Some((Node { shape, ..here }, height)))
    }
}

fn scalar(text: &str, is_plain: bool) -> Shape {
    match text {
        _ if !is_plain => Shape::Quoted(text.into()),
        "" | "~" | "null" | "Null" | "NULL" => Shape::Nothing,
        _ => Shape::Word(text.into()),
    }
}

/// From keys and values in turn. What `<<` merges in yields to the map's own keys, and then to earlier ones.
fn map(nodes: &[Node]) -> Result<Shape, Error> {
    let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in nodes.as_chunks().0 {
        match &key.shape {
            Shape::Word(word) if &**word == "<<" => {
                for source in
                    if let Shape::List(list) = &value.shape { list } else { std::slice::from_ref(value) }
                {
                    let Shape::Map(theirs) = &source.shape else { return source.refuse("`<<` takes maps") };
                    merged.extend(theirs.iter());
                }
            }
            Shape::Word(name) | Shape::Quoted(name) => {
                if !keys.insert(Some(&**name)) {
                    return key.refuse(&format!("the key `{name}` is there twice"));
                }
                entries.push((key.clone(), value.clone()));
            }
            // As in `text: {{column}}`.
            Shape::Map(_) => return Ok(Shape::Unquoted('{')),
            _ => return key.refuse("a key must be text"),
        }
    }
    entries.extend(merged.into_iter().filter(|(key, _)| keys.insert(key.text())).cloned());
    Ok(Shape::Map(entries.into()))
}

#[cfg(test)]
mod tests;
