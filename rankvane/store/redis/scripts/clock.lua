-- Goes before each script that needs a shard's clock: see `store.log.clock`.
local ANCHOR_MS, LONGEST_GAP_MS = 1000, 60000
local KEPT_STEP_BYTES = 16 * 1000

-- Returns the shard's time, Redis's time, and the number from which ids count within a millisecond.
-- Without `advance` it writes nothing.
local function shard_time(clock, advance)
  local time = redis.call('TIME')
  local wall_ms = time[1] * 1000 + math.floor(time[2] / 1000)
  local anchor = redis.call('HMGET', clock, 'shard_ms', 'wall_ms', 'sequence')
  local gap_ms = wall_ms - (anchor[2] or wall_ms)
  local stepped = gap_ms < 0 or gap_ms > LONGEST_GAP_MS
  -- The anchor is renewed once it is ANCHOR_MS old, so no later time than that has been given out.
  local now_ms = (anchor[1] or wall_ms) + (stepped and ANCHOR_MS or gap_ms)
  -- A restored Redis lives through the same times again, and must not give out the same ids.
  local sequence = stepped and wall_ms % 2 ^ 31 or anchor[3] or 0
  if advance and (stepped or gap_ms >= ANCHOR_MS or not anchor[1]) then
    redis.call('HSET', clock, 'shard_ms', now_ms, 'wall_ms', wall_ms, 'sequence', sequence)
    if stepped then
      local steps = (redis.call('HGET', clock, 'steps') or '') .. struct.pack('<dd', now_ms, wall_ms - now_ms)
      redis.call('HSET', clock, 'steps', string.sub(steps, -KEPT_STEP_BYTES))
    end
  end
  return now_ms, wall_ms, sequence
end
