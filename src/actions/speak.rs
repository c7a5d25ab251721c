//! `inject` and `notify`.

use super::{Act, result};
use crate::event::Ability;
use crate::rules::Wording;
use crate::rules::template::Placeholder;
use crate::store;
use crate::store::audit::{Outcome, RunResult};

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Model,
    User,
}

impl Act<'_> {
    pub(super) fn speak(&mut self, wording: &Wording, audience: Audience) -> Option<RunResult> {
        let session = &self.stage.world.session;
        let agent = self.stage.event.agent_id.as_deref().unwrap_or_default();
        let speaker = store::key(&format!("{agent}\0{}\0{}", self.layer.anchor, self.hit.rule.id));
        let only_read = self.stage.event.name.can(Ability::Output) && !self.stage.outcome.may_write;

        let (text, is_repeatable, ran) = match wording {
            Wording::Text(template) if !template.uses(|placeholder| placeholder == Placeholder::Snapshot) => {
                (self.text(template), true, None)
            }
            Wording::Text(_) if only_read && session.state().said.contains_key(&speaker) => {
                return Some(result(Outcome::Skipped, "nothing could have changed"));
            }
            Wording::Text(template) => (self.text(template), false, None),
            Wording::Output(shell) => {
                let (ran, output) = self.run_all(shell);
                if ran.outcome == Outcome::Failed {
                    self.tell_user(&ran.detail);
                }
                (output, false, Some(ran))
            }
        };
        if !is_repeatable {
            let hash = store::key(&text);
            // Parallel calls end together, and only one of them should speak.
            let is_old = session.state().said.get(&speaker) == Some(&hash)
                || session
                    .update(|state| state.said.insert(speaker, hash.clone()))
                    .is_ok_and(|last| last == Some(hash));
            if is_old {
                return ran.or(Some(result(Outcome::Skipped, "the same as last time")));
            }
        }
        let listeners = if audience == Audience::Model {
            &mut self.done.answer.context
        } else {
            &mut self.done.answer.notices
        };
        listeners.extend(Some(text.trim_end().to_owned()).filter(|text| !text.is_empty()));
        ran
    }
}
