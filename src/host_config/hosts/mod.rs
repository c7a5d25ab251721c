//! Where each host keeps its settings.

pub mod claude;
mod codex;
pub mod copilot;
mod cursor;
mod gemini;
mod opencode;
pub mod vscode;

use super::layout::Layout;
use crate::host::{Host, HostId};

pub fn layout(host: &Host) -> &'static Layout {
    match host.id {
        HostId::Claude => &claude::LAYOUT,
        HostId::Codex => &codex::LAYOUT,
        HostId::Copilot => &copilot::LAYOUT,
        HostId::Cursor => &cursor::LAYOUT,
        HostId::Gemini => &gemini::LAYOUT,
        HostId::OpenCode => &opencode::LAYOUT,
        HostId::VsCode => &vscode::LAYOUT,
    }
}
