//! Llama's calls in Python's syntax, such as `[read(path="a"), read(path='b', limit=5)]`.

use crate::model::wire::draft::{DEPTH_LIMIT, DraftCall};
use crate::sys::json::check_integers;
use serde_json::Value;

/// The list of calls at the start of `text`, and what follows it. The first must be of an offered tool.
pub fn calls<'a>(text: &'a str, is_offered: &dyn Fn(&str) -> bool) -> Option<(Vec<DraftCall>, &'a str)> {
    let mut start = Reader(text);
    start.eat("[")?;
    let name = start.word().filter(|name| is_offered(name))?;
    start.eat("(")?;
    let mut reader = Reader(&text[1..]);
    match reader.list("]", Reader::call) {
        Some(calls) => Some((calls, reader.0)),
        // As arguments the text does not parse, so the model is told to call again.
        None => Some((vec![DraftCall { id: String::new(), name: name.into(), arguments: text.into() }], "")),
    }
}

/// What is left to read.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(token)?;
        Some(())
    }

    /// A name or a number.
    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c))?;
        self.0 = &text[end..];
        Some(&text[..end]).filter(|word| !word.is_empty())
    }

    /// Items parted by commas, up to and including `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while self.eat(end).is_none() {
            items.push(item(self)?);
            if self.eat(",").is_none() {
                self.eat(end)?;
                break;
            }
        }
        Some(items)
    }

    fn call(&mut self) -> Option<DraftCall> {
        let name = self.word()?;
        self.eat("(")?;
        let arguments = self.list(")", |reader| {
            let key = reader.word()?;
            reader.eat("=")?;
            Some((key, reader.value(0)?))
        })?;
        Some(DraftCall {
            id: String::new(),
            name: name.into(),
            arguments: Value::from_iter(arguments).to_string(),
        })
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > DEPTH_LIMIT {
            return None;
        }
        if self.eat("[").is_some() {
            return self.list("]", |reader| reader.value(depth + 1)).map(Value::Array);
        }
        if self.eat("{").is_some() {
            let fields = self.list("}", |reader| {
                let key = reader.string()?;
                reader.eat(":")?;
                Some((key, reader.value(depth + 1)?))
            });
            return fields.map(Value::from_iter);
        }
        if self.0.trim_start().starts_with(['"', '\'']) {
            return self.string().map(Value::String);
        }
        match self.word()? {
            "None" => Some(Value::Null),
            word => serde_json::from_str(&word.to_lowercase()).ok().filter(|_| check_integers(word).is_ok()),
        }
    }

    fn string(&mut self) -> Option<String> {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.eat(quote).is_some())?;
        let mut text = String::new();
        while !self.0.starts_with(quote) {
            match self.next_char()? {
                '\\' => self.escape(&mut text)?,
                plain => text.push(plain),
            }
        }
        self.0 = &self.0[quote.len()..];
        Some(text)
    }

    /// Reads what follows a backslash. An escape that Python has and this lacks is an error, and not a guess.
    fn escape(&mut self, text: &mut String) -> Option<()> {
        match self.next_char()? {
            'n' => text.push('\n'),
            't' => text.push('\t'),
            'r' => text.push('\r'),
            'x' => text.push(self.code_point(2)?),
            'u' => text.push(self.code_point(4)?),
            'U' => text.push(self.code_point(8)?),
            '\n' => {}
            itself @ ('\\' | '"' | '\'') => text.push(itself),
            'a' | 'b' | 'f' | 'v' | 'N' | '0'..='7' => return None,
            other => text.extend(['\\', other]),
        }
        Some(())
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        let (number, rest) = self.0.split_at_checked(digits)?;
        self.0 = rest;
        char::from_u32(u32::from_str_radix(number, 16).ok()?)
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }
}
