//! What is known of Python's own constructs and of common libraries.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::classes::Ancestry;
use super::names::last_name;
use crate::affected::model::path;

/// Parts of the names of decorators that keep a function's result, so that later callers do not run it.
pub const CACHING: &[&str] = &["cache", "memo", "lazy", "once", "reify", "singleton"];

/// Decorators that only set the headers by which browsers cache a response.
pub const HEADER_DECORATORS: &[&str] = &["cache_control", "never_cache", "no_cache", "nocache"];

/// Parts of the names of decorators that compile a function, so that Python never runs its body.
pub const COMPILING: &[&str] = &["jit", "vectorize", "kernel", "cfunc", "compile", "cython"];

/// Decorators that neither register what they decorate nor act on a function's annotations.
const PLAIN_DECORATORS: &str = "abstractmethod asynccontextmanager cache cached_property classmethod contextmanager \
    dataclass deleter final fixture getter lru_cache mypyc_attr overload override property runtime_checkable setter \
    staticmethod total_ordering unique";

/// Functions that return a value and have no side effects.
const PURE_FUNCTIONS: &str = "ContextVar Decimal NewType OrderedDict ParamSpec Path TypeVar auto bool bytes compile \
    defaultdict dict field float format frozenset getLogger getenv int join len list max min namedtuple object param \
    partial range set sorted split str timedelta tuple";

const PLAIN_BASES: &str = "ABC ABCMeta BaseException Exception Generic KeyError LookupError OSError RuntimeError \
    TypeError UserWarning DeprecationWarning ValueError object";
const ACTIVE_BASES: &str = "Enum Flag IntEnum IntFlag IsolatedAsyncioTestCase Mapping MutableMapping NamedTuple \
    Protocol Sequence SimpleTestCase StrEnum TestCase TransactionTestCase TypedDict dict int list set str tuple";

/// Packages whose base classes affect only the code that uses a subclass. ORMs are left out, as they register models.
const LOCAL_CLASSES: &str = "click django.core django.forms django.http django.views marshmallow pydantic \
    rest_framework.exceptions rest_framework.permissions rest_framework.serializers wtforms";

/// Methods that libraries call on whatever object they are given.
const PROTOCOL_METHODS: &str = "aclose close fileno flush get items keys read readable readinto readline seek \
    seekable send tell throw values writable write";

/// The names, and the prefixes of names, that a test runner or a framework looks for in a module.
const HOOKS: &str = "__dir__ __getattr__ __path__ __test__ app_name load_tests urlpatterns";
const HOOK_PREFIXES: &str = "collect_ignore handler4 handler5 pytest setUp setup tearDown teardown";

/// Parts of the names of modules whose constants a framework reads.
const SETTINGS: &str = "conf local prod settings";

/// Standard modules that have no side effects when imported.
const STANDARD_MODULES: &str = "abc argparse ast asyncio base64 bisect collections contextlib contextvars copy csv \
    dataclasses datetime decimal email enum errno fnmatch functools glob gzip hashlib heapq hmac html http importlib \
    inspect io itertools json logging math operator os pathlib pickle platform queue random re secrets shlex shutil \
    socket stat string struct subprocess sys tempfile textwrap threading time traceback types typing unicodedata \
    unittest urllib uuid warnings weakref";

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

pub fn is_dunder(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__")
}

pub fn is_hook(name: &str) -> bool {
    is_among(HOOKS, name) || HOOK_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
}

/// Whether Python, a library or a test runner may call a method of this name on a class with no bases.
pub fn is_protocol_method(name: &str) -> bool {
    is_dunder(name) || is_among(PROTOCOL_METHODS, name) || is_hook(name)
}

pub fn is_settings(file: &str) -> bool {
    let stem = path::stem(file);
    (stem != "conftest" && SETTINGS.split(' ').any(|part| stem.contains(part)))
        || path::passes_through(file, &["settings", "config", "conf", "locale"])
}

pub fn is_standard_module(dotted: &str) -> bool {
    is_among(STANDARD_MODULES, dotted.split('.').next().unwrap_or_default())
}

/// Whether a base class from the module `dotted` is known not to register its subclasses.
pub fn has_local_classes(dotted: &str) -> bool {
    let is_within =
        |package| dotted.strip_prefix(package).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    LOCAL_CLASSES.split(' ').any(is_within) || (is_standard_module(dotted) && !dotted.starts_with("unittest"))
}

pub fn base(name: &str) -> Option<Ancestry> {
    let plain = is_among(PLAIN_BASES, name).then_some(Ancestry::Plain);
    plain.or(is_among(ACTIVE_BASES, name).then_some(Ancestry::Active))
}

pub fn is_plain_decorator(decorator: &Expr) -> bool {
    // These options make a fixture apply to tests that do not mention the function's name.
    let widens = |option: &str| matches!(option, "autouse" | "name");
    let has_plain_arguments = decorator.as_call_expr().is_none_or(|call| {
        call.arguments.args.iter().all(is_pure)
            && (call.arguments.keywords.iter())
                .all(|it| it.arg.as_ref().is_some_and(|name| !widens(name)) && is_pure(&it.value))
    });
    has_plain_arguments && last_name(decorator).is_some_and(|name| is_among(PLAIN_DECORATORS, name))
}

/// Whether `test` is `__name__ == "__main__"`.
pub fn is_main_check(test: &Expr) -> bool {
    test.as_compare_expr()
        .is_some_and(|it| last_name(&it.left) == Some("__name__") && *it.ops == [ruff_python_ast::CmpOp::Eq])
}

/// The names that `statement` declares, if that is all it does.
pub fn declared_names(statement: &Stmt) -> Option<Vec<&str>> {
    declared(statement, Purity::default())
}

/// Like `declared_names`, but for a field of a class, whose value may also be an instance of some class.
pub fn declared_fields(statement: &Stmt) -> Option<Vec<&str>> {
    declared(statement, Purity { allows_instances: true, ..Purity::default() })
}

fn declared(statement: &Stmt, mut purity: Purity) -> Option<Vec<&str>> {
    let (targets, value) = match statement {
        Stmt::Assign(it) => (&it.targets[..], Some(&*it.value)),
        Stmt::AnnAssign(it) => (std::slice::from_ref(&*it.target), it.value.as_deref()),
        Stmt::TypeAlias(it) => (std::slice::from_ref(&*it.name), None),
        _ => return None,
    };
    let names = targets.iter().map(|target| Some(target.as_name_expr()?.id.as_str()));
    value.inspect(|value| purity.visit_expr(value));
    if purity.has_effect { None } else { names.collect() }
}

/// Whether evaluating `expression` has no side effects.
pub fn is_pure(expression: &Expr) -> bool {
    let mut purity = Purity::default();
    purity.visit_expr(expression);
    !purity.has_effect
}

#[derive(Default)]
struct Purity {
    allows_instances: bool,
    has_effect: bool,
}

impl Visitor<'_> for Purity {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Lambda(_) => return,
            Expr::Named(_) => self.has_effect = true,
            Expr::Call(call) => {
                let is_class = |name: &str| self.allows_instances && name.starts_with(char::is_uppercase);
                let is_pure =
                    last_name(&call.func).is_some_and(|it| is_among(PURE_FUNCTIONS, it) || is_class(it));
                self.has_effect |= !is_pure;
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}
