#!lua flags=allow-oom
-- Run one small command that an erasure or a report of a fault needs, even when Redis is full.
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
