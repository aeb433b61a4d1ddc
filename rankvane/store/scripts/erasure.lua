#!lua flags=allow-oom
-- Record a request to erase a person, even when Redis is full. Returns its id.
local erasures = KEYS[1]
local field, person = ARGV[1], ARGV[2]

return redis.call('XADD', erasures, '*', field, person)
