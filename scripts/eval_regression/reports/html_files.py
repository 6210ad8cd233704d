"""The files that agents wrote, as report.js shows them and offers them for download."""

import base64
from typing import Any

from eval_regression.documents import is_document
from eval_regression.files import is_binary
from eval_regression.grading.attachments import media_type, text_to_show
from eval_regression.limits import MIB
from eval_regression.reports.html_text import cut

_ALL_BYTES = 48 * MIB
_FILE_BYTES = 8 * MIB
_TEXT_CHARACTERS = 200_000


class Files:
    """One page's room for them. The gravest cases come first, and a case holds each content once."""

    def __init__(self) -> None:
        self._room = _ALL_BYTES
        self._positions: dict[tuple[str, bytes], int] = {}
        self._contents: list[dict[str, Any]] = []

    def position(self, path: str, content: bytes) -> int:
        if (path, content) not in self._positions:
            self._positions[path, content] = len(self._contents)
            self._contents.append({"size": len(content), **self._shown(path, content)})
        return self._positions[path, content]

    def end_case(self) -> list[dict[str, Any]]:
        contents, self._contents, self._positions = self._contents, [], {}
        return contents

    def _shown(self, path: str, content: bytes) -> dict[str, Any]:
        if not content or self._room <= 0:
            return {}
        image = media_type(content) or ("image/svg+xml" if path.lower().endswith(".svg") else None)
        has_text = is_document(path) or not (media_type(content) or is_binary(content))
        shown = {"text": cut(text_to_show(path, content), _TEXT_CHARACTERS)} if has_text else {}
        is_whole = shown.get("text", "").encode(errors="replace") == content
        if len(content) <= _FILE_BYTES and (image or not is_whole):
            shown |= {"data": base64.b64encode(content).decode(), "image": image or ""}
        self._room -= sum(map(len, shown.values()))
        return {**shown, "whole": is_whole}
