#!lua flags=allow-oom
-- Apply a learner's writes, all or none. It must run when Redis is full, since it is what frees memory.
local lease, progress = KEYS[1], KEYS[2]
local learner = ARGV[1]
local counter, turn = ARGV[2], ARGV[3] -- the field that counts such commits, and its value when it was read
-- The other arguments are commands, each after its own length. Lua has no rollback, so none of them may fail.

local holder = redis.call('GET', lease)
if (holder and holder ~= learner) or (redis.call('HGET', progress, counter) or '0') ~= turn then
  return 0
end
local at, allowed = 4, {}
while at <= #ARGV do
  local name, last = ARGV[at + 1], at + ARGV[at]
  if not (allowed[name] or redis.acl_check_cmd(unpack(ARGV, at + 1, last))) then
    return redis.error_reply('NOPERM this user may not run ' .. name)
  end
  at, allowed[name] = last + 1, true
end

redis.call('HINCRBY', progress, counter, 1)
at = 4
while at <= #ARGV do
  local last = at + ARGV[at]
  redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return 1
