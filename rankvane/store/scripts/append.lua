#!lua
-- Log one entry of decisions and open its click window. Returns the entry's id.
local log, books = KEYS[1], KEYS[2]
local ticket_prefix = ARGV[1]
local entry, features, plays, tickets = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local count = ARGV[6] -- how many decisions the entry holds
local window_ms = ARGV[7]
local give_up_ms = tonumber(ARGV[8]) -- by then the worker has answered without it, so it was never shown

local time = redis.call('TIME')
if time[1] * 1000 + time[2] / 1000 > give_up_ms then
  return false
end
local id = redis.call(
  'XADD', log, '*', 'count', count, 'window', window_ms, 'entry', entry, 'features', features, 'plays', plays)
local ms = string.match(id, '%d+')
redis.call('SET', ticket_prefix .. id, tickets, 'PXAT', ms + window_ms)
redis.call('HINCRBY', books, 'decisions', count)
redis.call('HSETNX', books, 'read_ms', ms)
return id
