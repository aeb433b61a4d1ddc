-- Searches and clicks for wrk, which must run with one thread.
-- Arguments: a file of request bodies, the share of searches that are clicked, and requests a second (0: no limit).
local ffi = require('ffi')
ffi.cdef('typedef struct { long seconds; long microseconds; } moment; int gettimeofday(moment *, void *);')
local moment = ffi.new('moment')
local function now_ms()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) * 1000 + tonumber(moment.microseconds % 1000000) / 1000
end

local bodies, clicks, click_share, people, sent_at = {}, {}, 0, 0, 0
-- Globals, which `done` can read from the thread.
searches, clicked, degraded, refused = 0, 0, 0, 0
search_microseconds = {}

local function post(path, body)
  return 'POST ' .. path .. ' HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: '
    .. #body .. '\r\n\r\n' .. body
end

function init(arguments)
  for line in io.lines(arguments[1]) do
    bodies[#bodies + 1] = line:sub(2)
  end
  click_share = tonumber(arguments[2])
  people = os.time() % 100000 * 1e7
  local rate, due = tonumber(arguments[3]), nil
  if rate > 0 then
    -- Each request takes the next slot of one fixed schedule, however slowly the earlier ones were answered.
    function delay()
      due = (due or now_ms()) + 1000 / rate
      return math.max(due - now_ms(), 0)
    end
  end
end

function request()
  local next_request = table.remove(clicks)
  if not next_request then
    people = people + 1
    local person = string.format('{"user":"u%d","session":"s%d",', people, people)
    next_request = post('/select', person .. bodies[people % #bodies + 1])
  end
  sent_at = now_ms()
  return next_request
end

function response(status, _, body)
  if status == 202 then
    clicked = clicked + 1
  elseif status ~= 200 then
    refused = refused + 1
  elseif body:find('"degraded":true', 1, true) then
    degraded = degraded + 1
  else
    -- This pairs an answer with its request only when there is one connection.
    local took = math.floor((now_ms() - sent_at) * 1000)
    search_microseconds[took] = (search_microseconds[took] or 0) + 1
    searches = searches + 1
    local id = math.random() < click_share and body:match('"decision_id":("[^"]+")')
    if id then
      -- Position 1 to 10, with the top ones the likeliest.
      local position = math.floor(11 ^ math.random())
      for document in body:match('"results":(%b[])'):gmatch('"[^"]+"') do
        position = position - 1
        if position == 0 then
          clicks[#clicks + 1] = post('/click', '{"decision_id":' .. id .. ',"document":' .. document .. '}')
        end
      end
    end
  end
end

local the_thread
function setup(thread)
  the_thread = thread
end

function done(summary, latency)
  local times, median, below = the_thread:get('search_microseconds'), -1, 0
  local total = the_thread:get('searches')
  while below < total / 2 and median < 1e7 do
    median = median + 1
    below = below + (times[median] or 0)
  end
  local errors = summary.errors
  print(string.format(
    '{"seconds":%f,"searches":%d,"clicks":%d,"degraded":%d,"refused":%d,"broken":%d,"search_median_ms":%f,"p99_ms":%f}',
    summary.duration / 1e6, total, the_thread:get('clicked'), the_thread:get('degraded'), the_thread:get('refused'),
    errors.connect + errors.read + errors.write + errors.timeout, median / 1000, latency:percentile(99) / 1000
  ))
end
