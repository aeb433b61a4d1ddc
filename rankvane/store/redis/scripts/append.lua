#!lua
-- Log one entry of decisions and open its click window. Returns the entry's id.
-- include clock
local log, progress, clock = KEYS[1], KEYS[2], KEYS[3]
local staged = KEYS[4] -- holds the entry's attachment, which is too large to pass through Lua quickly
local entry_prefix, index_prefix, attachment_prefix = ARGV[1], ARGV[2], ARGV[3]
local entry, impression_index = ARGV[4], ARGV[5]
local count = ARGV[6] -- how many decisions the entry holds
local size, attached = ARGV[7], ARGV[8] -- the bytes of the entry and of what is staged, once they are unpacked
local window_ms = ARGV[9]
local give_up_ms = tonumber(ARGV[10]) -- by then the worker has answered without it, so it was never shown

local now_ms, wall_ms, sequence = shard_time(clock, true)
if wall_ms > give_up_ms or (attached ~= '0' and redis.call('PERSIST', staged) == 0) then
  return false
end

local fields = { 'count', count, 'window', window_ms, 'size', size, 'attached', attached }
local id = redis.pcall('XADD', log, now_ms .. '-' .. sequence, unpack(fields))
if id.err then
  id = redis.pcall('XADD', log, now_ms .. '-*', unpack(fields))
end
if id.err then
  -- Redis's clock went back by less than the anchor's age, so the log's last entry is later than now.
  local info = redis.call('XINFO', 'STREAM', log)
  for at = 1, #info, 2 do
    now_ms = info[at] == 'last-generated-id' and string.match(info[at + 1], '%d+') or now_ms
  end
  id = redis.call('XADD', log, now_ms .. '-*', unpack(fields))
end
if attached ~= '0' then
  redis.call('RENAME', staged, attachment_prefix .. id)
end
redis.call('MSET', entry_prefix .. id, entry, index_prefix .. id, impression_index)
redis.call('HINCRBY', progress, 'decisions', count)
redis.call('HSETNX', progress, 'read_ms', now_ms)
return id
