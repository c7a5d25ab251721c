//! Versions 2 to 4 of the index file, as `gitformat-index(5)` lays them out.
//!
//! The checksum is not verified, as git does not verify it either. `None` means a damaged file.
//!
//! `gix-index` 0.59 reads the same entries from split, sparse, version 4 and SHA-256 indexes. It is not
//! used because it adds 21 packages, and takes 1.2 to 1.5 times as long once its entries are converted.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use git2::{ObjectFormat, Oid};

use super::{Entry, Index, Stat};
use crate::git::version::{Mode, Version};

const ASSUME_VALID: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const STAGE_SHIFT: u16 = 12;
const SKIP_WORKTREE: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;
const MIN_ENTRY_BYTES: usize = 64;

/// How a split index differs from the shared one that holds most of its entries.
#[derive(Debug)]
pub struct SplitLink {
    pub shared: Oid,
    bitmaps: Vec<u8>,
}

pub fn decode(bytes: &[u8], format: ObjectFormat) -> Option<(Index, Option<SplitLink>)> {
    let id_size = if format == ObjectFormat::Sha256 { 32 } else { 20 };
    let mut cursor = Cursor { rest: &bytes[..bytes.len().checked_sub(id_size)?], id_size };
    let (b"DIRC", version @ 2..=4, count) = (&cursor.array()?, cursor.u32()?, cursor.size()?) else {
        return None;
    };

    let mut entries: Vec<Entry> = Vec::with_capacity(count.min(bytes.len() / MIN_ENTRY_BYTES));
    for _ in 0..count {
        let previous = entries.last().map_or(&[][..], |entry| &entry.path);
        entries.push(cursor.entry((version == 4).then_some(previous))?);
    }

    let (mut index, mut link) = (Index { entries, ..Index::default() }, None);
    while !cursor.rest.is_empty() {
        let (name, size) = (cursor.array()?, cursor.size()?);
        let mut body = Cursor { rest: cursor.take(size)?, id_size };
        match &name {
            b"TREE" => index.trees = body.trees()?,
            b"link" => link = Some(SplitLink { shared: body.id()?, bitmaps: body.rest.to_vec() }),
            // An extension whose name starts with a capital may be ignored.
            b"sdir" | [b'A'..=b'Z', ..] => {}
            _ => return None,
        }
    }
    Some((index, link))
}

impl SplitLink {
    /// Combines a split index's `own` entries with the `shared` ones. The first `own` entries have no path, and replace
    /// the shared entries that a bitmap marks. The rest are additions.
    pub fn merge(&self, mut shared: Vec<Entry>, own: Vec<Entry>) -> Option<Vec<Entry>> {
        let mut cursor = Cursor { rest: &self.bitmaps, id_size: 0 };
        let (deleted, replaced) = (cursor.bitmap(shared.len())?, cursor.bitmap(shared.len())?);
        let mut own = own.into_iter();
        for (entry, _) in shared.iter_mut().zip(replaced).filter(|(_, replaced)| *replaced) {
            *entry = Entry { path: std::mem::take(&mut entry.path), ..own.next()? };
        }
        let kept = shared.into_iter().zip(deleted).filter_map(|(entry, deleted)| (!deleted).then_some(entry));
        let mut entries: Vec<_> = own.chain(kept).collect();
        entries.sort_by(|left, right| (&left.path, left.stage).cmp(&(&right.path, right.stage)));
        entries.dedup_by(|later, earlier| (&later.path, later.stage) == (&earlier.path, earlier.stage));
        Some(entries)
    }
}

struct Cursor<'a> {
    rest: &'a [u8],
    id_size: usize,
}

impl<'a> Cursor<'a> {
    /// Reads one entry. Version 4 stores the path as a change to the `previous` one, and older versions pad it.
    fn entry(&mut self, previous: Option<&[u8]>) -> Option<Entry> {
        let before = self.rest.len();
        let (changed, modified) = ((self.u32()?, self.u32()?), (self.u32()?, self.u32()?));
        let (_device, inode, mode) = (self.u32()?, self.u32()?, self.u32()?);
        let (_user, _group, size) = (self.u32()?, self.u32()?, self.u32()?);
        let (id, flags) = (self.id()?, self.u16()?);
        let extended_flags = if flags & EXTENDED == 0 { 0 } else { self.u16()? };
        let path = if let Some(previous) = previous {
            [&previous[..previous.len().checked_sub(self.varint()?)?], self.until(0)?].concat()
        } else {
            let path = self.until(0)?;
            let length = before - self.rest.len();
            self.take(length.next_multiple_of(8) - length)?;
            path.to_vec()
        };
        Some(Entry {
            path: path.into(),
            version: Version { id, mode: Mode::from_bits(mode) },
            stat: Stat { changed, modified, inode, size },
            stage: (flags >> STAGE_SHIFT & 3) as u8,
            assumed_unchanged: flags & ASSUME_VALID != 0,
            skipped: extended_flags & SKIP_WORKTREE != 0,
            intended: extended_flags & INTENT_TO_ADD != 0,
        })
    }

    /// The cache tree extension. Directories come depth first, each with its number of subdirectories.
    fn trees(&mut self) -> Option<HashMap<BString, Oid>> {
        let mut trees = HashMap::new();
        let mut open: Vec<(BString, usize)> = Vec::new();
        while !self.rest.is_empty() {
            let (name, entry_count, subtrees) = (self.until(0)?, self.until(b' ')?, self.until(b'\n')?);
            while open.pop_if(|(_, left)| *left == 0).is_some() {}
            let path = open.last_mut().map_or_else(BString::default, |(parent, left)| {
                *left -= 1;
                [parent, name, b"/"].concat().into()
            });
            // A negative count marks a tree that is out of date, and has no id.
            if !entry_count.starts_with(b"-") {
                trees.insert(path.clone(), self.id()?);
            }
            open.push((path, subtrees.to_str().ok()?.parse().ok()?));
        }
        Some(trees)
    }

    /// The first `length` bits of an EWAH bitmap, in which runs of equal words alternate with literal ones.
    fn bitmap(&mut self, length: usize) -> Option<Vec<bool>> {
        let (_bit_count, word_count) = (self.u32()?, self.size()?);
        let mut words =
            self.take(word_count.checked_mul(8)?)?.as_chunks().0.iter().copied().map(u64::from_be_bytes);
        let _last_marker = self.u32()?;
        let mut bits = Vec::new();
        while let Some(marker) = words.next() {
            let run = ((marker >> 1) as u32 as usize).saturating_mul(64);
            bits.extend(std::iter::repeat_n(marker & 1 == 1, run.min(length.saturating_sub(bits.len()))));
            for word in words.by_ref().take((marker >> 33) as usize) {
                bits.extend((0..64).map(|bit| word >> bit & 1 == 1));
            }
        }
        bits.resize(length, false);
        Some(bits)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_usize;
        loop {
            let [byte] = self.array()?;
            value |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    fn id(&mut self) -> Option<Oid> {
        Oid::from_bytes(self.take(self.id_size)?).ok()
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn size(&mut self) -> Option<usize> {
        self.u32()?.try_into().ok()
    }

    fn array<const SIZE: usize>(&mut self) -> Option<[u8; SIZE]> {
        self.take(SIZE)?.try_into().ok()
    }

    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let length = self.rest.find_byte(end)?;
        Some(&self.take(length + 1)?[..length])
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }
}
