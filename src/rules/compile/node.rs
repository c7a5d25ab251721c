//! A value in a parsed TOML file, with its place in the text.

use std::borrow::Cow;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy)]
pub struct Node<'a> {
    key: Option<&'a Spanned<Cow<'a, str>>>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key: None, value }
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.entries().find(|(key, _)| *key == name).map(|(_, node)| node)
    }

    /// The value at `name`. If the key is missing, this returns `self`, so that an error still has a span to point at.
    pub fn key(self, name: &str) -> Self {
        self.get(name).unwrap_or(self)
    }

    /// The list item at `index`. If there is none, this returns `self`, since a single value counts as a list of one.
    pub fn item(self, index: usize) -> Self {
        self.value.get_ref().get(index).map_or(self, Self::root)
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.get_ref().as_table().into_iter().flatten();
        entries.map(|(key, value)| (key.get_ref().as_ref(), Self { key: Some(key), value }))
    }

    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        Some(self.value.get_ref().as_array()?.iter().map(Self::root))
    }

    pub fn text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub fn key_span(self) -> Range<usize> {
        self.key.map_or_else(|| self.span(), Spanned::span)
    }

    /// A copy of this table with only the keys in `names`.
    pub fn select(self, names: &[&str]) -> Spanned<DeValue<'a>> {
        let mut selected = DeTable::new();
        for (key, value) in self.value.get_ref().as_table().into_iter().flatten() {
            if names.contains(&key.get_ref().as_ref()) {
                selected.insert(key.clone(), value.clone());
            }
        }
        Spanned::new(self.span(), DeValue::Table(selected))
    }

    fn children(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(_, node)| node).chain(self.items().into_iter().flatten())
    }

    /// The span of a value that is nested more than `levels` deep, if there is one.
    pub fn deeper_than(self, levels: usize) -> Option<Range<usize>> {
        self.children()
            .find_map(|node| if levels == 0 { Some(node.key_span()) } else { node.deeper_than(levels - 1) })
    }

    /// The offset at which the last nested value ends. A `[table]`'s own span covers only its header.
    pub fn end(self) -> usize {
        self.children().map(Self::end).fold(self.span().end, usize::max)
    }
}
