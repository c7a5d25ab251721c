use proptest::prelude::*;

use super::mask;

/// Checks that exactly the text between `«` and `»` is masked.
#[track_caller]
fn check(marked: &str) {
    let pieces = || marked.split(['«', '»']);
    let starred = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.to_owned(),
        _ => "*".repeat(piece.len()),
    };
    assert_eq!(mask(&pieces().collect::<String>()), pieces().enumerate().map(starred).collect::<String>());
}

#[test]
fn a_value_with_a_secret_name_is_masked() {
    [
        "API_TOKEN=«abc» make && PGPASSWORD='«a b$c»' psql",
        r#"export DB_PASS="«pä\"ss»"; ls"#,
        "STRIPE_KEY=«x» SECRET_KEY_BASE=«y» MYSQL_PWD=«z»",
        "deploy --password «hunter» --api-key=«k» --client-secret '«s»' --verbose",
        r#"{"user": "dev", "accessToken": "«abc»", "x-api-key":"«k»"}"#,
        r#"curl -d "{\"password\": \"«abc»\"}" localhost"#,
        "db:\n  password: «hunter»\n  port: 5432",
        r#"config["secret"] = '«abc»'"#,
        "curl 'https://example.com/?access_token=«abc»&page=2'",
        "token=«abc» token: «a1b2c3d4» my key is «a1b2c3d4»",
        "Server=db;Password=«abc»;Database=app",
        "aws configure set aws_secret_access_key «abc/def»",
        "npm config set //example.com/:_authToken «a1b2c3d4»",
        "my password is «swordfish» and the token is «a1b2c3d4»",
        "ALTER USER dev WITH PASSWORD '«abc»'; CREATE USER dev IDENTIFIED BY '«abc»'",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_secret_given_to_a_program_is_masked() {
    [
        "mysql -u root -p«hunter» app; mkdir -p build",
        "mysql -p app",
        "docker login -u dev -p «hunter» && docker run -p 80:80 app",
        "sshpass -p '«a b»' true",
        "curl -u dev:«hunter» \\\n --user=dev:«hunter» localhost",
        "redis-cli -a «hunter» ping",
        "echo «hunter» | docker login --password-stdin",
        "echo «'a b'» | sudo -S true",
        "echo $TOKEN | gh auth login --with-token",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn credentials_in_headers_and_urls_are_masked() {
    [
        "curl -H 'Authorization: Bearer «abc»' -H \"cookie: «a=b; c=d»\" localhost",
        r#"{"Authorization": "Basic «ZGV2OmFiYw==»"}"#,
        "git clone https://dev:«p@ss»@example.com/app.git",
        "git clone https://«0123456789abcdef0123»@example.com/app.git",
        "redis://:«abc»@localhost:6379",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_secret_is_known_by_its_place_in_a_command_or_a_document() {
    [
        "git clone https://«Zq1xV9mK2pL7wR4»@example.com/a/b",
        "echo «abc» | gh secret set FOO",
        "echo «-n abc» | wrangler secret put API_KEY",
        "echo «abc» | vercel env add API_KEY production",
        "cargo login «abc» && vault login -no-print '«a b»' 2>&1",
        "htpasswd -b file dev «abc»; htpasswd -b file dev",
        "- name: DB_PASSWORD\n  value: «abc»\n- name: PORT\n  value: 80",
        "db:\n  password: |\n    «abc»\n«    def»\n  port: 5432",
        "<user>dev</user><password>«abc»</password>",
        "usage: login <token> [<name>]",
        "echo no secret here",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_secret_with_a_known_shape_is_masked() {
    for prefix in super::TOKEN_PREFIXES {
        check(&format!("use {prefix}«0123456789ABCDEFghij» here"));
    }
    check(r"printf 'a\nghp_«0123456789ABCDEFghij»'");
    check("https://hooks.slack.com/services/«T0000000/B0000000/XXXXXXXX» next");
    check("eyJ«hbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln» é");
    check("-----BEGIN RSA PRIVATE KEY-----\n«abc»\n«def»\n-----END RSA PRIVATE KEY-----\nafter");
    check("-----BEGIN PRIVATE KEY-----\n«cut sho»");
}

#[test]
fn ordinary_text_is_left_alone() {
    [
        "git push --force origin main && cat /etc/passwd",
        "TOKEN=$(cat file) PASSWORD=\"$OTHER\" SECRET= rm -rf build",
        "curl -H \"Authorization: Bearer $TOKEN\" https://dev:$PASS@example.com",
        "grep -rn token src/v2/auth.rs",
        "psql --no-password app --password-file secrets.txt max_tokens=100 sort_key=name",
        "git clone ssh://git@example.com:22/app.git",
        "npm_config_registry_setting=1 sk-learn-is-not-a-token-at-all",
        "the token is expired; fix auth::token::parse",
        "PWD=/srv GIT_AUTHOR_NAME=dev",
        r#"read -p "Password: " word && rm -rf "$word""#,
        "assert token == 'plus'; Parsed { token: Ident(x1), key: name }; sort(key=len)",
    ]
    .into_iter()
    .for_each(check);
}

/// A scan that took quadratic time would need hours for these texts.
#[test]
fn repeated_near_misses_are_passed_in_one_go() {
    for piece in
        ["-u,", "key:", "sk-.", "a://", "token ", "'", "Bearer ", "Cookie:$", "echo ", "KEY BLOCK----- "]
    {
        let text = format!("curl {}", piece.repeat(100_000));
        assert_eq!(mask(&text).len(), text.len());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn masking_only_ever_turns_bytes_into_stars(
        text in r#"(token|key|password|curl|-u|mysql|-p|echo|-S|is|Cookie|Bearer|://|sk-|A1|é|[ =:@|;$"'\\\n]){0,24}"#
    ) {
        let masked = mask(&text);
        prop_assert_eq!(masked.len(), text.len());
        prop_assert!(masked.bytes().zip(text.bytes()).all(|(new, old)| new == old || new == b'*'));
    }
}

#[test]
fn a_masked_secret_keeps_its_length() {
    assert_eq!(mask("API_TOKEN=abc123 make deploy"), "API_TOKEN=****** make deploy");
}
