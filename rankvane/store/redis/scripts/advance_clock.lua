#!lua flags=allow-oom
-- Keep a shard's clock going while it has no searches.
-- include clock
return (shard_time(KEYS[1], true))
