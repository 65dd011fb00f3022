-- A replica's heartbeat. It says that the replica is alive, publishes its changes of breakers, and
-- returns those that it has not read. Times are in microseconds, by the server's clock.
--
-- KEYS[1]  the replicas, a sorted set scored by each one's latest heartbeat
-- KEYS[2]  the news, a sorted set of "serial replica change" scored by the serial
-- ARGV[1]  the replica
-- ARGV[2]  the last serial that it has read, or 'leave' to take it out of the fleet
-- ARGV[3]  how many items of news to keep
-- ARGV[4..] its changes
--
-- The reply is "now replicas", followed by the unread items in order.
local replicasKey, newsKey = KEYS[1], KEYS[2]
local replica = ARGV[1]
local lastRead = ARGV[2]
local maxNews = ARGV[3]
local FIRST_CHANGE = 4

local DEAD_AFTER = 5e6   -- A replica that has been silent for this long is no longer counted.
local FROZEN_AFTER = 2e6 -- If all have been silent for this long, it was the server that stood still.
local KEY_LIFETIME_SECONDS = 3600

-- highestScore returns nil for an empty set.
local function highestScore(key)
  local score = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
  return score and tonumber(score)
end

if lastRead == 'leave' then
  redis.call('ZREM', replicasKey, replica)
  return {}
end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

-- After a freeze all replicas seem dead. The first to return gives the others time to do so.
local latestHeartbeat = highestScore(replicasKey)
local wasFrozen = latestHeartbeat and latestHeartbeat < now - FROZEN_AFTER
if wasFrozen and redis.call('ZSCORE', replicasKey, replica) then
  for _, other in ipairs(redis.call('ZRANGE', replicasKey, 0, -1)) do
    redis.call('ZADD', replicasKey, exact(now), other)
  end
end
redis.call('ZADD', replicasKey, exact(now), replica)
redis.call('ZREMRANGEBYSCORE', replicasKey, '-inf', exact(now - DEAD_AFTER))

-- A serial is the time of publishing, unless that would repeat one. Readers use it as both.
local serial = highestScore(newsKey) or 0
for i = FIRST_CHANGE, #ARGV do
  serial = math.max(serial + 1, now)
  redis.call('ZADD', newsKey, exact(serial), exact(serial) .. ' ' .. replica .. ' ' .. ARGV[i])
end
redis.call('ZREMRANGEBYRANK', newsKey, 0, -1 - maxNews)

for _, key in ipairs(KEYS) do
  redis.call('EXPIRE', key, KEY_LIFETIME_SECONDS)
end

local reply = redis.call('ZRANGEBYSCORE', newsKey, '(' .. lastRead, '+inf')
table.insert(reply, 1, exact(now) .. ' ' .. redis.call('ZCARD', replicasKey))
return reply
