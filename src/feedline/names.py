"""Paths and URLs as text: what kind each is, and how it is shown without secrets or control codes.

A URL's *name* stands for it in keys, messages and states. It lacks whatever grants access, so it
stays the same when the URL is signed again.
"""

import hashlib
import re
from functools import lru_cache
from urllib.parse import unquote

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# A password may hold `@`, or `/` where it cannot be a port. A lone user name over HTTP is often a
# token, but elsewhere it can be part of the place, as in `abfs://container@account`.
_LOGIN = re.compile(
    r"(?i:(?<=http://)|(?<=https://))[^/?\s]*@"
    r"|(?<=://)[^/?:@\[\s]*:(?:[^/\s]*|(?!\d*[/?])[^@\s]*)@"
    r"|#\w*token=[\w.~%&=+/-]*[\w=-]"
)
# In a sentence, a line number and punctuation may follow a URL.
_QUERY_IN_TEXT = re.compile(r"""\?([^\s"'<>`]+?)(?=(?::\d+)?[:.,;)\]]{0,3}(?:[\s"'<>`]|$))""")
# Parameters that grant access.
_CREDENTIAL = re.compile(
    r".*(?:signature|token|secret|passw|credential|hmac|(?:api|access)[-_]?key).*"
    r"|sign?|jwt|pwd|hdn(?:ts|ea)|o?auth(?:orization|[-_]?key)?",
    re.IGNORECASE,
)
# What S3, Google, CloudFront and Azure put beside a signature: who signed, for what and how long.
_TERMS = re.compile(
    r"x-(?:amz|goog|oss)-.*|googleaccessid|key-pair-id|keyname|policy|exp(?:ir.*)?"
    r"|s(?:[veptris]|rt|pr|ip|dd|es|k[tesv]|[ka]?u?oid|ktid|cid)",
    re.IGNORECASE,
)
_is_credential, _is_term = (lru_cache(256)(each.fullmatch) for each in (_CREDENTIAL, _TERMS))
# Parameters that plainly say which file is meant, and those that are already a digest.
_HARMLESS = re.compile(
    r"(?:id|name|file(?:_?name)?|path|v|version(?:_?id)?|generation|format|size|alt|raw|download)=.*"
    r"|[^=]*=\d{0,5}|(?:[^=]*=)?~[0-9a-f]{16}",
    re.IGNORECASE,
)
# Control codes, line separators, direction overrides, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What a server or a glob would read as something else. The rest is encoded when it is sent.
_URL_ESCAPES = {ord(mark): f"%{ord(mark):02X}" for mark in "%?#+;*[]"}
# What desktops, file servers and Spark leave beside the data, in lower case.
_JUNK = frozenset(
    {
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "_success"),
        *("__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found"),
        "system volume information",
    }
)


def is_remote(path: str) -> bool:
    return _SCHEME.match(path) is not None


def is_http(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def without_query(path: str) -> str:
    """A URL up to its `?`. In a local path, that is a letter like any other."""
    return path.partition("?")[0] if is_remote(path) else path


def escaped(folder: str, name: str) -> str:
    """A file's name below a folder, as a path spells it. Only HTTP needs any escapes."""
    return name.translate(_URL_ESCAPES) if is_http(folder) else name


def unescaped(path: str, name: str) -> str:
    """A part of a path, as it is spelled on the disk."""
    return unquote(name, errors="surrogateescape") if is_http(path) else name


def is_junk(name: str) -> bool:
    """Whether listings leave out a file or folder of this name."""
    return name.startswith(".") or name.lower() in _JUNK


def may_hold_secrets(text: str) -> bool:
    """If not, every URL in the text is its own name."""
    return "?" in text or "@" in text or "#" in text


def name_of(path: str) -> str:
    """A URL without its secrets. A local path is its own name."""
    if not is_remote(path) or not may_hold_secrets(path):
        return path
    if "@" in path or "#" in path:
        path = _LOGIN.sub("", path)
    place, _, query = path.partition("?")
    # Only over HTTP does `?` always begin a query. Elsewhere it may be a wildcard.
    is_query = "=" in query or (query and path[:4].lower() == "http")
    return place + _public_query(query) if is_query else path


def without_secrets(text: str) -> str:
    """The text with each URL in it replaced by its name."""
    if "://" not in text:
        return text
    before, scheme, rest = _LOGIN.sub("", text).partition("://")
    over_http = "http" in text.lower()

    def public(query: re.Match[str]) -> str:
        return _public_query(query[1]) if over_http or "=" in query[1] else query[0]

    return before + scheme + _QUERY_IN_TEXT.sub(public, rest)


def printable(text: str) -> str:
    """One line that is safe to show: no secrets, and escapes for control codes and stray bytes."""
    return _UNPRINTABLE.sub(_escape, without_secrets(text))


def describe_call(function: str, path: str, count: int = 1) -> str:
    """How `explain()` shows a source of `count` files, of which `path` is the first."""
    more = f" and {count - 1:,} more" if count > 1 else ""
    return f'{function}("{printable(name_of(path))}"{more})'


def _public_query(query: str) -> str:
    """Credentials are dropped. An unknown value may be one, or may be all that tells two files
    apart, so it becomes a digest."""
    parameters = [parameter.partition("=") for parameter in query.split("&") if parameter]
    public = [each for each in parameters if not (each[1] and _is_credential(each[0]))]
    signed = len(public) < len(parameters)
    kept = []
    for name, equals, value in public:
        if signed and _is_term(name):
            continue
        if not _HARMLESS.fullmatch(parameter := name + equals + value):
            digest = hashlib.sha256(parameter.encode(errors="surrogatepass")).hexdigest()[:16]
            parameter = f"{name}=~{digest}" if equals else f"~{digest}"
        kept.append(parameter)
    return "?" + "&".join(kept) if kept else ""


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]
