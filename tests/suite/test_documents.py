import sys

import pytest

from eval_regression import limits
from eval_regression.suite.documents import CannotRead, text_of
from tests.support.documents import document


def test_a_document_that_is_too_large_or_has_no_library_gets_a_remedy(monkeypatch):
    large, other = document("docx", "word " * 100), document("docx", "other")
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 100)
    with pytest.raises(CannotRead, match="use a smaller document"):
        text_of("large.docx", large)

    monkeypatch.setitem(sys.modules, "docx", None)
    monkeypatch.setattr("eval_regression.suite.documents._install_once", lambda: None)
    with pytest.raises(CannotRead, match=r"eval-regression\[documents\]"):
        text_of("other.docx", other)
