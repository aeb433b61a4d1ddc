#!lua
-- Log one entry of decisions and open its click window. Returns the entry's id.
local log, books = KEYS[1], KEYS[2]
local staged = KEYS[3] -- holds the entry's attachment, which is too large to pass through Lua quickly
local ticket_prefix, attachment_prefix = ARGV[1], ARGV[2]
local entry, tickets = ARGV[3], ARGV[4]
local count = ARGV[5] -- how many decisions the entry holds
local attached = ARGV[6] -- how many bytes are staged
local window_ms = ARGV[7]
local give_up_ms = tonumber(ARGV[8]) -- by then the worker has answered without it, so it was never shown

local time = redis.call('TIME')
if time[1] * 1000 + time[2] / 1000 > give_up_ms or (attached ~= '0' and redis.call('PERSIST', staged) == 0) then
  return false
end
local id = redis.call('XADD', log, '*', 'count', count, 'window', window_ms, 'entry', entry, 'attached', attached)
if attached ~= '0' then
  redis.call('RENAME', staged, attachment_prefix .. id)
end
local ms = string.match(id, '%d+')
redis.call('SET', ticket_prefix .. id, tickets, 'PXAT', ms + window_ms)
redis.call('HINCRBY', books, 'decisions', count)
redis.call('HSETNX', books, 'read_ms', ms)
return id
