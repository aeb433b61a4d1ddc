#!lua flags=allow-oom
-- Take or keep a shard's lease, or give it up. Returns 1 if the caller now holds it.
local lease = KEYS[1]
local learner = ARGV[1]
local lease_ms = tonumber(ARGV[2]) -- zero gives it up

local holder = redis.call('GET', lease)
if holder and holder ~= learner then
  -- A clock that was stepped back would lengthen a dead learner's lease.
  if lease_ms > 0 then
    redis.call('PEXPIRE', lease, lease_ms, 'LT')
  end
  return 0
end
if lease_ms == 0 then
  redis.call('DEL', lease)
  return 0
end
-- Renewing on every step would only fill the append-only file.
if redis.call('PTTL', lease) < lease_ms * 0.75 then
  redis.call('SET', lease, learner, 'PX', lease_ms)
end
return 1
