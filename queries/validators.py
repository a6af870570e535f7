from urllib.parse import quote_plus

from django.core.exceptions import ValidationError

from pools.condor import querying
from pools.validators import MAX_EXPRESSION_LENGTH, validate_attribute_name

MAX_ATTRIBUTES = 30
# A URL holds the whole query, and web servers take about 8,000 characters of one.
MAX_CONSTRAINT_IN_URL, MAX_NAMES_IN_URL = 5_000, 1_000
OWN_COLUMNS = ("schedd", "job_id", "jobs", "slot", "slots")


class ConstraintError(ValidationError):
    """`parts` are the text before the fault, the fault itself, and the text after it."""

    def __init__(self, message: str, parts: tuple[str, str, str]) -> None:
        super().__init__(message)
        self.parts = parts


def validate_constraint(text: str) -> None:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValidationError(
            f"A constraint can have {MAX_EXPRESSION_LENGTH:,} characters at most."
        )
    if len(quote_plus(text, errors="replace")) > MAX_CONSTRAINT_IN_URL:
        raise ValidationError("This constraint is too long to fit in a URL. Shorten it.")
    if fault := querying.find_fault(text):
        message, start, end = fault
        raise ConstraintError(message, (text[:start], text[start:end], text[end:]))


def validate_columns(names: list[str]) -> None:
    if len(names) > MAX_ATTRIBUTES:
        raise ValidationError(f"Name {MAX_ATTRIBUTES} attributes at most.")
    if len(" ".join(names)) > MAX_NAMES_IN_URL:
        raise ValidationError(f"These names can have {MAX_NAMES_IN_URL:,} characters in all.")
    for at, name in enumerate(names):
        validate_attribute_name(name)
        if name in OWN_COLUMNS:
            raise ValidationError(
                f"“{name}” is a column of the portal's own. For an attribute of that name, "
                f"write {name.capitalize()}."
            )
        if name.lower() in map(str.lower, names[:at]):
            raise ValidationError(f"{name} is named twice.")
