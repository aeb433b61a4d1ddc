#!lua flags=allow-oom
-- Apply a learner's writes, all or none. It must run when Redis is full, since it is what frees memory.
local lease, books = KEYS[1], KEYS[2]
local learner = ARGV[1]
local turn = ARGV[2] -- of the books that the writes were worked out from
-- The other arguments are commands, each after its own length. Lua has no rollback, so none of them may fail.

local holder = redis.call('GET', lease)
if (holder and holder ~= learner) or (redis.call('HGET', books, 'turn') or '0') ~= turn then
  return 0
end
redis.call('HINCRBY', books, 'turn', 1)
local at = 3
while at <= #ARGV do
  local last = at + ARGV[at]
  redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return 1
