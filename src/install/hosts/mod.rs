//! Where each host keeps its settings.

mod claude;
mod codex;
pub mod copilot;
mod cursor;
mod gemini;

use super::layout::Layout;
use crate::host::{Host, HostId};

pub fn layout(host: &Host) -> &'static Layout {
    match host.id {
        HostId::Claude => &claude::LAYOUT,
        HostId::Codex => &codex::LAYOUT,
        HostId::Copilot => &copilot::LAYOUT,
        HostId::Cursor => &cursor::LAYOUT,
        HostId::Gemini => &gemini::LAYOUT,
    }
}
