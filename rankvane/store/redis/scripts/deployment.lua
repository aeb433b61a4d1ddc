#!lua flags=allow-oom
-- Create what all processes share, on an empty Redis.
local deployment, surfaces = KEYS[1], KEYS[2]
local format, secret, revision = ARGV[1], ARGV[2], ARGV[3] -- each used only if there is none yet
local default_name, default_surface = ARGV[4], ARGV[5]

redis.call('HSETNX', deployment, 'format', format)
redis.call('HSETNX', deployment, 'secret', secret)
redis.call('HSETNX', deployment, 'revision', revision)
redis.call('HSETNX', surfaces, default_name, default_surface)
