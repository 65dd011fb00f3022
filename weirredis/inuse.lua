-- Adds one replica's latest traffic to a quota's log of the last minute, and reads what all replicas have
-- in use. It changes nothing that ledger.lua keeps, so a replica that only looks has no effect on the others.
--
-- KEYS[1..3]  the state, the leases and the log of ledger.lua
-- KEYS[4]     the last minute, a hash from each Unix second to its cost in each unit
-- ARGV[1]     the index of the daily meter, from 0
-- ARGV[2]     how long spending stays in its window, in milliseconds
-- ARGV[3..]   the traffic: each an age in milliseconds, and then a cost in each unit
--
-- The reply has two lists. The first is the time, the leases, what has left the daily window since
-- ledger.lua last ran, and the minute's cost in each unit. The second is ledger.lua's books.
local stateKey, leasesKey, logKey, minuteKey = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local dailyMeter = tonumber(ARGV[1])
local dailySpan = tonumber(ARGV[2])
local FIRST_TRAFFIC = 3

local NUM_UNITS = 5
local METER_STRIDE = 1e13 -- as in ledger.lua
local MINUTE_SECONDS = 60

local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000

for i = FIRST_TRAFFIC, #ARGV do
  local traffic = parseNumbers(ARGV[i])
  local second = exact(math.floor((now - traffic[1]) / 1000))
  local cost = parseNumbers(redis.call('HGET', minuteKey, second))
  for unit = 1, NUM_UNITS do
    cost[unit] = (cost[unit] or 0) + traffic[unit + 1]
  end
  redis.call('HSET', minuteKey, second, formatNumbers(cost))
  redis.call('EXPIRE', minuteKey, MINUTE_SECONDS)
end

local minute = {0, 0, 0, 0, 0}
local seconds = redis.call('HGETALL', minuteKey)
for i = 1, #seconds, 2 do
  if time[1] - seconds[i] >= MINUTE_SECONDS then
    redis.call('HDEL', minuteKey, seconds[i])
  else
    for unit, amount in ipairs(parseNumbers(seconds[i + 1])) do
      minute[unit] = minute[unit] + amount
    end
  end
end

local expired = 0
local base = dailyMeter * METER_STRIDE
for _, bin in ipairs(redis.call('ZRANGEBYSCORE', logKey, exact(base), exact(base + now - dailySpan))) do
  expired = expired + parseNumbers(bin)[2]
end

local leases = redis.call('ZCOUNT', leasesKey, '(' .. exact(now), '+inf')
local books = redis.call('HGET', stateKey, 'books') or ''
return {formatNumbers({now, leases, expired, unpack(minute)}), books}
