#!lua flags=allow-oom
-- Bring a log from format 1 or 2 to format 3, once: each entry's bytes get a key of their own, and its shard a clock.
local log, progress, clock, draft = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local entry_prefix, index_prefix = ARGV[1], ARGV[2]
local SIZE_PER_BYTE = 3 -- about what an entry grows by when it is unpacked

if redis.call('EXISTS', progress) == 0 or redis.call('HSETNX', progress, 'migrated', 3) == 0 then
  return 0
end
-- Whatever an older learner has in hand can no longer be committed.
for _, counter in ipairs({ 'turn', 'archive_turn' }) do
  if redis.call('HEXISTS', progress, counter) == 1 then
    redis.call('HINCRBY', progress, counter, 1)
  end
end

-- An erasure used to leave open decisions in the log, so any that is still pending is carried out again.
redis.call('HDEL', progress, 'erased_to', 'erase_error')

local last = redis.call('HGET', progress, 'counted_to') or '0-0'
local page = redis.call('XRANGE', log, '-', '+', 'COUNT', 100)
while #page > 0 do
  for _, item in ipairs(page) do
    local fields = {}
    for at = 1, #item[2], 2 do
      fields[item[2][at]] = item[2][at + 1]
    end
    last = item[1]
    redis.call('SET', entry_prefix .. last, fields.entry)
    redis.call('PERSIST', index_prefix .. last)
    redis.call('XADD', draft, last, 'count', fields.count, 'window', fields.window,
      'size', SIZE_PER_BYTE * #fields.entry, 'attached', fields.attached)
  end
  redis.call('XTRIM', log, 'MINID', last)
  page = redis.call('XRANGE', log, '(' .. last, '+', 'COUNT', 100)
end
if redis.call('EXISTS', draft) == 1 then
  redis.call('RENAME', draft, log)
end

-- The clock goes on from the latest time that any log of the shard has seen.
local seen_ms = math.max(
  string.match(last, '%d+'), redis.call('HGET', progress, 'read_ms') or 0, redis.call('HGET', clock, 'shard_ms') or 0)
redis.call('HSET', clock, 'shard_ms', seen_ms, 'wall_ms', seen_ms)
return 1
