import json
from typing import IO, Any

import webencodings
from django.core.exceptions import ValidationError


def read_text(file: IO[bytes], name: object, max_bytes: int) -> str:
    content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValidationError(f"{name} is too large; the limit is {max_bytes // 2**20} MB.")
    return str(webencodings.decode(content, "utf-8")[0])


def parse_json(text: str, name: object, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise ValidationError(f"{name}, line {line}: invalid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise ValidationError(f"{name}: a value is too large or nested too deeply.") from None
