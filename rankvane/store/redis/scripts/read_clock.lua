#!lua flags=no-writes
-- Read a shard's clock, even while Redis takes no writes. Returns its time, Redis's time and its steps.
-- include clock
local now_ms, wall_ms = shard_time(KEYS[1], false)
return { now_ms, wall_ms, redis.call('HGET', KEYS[1], 'steps') }
