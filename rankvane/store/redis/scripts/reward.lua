#!lua
-- Accept each reward once, while its window is open. Returns for each: 0 closed, 1 accepted, 2 a repeat.
-- include clock
local pending, progress, late, clock = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local index_prefix, rewards_prefix = ARGV[1], ARGV[2]
local conversion_window_ms = tonumber(ARGV[3])
local impression_bytes = tonumber(ARGV[4])

local now_ms = shard_time(clock, true)
local outcomes, accepted, totals = {}, {}, { clicks = 0, conversions = 0 }
for at = 5, #ARGV, 6 do
  local id, packed_id = ARGV[at], ARGV[at + 1] -- the entry, as text and as bytes that sort
  local identity = ARGV[at + 2] -- decision, document and type; the last byte is zero for a click
  local impression = ARGV[at + 3] -- how it was shown; empty if the entry had settled
  local value = ARGV[at + 4]
  local click_window_ms, age_ms = tonumber(ARGV[at + 5]), now_ms - string.match(id, '%d+')
  local rewards = rewards_prefix .. id
  local is_click = string.byte(identity, -1) == 0
  local is_late = impression == '' or age_ms > click_window_ms or redis.call('EXISTS', index_prefix .. id) == 0

  if is_late then
    -- Only a conversion can come now, and only on a clicked result, whose record says how it was shown.
    local open = not is_click and age_ms <= conversion_window_ms
    local click = open and redis.call('HGET', rewards, string.sub(identity, 1, -2) .. '\0')
    impression = click and string.sub(click, 1, impression_bytes)
  end

  local outcome = 0
  if impression then
    outcome = 2
    local details = impression .. value .. (is_late and '\1' or '')
    if redis.call('HSETNX', rewards, identity, details) == 1 then
      outcome = 1
      if is_late then
        redis.call('RPUSH', late, struct.pack('<d', now_ms) .. packed_id .. identity .. details)
      end
      accepted[#accepted + 1] = '0'
      accepted[#accepted + 1] = packed_id .. identity .. impression
      local kind = is_click and 'clicks' or 'conversions'
      totals[kind] = totals[kind] + 1
    end
  end
  outcomes[#outcomes + 1] = outcome
end
if #accepted > 0 then
  redis.call('ZADD', pending, unpack(accepted))
end
for kind, total in pairs(totals) do
  if total > 0 then
    redis.call('HINCRBY', progress, kind, total)
  end
end
return outcomes
