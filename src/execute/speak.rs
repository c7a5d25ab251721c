//! `inject` and `notify`.

use super::{RuleRun, result};
use crate::audit::{Outcome, RunResult};
use crate::event::Ability;
use crate::rules::TextSource;
use crate::rules::template::Placeholder;
use crate::store;

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Model,
    User,
}

impl RuleRun<'_> {
    pub(super) fn speak(&mut self, wording: &TextSource, audience: Audience) -> Option<RunResult> {
        let session = &self.stage.world.session;
        let agent = self.stage.event.agent_id.as_deref().unwrap_or_default();
        let speaker = store::key(&format!("{agent}\0{}\0{}", self.layer.anchor, self.hit.rule.id));
        let only_read = self.stage.event.name.can(Ability::Output) && !self.stage.outcome.may_write;

        let (text, is_repeatable, ran) = match wording {
            TextSource::Text(template)
                if !template.uses(|placeholder| placeholder == Placeholder::Snapshot) =>
            {
                (self.text(template), true, None)
            }
            TextSource::Text(_) if only_read && session.state().said.contains_key(&speaker) => {
                return Some(result(Outcome::Skipped, "nothing could have changed"));
            }
            TextSource::Text(template) => (self.text(template), false, None),
            TextSource::Output(shell) => {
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
