#!lua flags=allow-oom
-- Store a surface unless any has changed since it was read. An operator may need this when Redis is full.
local deployment, surfaces, experiments = KEYS[1], KEYS[2], KEYS[3]
local read_revision, new_revision = ARGV[1], ARGV[2]
local name, surface = ARGV[3], ARGV[4]
local experiment_name, experiment = ARGV[5], ARGV[6] -- only if one changes with it

if redis.call('HGET', deployment, 'revision') ~= read_revision then
  return 0
end
redis.call('HSET', surfaces, name, surface)
if experiment then
  redis.call('HSET', experiments, experiment_name, experiment)
end
redis.call('HSET', deployment, 'revision', new_revision)
return 1
