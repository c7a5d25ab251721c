//! Values that may be written in more than one shape.
//!
//! serde's `untagged` could read these values, but its errors lose both the cause and the place of a mistake.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// One value or a list of them.
#[derive(Debug, Clone)]
pub struct Many<T>(pub Vec<T>);

/// The short form of a value, or a table.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, inline)]
pub enum OrTable<Short, Table> {
    Short(Short),
    Table(Table),
}

/// A text, or `true` for none.
#[derive(Debug, JsonSchema)]
#[schemars(inline, schema_with = "text_or_true")]
pub struct TextOrTrue(pub String);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// The keys that the struct `T` takes.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names = &[][..];
    // Deserializing always fails here, but only after `FieldNames` has recorded the names.
    let _ = T::deserialize(FieldNames(&mut names));
    names
}

/// A deserializer that only notes which fields a struct asks it for.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// The schema of `item` or a list of them.
pub fn one_or_many(item: &serde_json::Value) -> Schema {
    json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
}

fn text_or_true(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "string"}, {"const": true}]})
}

impl<T: JsonSchema> JsonSchema for Many<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Many{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        one_or_many(generator.subschema_for::<T>().as_value())
    }
}

impl<'de> Deserialize<'de> for TextOrTrue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Bool(true) => Ok(Self(String::new())),
            _ => Err(de::Error::custom("expected a reason in quotes, or `true`")),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match deserializer.deserialize_any(ByShape::<T, Vec<T>, T>(PhantomData))? {
            Shape::Text(one) | Shape::Table(one) => Self(vec![one]),
            Shape::List(many) => Self(many),
        })
    }
}

impl<'de, Short: Deserialize<'de>, Table: Deserialize<'de>> Deserialize<'de> for OrTable<Short, Table> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match deserializer.deserialize_any(ByShape::<Short, Short, Table>(PhantomData))? {
            Shape::Text(short) | Shape::List(short) => Self::Short(short),
            Shape::Table(table) => Self::Table(table),
        })
    }
}

enum Shape<Text, List, Table> {
    Text(Text),
    List(List),
    Table(Table),
}

struct ByShape<Text, List, Table>(PhantomData<(Text, List, Table)>);

impl<'de, Text: Deserialize<'de>, List: Deserialize<'de>, Table: Deserialize<'de>> Visitor<'de>
    for ByShape<Text, List, Table>
{
    type Value = Shape<Text, List, Table>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text in quotes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Text::deserialize(StrDeserializer::new(text)).map(Shape::Text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        List::deserialize(SeqAccessDeserializer::new(list)).map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Table::deserialize(MapAccessDeserializer::new(table)).map(Shape::Table)
    }
}
