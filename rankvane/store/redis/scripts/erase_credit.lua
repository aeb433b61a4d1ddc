#!lua flags=allow-oom
-- Blank people's hashes in what experiments keep beside clicks for late conversions.
local progress = KEYS[1]
local people = ARGV[1] -- 8 bytes each
-- The other arguments name hashes of rewards.

for at = 2, #ARGV do
  local stored = redis.call('HGET', ARGV[at], 'credited')
  local credited = stored
  for start = 1, stored and #people or 0, 8 do
    local pattern = string.gsub(string.sub(people, start, start + 7), '[^%w]', function(byte)
      return byte == '\0' and '%z' or '%' .. byte
    end)
    credited = string.gsub(credited, pattern, string.rep('\0', 8))
  end
  if credited ~= stored then
    redis.call('HSET', ARGV[at], 'credited', credited)
    -- A step that has read the hash must not write it back.
    redis.call('HINCRBY', progress, 'turn', 1)
  end
end
