//! What secrets look like, what they are called, and where programs take them.

/// Prefixes of the tokens of well-known services. `eyJ` starts a JSON Web Token.
#[rustfmt::skip]
pub const TOKEN_PREFIXES: &[&str] = &[
    "AGE-SECRET-KEY-", "AIza", "AKIA", "ASIA", "ATATT", "GOCSPX-", "SG.", "dapi", "dckr_pat_", "doo_v1_",
    "dop_v1_", "dp.pt.", "dp.st.", "eyJ", "figd_", "gho_", "ghp_", "ghr_", "ghs_", "ghu_", "github_pat_",
    "gldt-", "glpat-", "glptt-", "glrt-", "glsa_", "gsk_", "hf_", "hvs.", "lin_api_", "nfp_", "npm_", "ntn_",
    "pplx-", "pul-", "pypi-", "r8_", "rk_live_", "rk_test_", "rubygems_", "sbp_", "shpat_", "shpss_", "sk-",
    "sk_live_", "sk_test_", "sntrys_", "sq0atp-", "sq0csp-", "tskey-", "whsec_", "xai-", "xapp-", "xoxa-",
    "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "ya29.",
    "hooks.slack.com/services/", "discord.com/api/webhooks/",
];

/// A name with a part that ends in one of these is for a password, as in `PGPASSWORD`.
pub const PASSWORD_ENDINGS: &[&str] =
    &["password", "passwd", "passphrase", "storepass", "keypass", "sshpass"];

/// A name with a part that ends in one of these is for a secret other than a password.
pub const SECRET_ENDINGS: &[&str] =
    &["secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "credential", "credentials"];

/// These words mark a secret only when they are the whole last part of a name.
pub const SECRET_LAST_PARTS: &[&str] = &["pass", "pwd", "pw", "pat", "auth", "sig", "signature"];

/// These names are common in code and prose, so their value is masked only if it also looks like a secret.
pub const AMBIGUOUS_NAMES: &[&str] = &["auth", "key", "pass", "pat", "sig", "signature", "token"];

/// A name that ends in `key` is for a secret if an earlier part is one of these words, as in `api-key`.
#[rustfmt::skip]
pub const KEY_KINDS: &[&str] = &[
    "access", "account", "admin", "api", "app", "auth", "client", "deploy", "encryption", "license", "master",
    "private", "secret", "service", "session", "signing", "subscription",
];

/// A name with one of these endings describes a secret, and its value is not the secret itself.
#[rustfmt::skip]
pub const ABOUT_A_SECRET: &[&str] = &[
    "count", "dir", "env", "file", "helper", "id", "length", "limit", "name", "path", "stdin", "type", "url",
];

/// HTTP headers whose whole value is secret.
pub const HEADERS: &[&str] = &["Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie"];

/// The authentication schemes that may come before the credentials in one of the [`HEADERS`].
pub const SCHEMES: &[&str] = &["Basic", "Bearer", "Digest", "Token"];

/// Programs or subcommands, each with the options that take a secret although their names do not show it.
///
/// An option such as `"-p"` has its value attached. With a trailing space, the value may also be the next word. With a
/// trailing colon, the value is `user:password`.
pub const PROGRAM_OPTIONS: &[(&[&str], &[&str])] = &[
    (&["mysql", "mysqladmin", "mysqldump", "mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar"], &["-p"]),
    (&["login", "sshpass", "mongo", "mongosh", "mongodump", "mongorestore", "cqlsh"], &["-p "]),
    (&["curl"], &["-u:", "-U:", "--user:", "--proxy-user:", "--cookie ", "-b "]),
    (&["http", "https", "xh"], &["-a:"]),
    (&["redis-cli", "valkey-cli"], &["-a "]),
    (&["sqlcmd", "bcp", "zip", "unzip", "mosquitto_pub", "mosquitto_sub"], &["-P "]),
    (&["ldapadd", "ldapmodify", "ldapsearch", "add-generic-password"], &["-w "]),
    (&["openssl"], &["-k ", "-K ", "-passin ", "-passout "]),
    (&["ssh-keygen"], &["-N ", "-P "]),
    (&["secret", "secrets"], &["-b ", "--body ", "--value ", "--from-literal "]),
    (&["twine"], &["-p "]),
];

/// If a command has one of these words, the text that is piped into the command is a secret.
#[rustfmt::skip]
pub const STDIN_READERS: &[&str] = &[
    "--password-stdin", "--with-token", "--passphrase-fd", "chpasswd", "-S", "login", "secret", "secrets",
];

/// Like [`STDIN_READERS`], but for two words in a row.
pub const STDIN_READER_PAIRS: &[[&str; 2]] =
    &[["env", "add"], ["env", "update"], ["pass", "insert"], ["kv", "put"]];

/// After each pair of words, the command's last operand is a secret if at least this many operands follow.
#[rustfmt::skip]
pub const LAST_OPERANDS: &[([&str; 2], usize)] = &[
    (["cargo", "login"], 1), (["vault", "login"], 1), (["bao", "login"], 1), (["ngrok", "authtoken"], 1),
    (["config", "add-authtoken"], 1), (["wandb", "login"], 1), (["snyk", "auth"], 1),
    (["htpasswd", "-b"], 3), (["htpasswd", "-bc"], 3), (["htpasswd", "-cb"], 3), (["htpasswd", "-bB"], 3),
    (["htpasswd", "-Bb"], 3), (["htpasswd", "-nb"], 2), (["htpasswd", "-bn"], 2), (["htpasswd", "-nbB"], 2),
    (["htpasswd", "-Bbn"], 2), (["openssl", "passwd"], 1),
];
