//! Shell functions, and the scopes that they share with aliases and scripts.

use std::rc::Rc;

use super::Interpreter;
use super::variables::{ARGUMENTS, SavedVariables};
use crate::shell::limits::{Limited, STEP_COST};
use crate::shell::syntax::Node;
use crate::text::UNKNOWN;

impl Interpreter<'_> {
    pub(super) fn define(&mut self, name: &str, body: &Rc<Node>) -> Limited {
        self.budget.spend(STEP_COST + name.len())?;
        // If the old definition was never called, analyse it before replacing it. It may come from another branch of an
        // `if`, and so may still be in use.
        if self.uncalled.remove(name) {
            self.call_speculatively(name)?;
        }
        self.functions.insert(name.to_owned(), Rc::clone(body));
        self.uncalled.insert(name.to_owned());
        Ok(())
    }

    /// Runs the functions that the text never calls, since a later tool call may do so.
    pub(super) fn run_uncalled_functions(&mut self) -> Limited {
        while let Some(name) = self.uncalled.pop_first() {
            self.call_speculatively(&name)?;
        }
        Ok(())
    }

    /// Calls a function with unknown arguments, and discards what it sets and prints.
    fn call_speculatively(&mut self, name: &str) -> Limited {
        let start = self.effects.commands.len();
        self.capture(|shell| shell.call(name, vec![UNKNOWN.to_string(); 9]))?;
        self.mark_skippable(self.commands_since(start));
        Ok(())
    }

    /// Runs the function `name`, if there is one that is not running already.
    pub(super) fn call(&mut self, name: &str, arguments: Vec<String>) -> Limited {
        let Some(body) = self.functions.get(name).cloned() else { return Ok(()) };
        self.uncalled.remove(name);
        self.in_scope(name, Some(arguments), |shell| shell.run_via(name, |shell| shell.run(&body)))
    }

    /// Runs `body` with its own positional parameters and locals, unless `name` is running already.
    pub(super) fn in_scope(
        &mut self,
        name: &str,
        arguments: Option<Vec<String>>,
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited {
        if self.call_stack.iter().any(|running| running == name) {
            return Ok(());
        }
        let mut shadowed = SavedVariables::new();
        if let Some(arguments) = arguments {
            self.variables.save(ARGUMENTS, &mut shadowed);
            self.variables.set(ARGUMENTS, arguments);
        }
        self.call_stack.push(name.to_owned());
        self.shadowed.push(shadowed);
        body(self)?;
        self.call_stack.pop();
        let shadowed = self.shadowed.pop().unwrap_or_default();
        self.variables.restore(shadowed);
        Ok(())
    }
}
