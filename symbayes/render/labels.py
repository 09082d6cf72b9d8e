"""Labels for numbered equations."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Callable

from symbayes.render.style import Style


def labels(style: Style, content: object) -> Callable[[], str] | None:
    """A source of labels. Without a prefix from the author they are made from the content, so that they do not clash."""
    if not style.numbered:
        return None
    prefix = (
        re.sub(r"[^A-Za-z0-9:.-]+", "-", style.label) or "sb:" + hashlib.sha256(repr(content).encode()).hexdigest()[:8]
    )
    return (f"{prefix}:{k}" for k in itertools.count(1)).__next__
