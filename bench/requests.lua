-- For wrk. Sends the requests in a file, one a line: a path, and perhaps a tab and a cookie.
-- With a second argument it also keeps each distinct reply, and writes those there.

local requests, position, threads = {}, 0, {}

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  for line in io.lines(args[1]) do
    local path, cookie = line:match("([^\t]*)\t?(.*)")
    local headers = { ["User-Agent"] = "Acme/2.1.0 Sparkle/2.7.0", Cookie = cookie ~= "" and cookie or nil }
    requests[#requests + 1] = wrk.format("GET", path, headers)
  end
  -- A short run does not get through them all, so each starts somewhere else.
  position = os.time() * 7919 % #requests
  replies, destination = {}, args[2]
  if not destination then
    response = nil
  end
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function response(_, _, body)
  replies[body] = true
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.bytes, summary.duration, latency:percentile(99), failed)
  if threads[1]:get("destination") then
    local file = assert(io.open(threads[1]:get("destination"), "w"))
    for body in pairs(threads[1]:get("replies")) do
      file:write(body, "\0")
    end
    file:close()
  end
end
