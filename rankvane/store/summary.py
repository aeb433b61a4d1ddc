"""What the learner knows about a surface as a whole, apart from its prior."""

import msgspec


class Summary(msgspec.Struct):
    searches: int = 0
    weighted: float = 0
    """`searches` after the discount for people who repeat themselves."""
    named: float = 0
    """The part of `weighted` that had a user or a session."""
    people: int = 0
    rewards: int = 0
    deepest_position: int = 0
    fitted_evidence: int = 0
    """`searches` plus `rewards` when the prior was last fitted."""
    fitted_at_ms: int = 0
    lift_epoch: int = 0
    lift_totals: bytes = b""
    """See `engine.lift`."""
