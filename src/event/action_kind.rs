//! The kinds of action that a rule can take on an event.

use super::Ability;

/// An action's key in `rules.toml`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum ActionKind {
    Deny,
    Ask,
    Allow,
    Rewrite,
    Inject,
    Notify,
    Run,
    Gate,
    Script,
    Judge,
}

impl ActionKind {
    /// Whether the action can only block a call, and so needs no trust.
    pub fn is_guard(self) -> bool {
        matches!(self, Self::Deny | Self::Ask)
    }

    /// The ability that an event needs for a rule to take this action on it.
    pub fn required_ability(self) -> Option<Ability> {
        match self {
            Self::Deny => Some(Ability::Deny),
            Self::Ask | Self::Rewrite => Some(Ability::Ask),
            Self::Allow => Some(Ability::Allow),
            Self::Inject => Some(Ability::Inject),
            Self::Gate | Self::Judge => Some(Ability::Gate),
            Self::Notify | Self::Run | Self::Script => None,
        }
    }
}
