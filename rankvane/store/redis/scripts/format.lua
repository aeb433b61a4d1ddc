#!lua flags=allow-oom
-- Raise the state's format, which stops older releases. Until `migrating` is cleared, this release waits too.
local deployment = KEYS[1]
local format, revision = tonumber(ARGV[1]), ARGV[2]
local finished = ARGV[3] == '1'

if finished then
  redis.call('HDEL', deployment, 'migrating')
elseif tonumber(redis.call('HGET', deployment, 'format')) < format then
  redis.call('HSET', deployment, 'format', format, 'migrating', 1, 'revision', revision)
end
