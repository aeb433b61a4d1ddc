#!lua
-- Leave a part of an import for the learner, once. Returns 1 if it did, 0 for a repeat, and -1 if too many wait.
local orders, imported = KEYS[1], KEYS[2]
local part, order = ARGV[1], ARGV[2]
local most_waiting, most_remembered = tonumber(ARGV[3]), tonumber(ARGV[4])

if redis.call('ZSCORE', imported, part) then
  return 0
end
if redis.call('LLEN', orders) >= most_waiting then
  return -1
end
redis.call('RPUSH', orders, order)
redis.call('ZADD', imported, redis.call('TIME')[1], part)
redis.call('ZREMRANGEBYRANK', imported, 0, -most_remembered - 1)
return 1
