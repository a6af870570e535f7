"""Which attributes, and which parts of other attributes, are secret."""

import re

MASK = "(hidden)"

_CREDENTIAL = r"passw(?:or)?d|passphrase|secret|cookie|(?:api|access|private|session|auth)[_-]?key"

_SECRET_NAME = re.compile(
    rf"""claim_?id | ^capability$ | ^transfer(?:key|socket)$ | ^_condor_priv | sessioninfo
       | env$ | environment$ | credentials?$ | (?:^|_)(?:pass|pwd)$
       | token(?!subject|issuer|groups|scopes) | {_CREDENTIAL}""",
    re.VERBOSE | re.IGNORECASE,
)

# Group 1 of each pattern stays. No match takes in a lone quote or backslash, so an expression's
# text still parses after masking. Repeats are bounded because the text is anyone's.
_WORD = r"""[^\s"'\\]"""
_QUOTE = r"""(?:'|\\")?"""
_SECRET_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()eyJ[\w-]{8,400}\.[\w-]{8,}\.[\w-]*",  # a JSON web token
        rf"(>#\d+#\d+#)(?:\[[^\]]{{0,400}}\])?{_WORD}+",  # a claim id
        r"""(://[^\s"'\\/:@]{1,100}:)[^\s"'\\/@]{1,200}(?=@)""",  # a password in a URL
        r"""(https?://)[^\s"'\\/:@]{1,200}(?=@)""",  # a token in place of a user
        rf"""((?:token|{_CREDENTIAL})\w{{0,20}}(?:\\?"|'): ?(?:\\?"|'))[^"'\\]+""",  # in JSON
        rf"((?:\bpass(?==)|token|signature|credential|authz|{_CREDENTIAL})\w{{0,20}}={_QUOTE})"
        r"""[^\s"'\\&,]+""",
        rf"((?:(?<![\w-])--?(?:\w{{1,20}}-)?(?:token|{_CREDENTIAL})|\bbearer) {_QUOTE})"
        rf"(?![-=]){_WORD}+",
    )
]
# Either end of a key may lie outside a piece of a file.
_SECRET_OUTPUT = re.compile(
    r"""-----BEGIN[A-Z ]{0,30}PRIVATE\ KEY.*?(?:-----END[A-Z ]{0,40}-----|\Z)
      | \A[A-Za-z0-9+/=\s]*-----END[A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----""",
    re.VERBOSE | re.DOTALL,
)
# One word after the label is a value; more are a message, as in `token: no such file`.
_LABELLED_SECRET = re.compile(
    rf"""((?:token|authorization|{_CREDENTIAL})(?:[_-]?key)?(?::[ \t]+|[ \t]+=[ \t]+|=(?=")))
        (?:"[^"\n]*"|(?:basic\ |bearer\ )?\S+(?=[ \t]*$))""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_MARKS = ("eyJ", ">#", "://", '":')
# Inside a nested ad, a Capability that is a number is a GPU's version, and not a claim id.
_NESTED_ATTRIBUTE = re.compile(r"(?<=[\[;] )(?!capability = \d)(\w+) = ", re.IGNORECASE)


def is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def is_always_secret(name: str) -> bool:
    """For a name in an expression, which may be that of an attribute of a nested ad."""
    return is_secret(name) and name.lower() != "capability"


def mask(text: str) -> str:
    """Hide credentials inside a string."""
    if "=" not in text and " " not in text and not any(map(text.__contains__, _MARKS)):
        return text  # most values, and a poll looks at millions
    for pattern in _SECRET_TEXT:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text


def mask_output(text: str) -> str:
    """Hide credentials in what a program printed, which may be the contents of a key file."""
    text = mask(_SECRET_OUTPUT.sub(MASK, text) if "PRIVATE KEY" in text else text)
    return _LABELLED_SECRET.sub(rf"\g<1>{MASK}", text)


def mask_expression(text: str) -> str:
    """One that holds an ad with a secret attribute is hidden whole."""
    return f'"{MASK}"' if any(map(is_secret, _NESTED_ATTRIBUTE.findall(text))) else mask(text)
