#!lua
-- Leave a part of an import for the learner, once. `command` lacks the part's first `skipped` searches, and `ids` names
-- the part up to each search that it has, so the last is the part's own.
-- Returns how many searches had come before, or -1 if too many commands wait. Only if that is `skipped` was it left.
local commands, imported = KEYS[1], KEYS[2]
local command, skipped = ARGV[1], tonumber(ARGV[2])
local most_waiting, most_remembered = tonumber(ARGV[3]), tonumber(ARGV[4])
local ids = { unpack(ARGV, 5) }

local known = redis.call('ZMSCORE', imported, unpack(ids))
for at = #ids, 1, -1 do
  if known[at] then
    return skipped + at
  end
end
if redis.call('LLEN', commands) >= most_waiting then
  return -1
end
redis.call('RPUSH', commands, command)
redis.call('ZADD', imported, redis.call('TIME')[1], ids[#ids])
redis.call('ZREMRANGEBYRANK', imported, 0, -most_remembered - 1)
return skipped
