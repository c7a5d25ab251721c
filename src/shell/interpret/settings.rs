//! Settings that hold commands: git's aliases, pagers, `ProxyCommand` and the like.

use super::Interpreter;
use super::command::StartedCommand;
use crate::shell::limits::Limited;
use crate::shell::program::Role;
use crate::shell::spanned::Spanned;

impl Interpreter<'_> {
    /// Runs the settings that the table lists as `hooks`, and any alias that `started` calls.
    pub(super) fn run_settings(&mut self, started: &StartedCommand) -> Limited {
        let entry = &started.arguments.entry;
        if entry.program.hooks.iter().next().is_none() {
            return Ok(());
        }
        let settings = self.settings_of(started);
        for (key, value) in &settings {
            if entry.program.hooks.iter().any(|hook| hook.eq_ignore_ascii_case(key)) {
                let text = value.with_text(value.text.trim_start_matches('!'));
                let name = format!("hook {key}");
                self.in_scope(&name, None, |shell| shell.evaluate_in_child(&text))?;
            }
        }
        let Some((_, called)) = started.arguments.positional.first() else { return Ok(()) };
        let key = format!("alias.{}", called.text.to_lowercase());
        let given =
            settings.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(&key)).map(|(_, value)| value);
        let alias = given.or(self.settings.get(&(entry.name.clone(), key.clone()))).cloned();
        match alias {
            // A known subcommand can't be redefined by an alias.
            Some(alias) if !entry.name.contains(' ') => self.run_alias(started, called, &key, &alias),
            _ => Ok(()),
        }
    }

    /// The settings in a command's environment, options and operands. One set by operands is kept for later commands.
    fn settings_of(&mut self, started: &StartedCommand) -> Vec<(String, Spanned)> {
        let arguments = &started.arguments;
        let word = |text: &str| Spanned::new(text, &started.span);
        let mut settings = Vec::new();
        for (name, value) in self.variables.environment().filter_map(|(name, value)| Some((name, value?))) {
            settings.push(match name.strip_prefix("GIT_CONFIG_KEY_") {
                Some(number) => (value.to_owned(), word(&self.value(&format!("GIT_CONFIG_VALUE_{number}")))),
                None => (name.to_owned(), word(value)),
            });
        }
        for (_, setting) in arguments.values.iter().filter(|(role, _)| *role == Role::Setting) {
            let (key, value) = setting.text.split_once(['=', ' ']).unwrap_or_default();
            settings.push((key.to_owned(), setting.with_text(value)));
        }
        if let [.., (Role::Setting, key), (Role::Setting, value)] = arguments.positional.as_slice() {
            let program = arguments.entry.name.split(' ').next().unwrap_or_default().to_owned();
            self.settings.insert((program, key.text.to_lowercase()), value.clone());
            settings.push((key.text.clone(), value.clone()));
        }
        settings
    }

    fn run_alias(
        &mut self,
        started: &StartedCommand,
        called: &Spanned,
        name: &str,
        alias: &Spanned,
    ) -> Limited {
        let at = started.words.iter().skip(1).position(|word| word == called).map_or(0, |at| at + 1);
        let (before, after) = (&started.words[..at], &started.words[at + 1..]);
        let word = |text| alias.with_text(text);
        if let Some(text) = alias.text.strip_prefix('!') {
            let rest = after.iter().map(|word| word.text.clone()).collect();
            return self.in_sh(|shell| shell.evaluate_with(name, &word(text.to_owned()), rest));
        }
        let expansion = shlex::split(&alias.text).unwrap_or_default().into_iter().map(word);
        let words: Vec<_> = before.iter().cloned().chain(expansion).chain(after.iter().cloned()).collect();
        self.in_scope(name, None, |shell| shell.start(&words, &started.span))
    }
}
