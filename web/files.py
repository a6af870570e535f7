from typing import IO

import webencodings
from django.core.exceptions import ValidationError


def read_text(file: IO[bytes], name: object, max_bytes: int) -> str:
    content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValidationError(f"{name} is too large; the limit is {max_bytes // 2**20} MB.")
    return str(webencodings.decode(content, "utf-8")[0])
