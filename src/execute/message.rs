//! `inject` and `notify`.

use super::{ActionContext, ActionOutput, run};
use crate::action_result::{ActionResult, Status};
use crate::event::Ability;
use crate::git;
use crate::rules::TextSource;
use crate::rules::template::Placeholder;

#[derive(Clone, Copy)]
pub enum Recipient {
    Model,
    User,
}

/// Fixed text is sent every time. A snapshot or a command's output is sent only when it has changed.
pub(super) fn emit(context: &ActionContext, source: &TextSource, recipient: Recipient) -> ActionOutput {
    let ActionContext { rule, session, .. } = context;
    let mut output = ActionOutput::default();
    let mut only_if_changed = true;
    let mut is_snapshot = false;
    let text = match source {
        TextSource::Text(template) => {
            only_if_changed = template.uses(|placeholder| placeholder == Placeholder::Snapshot);
            is_snapshot = only_if_changed && matches!(recipient, Recipient::Model);
            let follows_a_read = rule.event.name.can(Ability::Output) && !rule.evaluation.may_write;
            if only_if_changed && follows_a_read && session.has_sent_message(&rule.layer.anchor, rule.id()) {
                return ActionResult::new(Status::Skipped, "nothing could have changed").into();
            }
            context.placeholders.text(template)
        }
        TextSource::Output(command) => {
            let (result, stdout) = run::capture(context, command);
            if result.status == Status::Failed {
                output.answer.notices.push(rule.with_rule_id(&result.detail));
            }
            output.result = Some(result);
            stdout
        }
    };
    let last_snapshot = is_snapshot.then(|| session.last_message(&rule.layer.anchor, rule.id())).flatten();
    if only_if_changed && !session.claim_message(&rule.layer.anchor, rule.id(), &text) {
        output.result.get_or_insert_with(|| ActionResult::new(Status::Skipped, "the same as last time"));
    } else if !text.trim_end().is_empty() {
        let messages = match recipient {
            Recipient::Model => &mut output.answer.context,
            Recipient::User => &mut output.answer.notices,
        };
        if is_snapshot {
            session.keep_message(&rule.layer.anchor, rule.id(), &text);
        }
        let changes = last_snapshot.and_then(|last| git::snapshot_changes(&last, &text));
        messages.push(changes.unwrap_or_else(|| text.trim_end().to_owned()));
    }
    output
}
