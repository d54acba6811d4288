"""Spots private keys and credentials. Only their kind leaves this module, never their value."""

import re
from collections.abc import Iterator

#: Where package managers put other people's files.
_PACKAGED = re.compile(
    r"/(?:site-packages|dist-packages|node_modules|gems|pkgs|pkg/mod|\.cache/uv|\.cargo/registry|\.hex)/"
    r"|/(?:google-cloud-sdk|aws-cli|third_party)/|/Lib/test/"
    r"|/lib(?:64)?/(?:python[\d.]+t?|erlang|elixir|ruby|perl5?|go[\d.-]*)/|^/usr/(?:local/)?(?:share|include|go)/"
)
_SAMPLE = re.compile(r"test|example|sample|dummy|demo|fixture|mock|/docs?/|/man/|readme", re.IGNORECASE)
_SOURCE = re.compile(r"\.(?:pyi?|[cm]?js|ts|map|go|rb|rs|p[lm]|pod|erl|exs?|h|hpp|cc?|cpp|md|rst|html)$|/METADATA$")

# The body tells a key from code that only names the armour. `\\n` is a key inside JSON.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){0,40}"
    rb"(?:[A-Za-z-]{4,20}: [^\n\\]{1,100}(?:\s|\\[rn]){1,40}){0,4}[A-Za-z0-9+/]{40}"
)
#: Each starts with a literal, which makes the search fast.
_TOKENS = {
    "an AWS access key": re.compile(rb"AKIA(?<![A-Za-z0-9+/]AKIA)[A-Z2-7]{16}(?![A-Za-z0-9+/])"),
    "a GitHub token": re.compile(rb"gh[pousr]_[A-Za-z0-9]{36}\b"),
    "a fine-grained GitHub token": re.compile(rb"github_pat_\w{60,}"),
    "a GitLab token": re.compile(rb"glpat-[\w-]{20,}"),
    "a Hugging Face token": re.compile(rb"hf_(?<!\whf_)[A-Za-z0-9]{34}\b"),
    "an NGC key": re.compile(rb"nvapi-[\w-]{60,}"),
    "a Python index token": re.compile(rb"pypi-AgE[\w-]{50,}"),
    "a Slack token": re.compile(rb"xox[abp]-\d{8,}-[\w-]{20,}"),
}
_PLACEHOLDER = re.compile(
    rb"^[$<{%*/]|example|x{5}|\*{3}|\.{3}|your|(?:change|replace)[_-]?(?:me|this)|[_-]here$|placeholder|redacted"
    rb"|^(?:true|false|none|null|pass|password)$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(rb"://[^\s/:@\"']{0,200}:([^\s/@\"']{1,2000})@[\w\[]")
_SECRET_NAME = rb"(?:PASSWORD|PASSWD|TOKEN|SECRET|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)"
_ASSIGNED_VALUE = rb"[\"']?([^\s\"']{6,})"
_ASSIGNMENT = re.compile(_SECRET_NAME + rb"=(?!=)" + _ASSIGNED_VALUE, re.IGNORECASE)
#: Unlike a shell, the readers of .env files allow spaces around the equals sign.
_DOTENV_ASSIGNMENT = re.compile(_SECRET_NAME + rb"[ \t]*=(?:[ \t]+(?!#))?" + _ASSIGNED_VALUE, re.IGNORECASE)
#: The text before TOKEN where that is a tokenizer's word, as in EOS_TOKEN or --pad-token.
_TOKENIZER_WORD = re.compile(
    rb"(?<![a-z0-9])(?:[be]os|eo[dt]|pad|padding|unk|unknown|sep|cls|mask|start|stop|end|special|blank|delimiter)[_-]?$",
    re.IGNORECASE,
)
#: A whole assignment that sets something, and holds no secret.
_SETTING = re.compile(
    rb"""
      token [\s="']+ (?: \d{1,9} | \d*\.[\d.e-]+ | \[\w+\] )              # a count, a price, or [PAD]
    | \w+ [\s="']+ (?: (?:~|\.\.?)/.* | file:.*                            # a path
                     | [\w./-]+ \. (?:pem|key|json|txt|ya?ml)              # a file's name
                     | enabled | disabled | required | optional )         # a switch
    """,
    re.IGNORECASE | re.VERBOSE,
)
#: .env, .env.production, .env-local, prod.env, prod.env.bak, .envrc, .flaskenv, env.list and the like.
_DOTENV = re.compile(r"(?:\.env(?:rc)?|/\.flaskenv|/\.Renviron|/\.secrets|/env\.list)(?:[._~-][^/]*)?$|/\.envs/")
_SHELL_FILES = r"/\.(?:bashrc|bash_profile|profile|zshrc|zshenv|zprofile|(?:ba|z)sh_history)$"
_TEMPLATE = re.compile(r"(?<![a-z])(?:example|sample|template|tmpl|tpl|dist)(?![a-z])[^/]*$", re.IGNORECASE)
#: Digits scattered among letters, which a made-up value such as password123 does not have.
_GENERATED = re.compile(rb"\d[A-Za-z]+\d+[A-Za-z]+\d")
_NETRC_PASSWORD = re.compile(rb"(?m)^[^#\n]{0,500}?\bpassword\s+(\S+)")
#: Files whose purpose is to hold credentials, and how one is written in each.
_CREDENTIAL_FILES = [
    (re.compile(path), value)
    for path, value in (
        (r"/[._]?netrc$|/apt/auth\.conf", _NETRC_PASSWORD),
        (r"/\.pypirc$", re.compile(rb"(?m)^password\s*[=:][ \t]*(\S+)")),
        (r"/\.aws/", re.compile(rb"aws_secret_access_key\s*=[ \t]*(\S+)")),
        (r"/\.docker/config\.json$|/\.dockercfg$|/auth\.json$", re.compile(rb'"(?:auth|identitytoken)":\s*"([^"]+)"')),
        (r"/\.?npmrc$", re.compile(rb"(?m)^[^#;\n]{0,500}?_(?:authToken|auth|password)\s*=[ \t]*(\S+)")),
        (r"/\.kube/config$", re.compile(rb"(?:token|client-key-data): *(\S+)")),
        (r"/kaggle\.json$", re.compile(rb'"key":\s*"([^"]+)"')),
        (r"/gcloud/.*\.json$", re.compile(rb'"refresh_token":\s*"([^"]+)"')),
        (_SHELL_FILES + r"|^/etc/environment$|^/etc/profile\.d/", _ASSIGNMENT),
        (_SHELL_FILES, _URL_PASSWORD),
        (
            r"/(?:pip\.conf|uv\.toml|\.?condarc|\.git-credentials|\.?gitconfig|\.git/config|\.?npmrc"
            r"|direct_url\.json|requirements[^/]*\.txt)$|^/etc/(?:apt/|yum\.repos\.d/|environment$)",
            _URL_PASSWORD,
        ),
    )
]
_ANY_CREDENTIAL_FILE = re.compile("|".join(path.pattern for path, _ in _CREDENTIAL_FILES))
_IN_COMMANDS = {
    "a password in a URL": _URL_PASSWORD,
    "a password or token": _ASSIGNMENT,
    "a login password": re.compile(rb"\w:([^\s\"'|]{1,200})[\"']?\s*\|\s*(?:sudo )?chpasswd"),
    "an authorization header": re.compile(rb"(?i)authorization: *(?:bearer|basic|token) +([^\s\"']{8,})"),
    "a password argument": re.compile(
        rb"(?:--password[ =]|curl [^|;&]{0,200}?(?:-u|--user) +\S{1,99}?:)[\"']?([^\s\"']{2,})"
    ),
}


def worth_reading(path: str) -> bool:
    """False for the code, tests and documentation of installed packages, which are full of sample keys."""
    packaged = _PACKAGED.search(path)
    return not (packaged and (_SOURCE.search(path) or _SAMPLE.search(path, packaged.start())))


def in_file(path: str, content: bytes) -> str | None:
    """The kind of secret that a text file holds."""
    if _PRIVATE_KEY.search(content) or content.startswith(b"PuTTY-User-Key-File-"):
        return "a private key"
    if _PACKAGED.search(path) and not path.endswith("/direct_url.json"):
        return None
    if _ANY_CREDENTIAL_FILE.search(path) and any(
        name.search(path) and _has_value(value, content) for name, value in _CREDENTIAL_FILES
    ):
        return "a credential"
    if _DOTENV.search(path) and not _SOURCE.search(path) and _dotenv_has_value(path, content):
        return "a credential"
    return _token(content)


def in_command(text: str) -> str | None:
    """The kind of secret in a build step, a variable or a label."""
    content = text.encode(errors="replace")
    if _PRIVATE_KEY.search(content):
        return "a private key"
    return _token(content) or next((kind for kind, value in _IN_COMMANDS.items() if _has_value(value, content)), None)


def _token(content: bytes) -> str | None:
    return next((kind for kind, token in _TOKENS.items() if _has_value(token, content)), None)


def _has_value(pattern: re.Pattern[bytes], content: bytes) -> bool:
    return any(_values(pattern, content))


def _dotenv_has_value(path: str, content: bytes) -> bool:
    """A template is full of made-up values, so in one only a value that looks generated counts."""
    values = [*_values(_DOTENV_ASSIGNMENT, content), *_values(_URL_PASSWORD, content)]
    if _TEMPLATE.search(path):
        return any(_GENERATED.search(value) for value in values)
    return bool(values)


def _values(pattern: re.Pattern[bytes], content: bytes) -> Iterator[bytes]:
    """The values that `pattern` finds, without placeholders and settings."""
    for found in pattern.finditer(content):
        value = found[pattern.groups]
        if not _PLACEHOLDER.search(value) and not _is_setting(found):
            yield value


def _is_setting(found: re.Match[bytes]) -> bool:
    """Whether this assigns a tokenizer's word, a count, a path or a switch to a name that ends like a secret's."""
    if found.re not in (_ASSIGNMENT, _DOTENV_ASSIGNMENT):
        return False
    before = found.string[max(0, found.start() - 16) : found.start()]
    if found[0].lower().startswith(b"token") and _TOKENIZER_WORD.search(before):
        return True
    return bool(_SETTING.fullmatch(found[0]))
