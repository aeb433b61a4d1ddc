"""Awkward features: sparse ones, and a name full of control characters."""

HOSTILE = "a\x1b]0;title\x07\x7f\x9b2\u202e\u2066b"


def tagged(size, tags, first=0):
    return [{"id": at, "features": {f"tag{first + at}-{n}": n + 1 for n in range(tags)}} for at in range(size)]
