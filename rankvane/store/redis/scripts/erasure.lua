#!lua flags=allow-oom
-- Record a request to erase a person, even when Redis is full. Returns its id.
local erasures = KEYS[1]
local request, kept = ARGV[1], ARGV[2]

return redis.call('XADD', erasures, 'MAXLEN', '~', kept, '*', 'request', request)
