#!lua flags=allow-oom
-- Mark a learner as alive, or as gone. Returns how many are alive.
local learners = KEYS[1]
local learner = ARGV[1]
local lease_ms = tonumber(ARGV[2]) -- zero when it leaves

local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', learners, now_ms + lease_ms, learner)
redis.call('ZREMRANGEBYSCORE', learners, '-inf', now_ms)
-- Marks from before the clock was stepped back.
redis.call('ZREMRANGEBYSCORE', learners, now_ms + 60000, '+inf')
return redis.call('ZCARD', learners)
