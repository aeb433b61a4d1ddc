#!lua
-- Append the stories that have not been seen. Returns how many those were.
local news, seen = KEYS[1], KEYS[2]
local kept_stories, kept_identities = ARGV[1], tonumber(ARGV[2])
local old = ARGV[3] -- 1 for a feed's back numbers
-- The other arguments come in threes: two identities, either of which makes a story a repeat, and the text.

local now, added = redis.call('TIME')[1], 0
for at = 4, #ARGV, 3 do
  local known = redis.call('ZSCORE', seen, ARGV[at]) or redis.call('ZSCORE', seen, ARGV[at + 1])
  redis.call('ZADD', seen, now, ARGV[at], now, ARGV[at + 1])
  if not known then
    redis.call('XADD', news, 'MAXLEN', '~', kept_stories, '*', 'old', old, 'text', ARGV[at + 2])
    added = added + 1
  end
end
redis.call('ZREMRANGEBYRANK', seen, 0, -kept_identities - 1)
return added
