-- Writes one replica's part of a client's total for one period, and returns the other replicas' parts.
--
-- KEYS[1]  the total, a hash from each replica to "serial total held written"
-- ARGV[1]  the replica
-- ARGV[2]  the serial number of its part, or 0 if it has none and only reads
-- ARGV[3]  the total of its part
-- ARGV[4]  how much of that is held: only set aside, for attempts in flight
-- ARGV[5]  the lifetime of the key, in seconds
--
-- The reply has two entries for each other replica: its total, and how much of that is held.
local key = KEYS[1]
local replica = ARGV[1]
local serial = ARGV[2]
local total = ARGV[3]
local held = ARGV[4]
local lifetime = ARGV[5]

-- A replica that holds anything writes every few seconds. After this long it is taken to be dead,
-- and what it had set aside counts as spent.
local DEAD_AFTER_SECONDS = 60

local now = redis.call('TIME')[1]
local shouldWrite = serial ~= '0'
local reply = {}
local parts = redis.call('HGETALL', key)
for i = 1, #parts, 2 do
  -- Amounts stay text, because Lua's numbers cannot hold every 64-bit integer.
  local partSerial, partTotal, partHeld, written = string.match(parts[i + 1], '(%S+) (%S+) (%S+) (%S+)')
  if parts[i] == replica then
    -- A write that timed out can arrive after a later one.
    shouldWrite = tonumber(serial) >= tonumber(partSerial)
  else
    local alive = now - written < DEAD_AFTER_SECONDS
    reply[#reply + 1] = partTotal
    reply[#reply + 1] = alive and partHeld or '0'
  end
end

if shouldWrite then
  redis.call('HSET', key, replica, table.concat({serial, total, held, now}, ' '))
  redis.call('EXPIRE', key, lifetime)
end
return reply
