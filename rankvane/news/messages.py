"""The poller and a feed's reader exchange these messages. They are apart so that only the reader loads the parsers."""

import msgspec

from rankvane.contract.events import NewsItem


class Poll(msgspec.Struct):
    """A feed to fetch. `conditions` are the headers that ask for it only if it has changed."""

    url: str
    conditions: dict[str, str] = {}


class Reading(msgspec.Struct):
    """A good poll gives the feed's stories, or none if it is unchanged, and the next poll's conditions."""

    stories: list[NewsItem]
    conditions: dict[str, str]
