"""Checks on what operators type."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator

from pools.condor import (
    ATTRIBUTE_NAME,
    is_always_secret,
    is_secret,
    parses,
    pattern_compiles,
    references,
    runaways,
)

MAX_EXPRESSION_LENGTH = 4_000

_HOST = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:\?sock=[\w.-]+)?"
validate_collector = RegexValidator(
    rf"\A{_HOST}(?:[ ,]+{_HOST})*\Z", "Give the collector as HOST or HOST:PORT.", flags=re.ASCII
)

validate_name = RegexValidator(r"\A[^/\x00-\x1f]+\Z", "A name cannot hold a slash or a line break.")


def split_names(names: str) -> list[str]:
    return [name for name in re.split(r"[\s,;]+", names) if name]


def validate_attribute_names(names: str) -> None:
    for name in split_names(names):
        if not ATTRIBUTE_NAME.fullmatch(name):
            raise ValidationError(f"“{name}” is not an attribute name.")
        if is_secret(name):
            raise ValidationError(f"{name} may hold secrets, so the portal never reads it.")


def validate_attribute_name(name: str) -> None:
    if split_names(name) != [name]:
        raise ValidationError("Give one attribute name.")
    validate_attribute_names(name)


def validate_expression(expression: str) -> None:
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValidationError(
            f"An expression can have {MAX_EXPRESSION_LENGTH:,} characters at most."
        )
    if not parses(expression):
        raise ValidationError(
            'This is not a ClassAd expression, such as Owner == "me" && JobStatus == 2.'
        )
    if runaways({"": expression}):
        raise ValidationError(
            "eval(), MY[…], userHome(), userMap() and large nested ads are not allowed."
        )
    validate_attribute_names(" ".join(filter(is_always_secret, references(expression))))


def validate_pattern(pattern: str) -> None:
    if not pattern_compiles(pattern):
        raise ValidationError("This is not a regular expression that HTCondor accepts.")
