-- The books of one quota, on the server's clock. This is admit.Memory in Lua, with leases for slots
-- and a line in which replicas wait their turn. Times are in milliseconds.
--
-- KEYS: state (hash), leases (sorted by expiry), log (the bins of every window, sorted by meter and end)
-- ARGV: configured rules, learned rules, their version, their JSON or '', floor of each bucket or '',
--       leases to renew, replica, its new lease or '' to take nothing, cost, then the amendments
local state, leases, log = KEYS[1], KEYS[2], KEYS[3]
local LEASE, POLL, LONGEST_POLL, GRACE = 10000, 20, 1000, 100
local LONGEST_RAMP, RAMP_STEPS, EPSILON = 2000, 4, 1e-6
local GUESSED, STATED, METERS, UNITS, TOKENS, REQUESTS = 4, 6, 10, 5, 3, 2

local function numbers(text)
  local list = {}
  for word in string.gmatch(text or '', '%S+') do list[#list + 1] = tonumber(word) end
  return list
end
local function exact(n) return string.format('%.17g', n) end
local function words(list)
  local out = {}
  for i, n in ipairs(list) do out[i] = exact(n) end
  return table.concat(out, ' ')
end

local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local stored = redis.call('HMGET', state, 'books', 'version', 'learned', 'line')

local version, learned, json = tonumber(stored[2]) or 0, ARGV[2], ''
if version > tonumber(ARGV[3]) then
  learned, json = stored[3], redis.call('HGET', state, 'json')
elseif version < tonumber(ARGV[3]) and ARGV[4] ~= '' then
  version = tonumber(ARGV[3])
  redis.call('HSET', state, 'version', ARGV[3], 'learned', learned, 'json', ARGV[4])
end

-- Each half of the rules is its slots, then seven numbers a meter.
local meters, slots, lifetime = {}, 0, 15 * 60000
for _, text in ipairs({ARGV[1], learned}) do
  local r = numbers(text)
  if r[1] > 0 and (slots == 0 or r[1] < slots) then slots = r[1] end
  for i = 2, #r, 7 do
    meters[#meters + 1] = {unit = r[i] + 1, limit = r[i + 1], rate = r[i + 2], burst = r[i + 3], spare = r[i + 4],
      period = r[i + 5], span = r[i + 6], base = #meters * 1e13}
    if r[i + 1] > 0 then lifetime = math.max(lifetime, 1.1 * r[i + 5]) end
  end
end

local books = numbers(stored[1])
local born, at, number, closed, rampEnd = books[1] or math.floor(now), books[2] or now, books[3] or 0, books[4] or 0, books[5] or 0
now = math.max(now, at)

local function amountOf(member) return tonumber(string.match(member, '%S+$')) end
local function bins(m, from, to) return redis.call('ZRANGEBYSCORE', log, exact(m.base + from), exact(m.base + to), 'WITHSCORES') end

-- note changes the bin that holds a time, which is made only if the time is now.
local function note(m, t, delta)
  local width = m.period / 600
  local ending = math.ceil((math.floor(t / width) + 1) * width)
  local old = bins(m, ending, ending)[1]
  if not old and t ~= now then return end
  local before = old and amountOf(old) or 0
  local after = math.max(0, before + delta)
  if old then redis.call('ZREM', log, old) end
  redis.call('ZADD', log, exact(m.base + ending), words({m.base + ending, after}))
  m.logged = m.logged + after - before
end

local floor, evicted = numbers(ARGV[5]), redis.call('EXISTS', log) == 0
for i, m in ipairs(meters) do
  m.used, m.spent, m.read, m.logged = books[4 * i + 2] or 0, books[4 * i + 3] or 0, books[4 * i + 4] or 0, books[4 * i + 5] or 0
  m.used = m.used - (now - at) * m.rate
  if m.used < 0 and m.limit > 0 and i >= STATED then m.spent = m.spent - m.used end
  m.used = m.limit > 0 and math.max(m.used, floor[i] or 0) or 0
  if evicted then m.logged = 0 end
  if m.logged > 0 then
    local gone = (m.limit > 0 and m.span > 0) and now - m.span or 1e13 - 1
    local old = bins(m, 0, gone)
    for j = 1, #old, 2 do m.logged = m.logged - amountOf(old[j]) end
    if #old > 0 then redis.call('ZREMRANGEBYSCORE', log, exact(m.base), exact(m.base + gone)) end
    if m.logged < EPSILON then m.logged = 0 end
  end
end

local function level(m, left, raise)
  local used = m.burst - math.min(math.max(left, 0), m.burst)
  if used > m.used or raise and (m.unit ~= REQUESTS or m.period > 60000) then m.used = used end
end

for lease in string.gmatch(ARGV[6], '%S+') do redis.call('ZADD', leases, exact(now + LEASE), ARGV[7] .. ':' .. lease) end

-- An amendment is: lease to release or 0, books, time and number of the receipt, pause, drain, refused,
-- a delta for each unit, then for each stated meter what remains (or -1) and what was spent by then.
for n = 10, #ARGV do
  local a = numbers(ARGV[n])
  local ours = a[2] == born
  if a[1] > 0 then redis.call('ZREM', leases, ARGV[7] .. ':' .. exact(a[1])) end
  if a[5] > 0 and now + a[5] > closed then
    closed = now + a[5]
    rampEnd = math.max(rampEnd, closed + math.min(a[5], LONGEST_RAMP))
  end
  for i, m in ipairs(meters) do
    local delta = ours and a[7 + m.unit] or 0
    m.spent = m.spent + delta
    if m.limit > 0 and delta ~= 0 then
      m.used = math.max(0, m.used + delta)
      if m.span > 0 then note(m, a[3], delta) end
    end
    if a[6] == 1 and i >= GUESSED and i < STATED then level(m, 0, false) end
    if i >= STATED and m.limit > 0 and ours then
      local left, spent = a[8 + UNITS + 2 * (i - STATED)], a[9 + UNITS + 2 * (i - STATED)]
      if left >= 0 and a[7] == 1 then
        m.read = math.max(m.read, a[4])
        level(m, left, false)
      elseif left >= 0 and a[4] > m.read then
        m.read = a[4]
        level(m, left + (now - a[3]) * m.rate - (m.spent - spent), true)
      end
    end
  end
end

-- waitFor returns the time until n can be taken after so much more has been.
local function waitFor(m, n, ahead)
  local wait, over = 0, m.used + ahead - math.max(0, m.burst - m.spare - n)
  if over > EPSILON then wait = over / m.rate end
  over = m.logged + ahead + n - m.limit
  if m.span > 0 and over > EPSILON then
    local all = bins(m, 0, 1e13 - 1)
    for j = 1, #all, 2 do
      if over <= EPSILON then break end
      over = over - amountOf(all[j])
      wait = math.max(wait, all[j + 1] - m.base + m.span - now)
    end
  end
  return wait
end

local granted, wait, firm, inFlight = 0, 0, 0, 0
if ARGV[8] ~= '' then
  local cost = numbers(ARGV[9])
  firm = math.max(0, closed - now)
  for _, m in ipairs(meters) do
    if m.limit > 0 then m.wait = waitFor(m, cost[m.unit], 0) end
    if m.limit > 0 and m.unit < TOKENS then firm = math.max(firm, m.wait) end
  end

  -- Whoever frees a slot would otherwise always be the first to ask for it. So a replica that is
  -- turned away joins a line, and is owed its cost by those behind it for as long as it keeps asking.
  -- One that will ask long after the quota opens, as when a limit has been raised, loses its place.
  local ahead, line, place = {0, 0, 0, 0, 0}, {}, nil
  for replica, claim in string.gmatch(stored[4] or '', '(%S+) ([^;]+);') do
    local c = numbers(claim)
    if replica == ARGV[7] then
      place = #line + 1
    elseif c[1] > now and c[1] <= now + firm + LONGEST_POLL + GRACE then
      line[#line + 1] = replica .. ' ' .. claim .. ';'
      for u = 1, place and 0 or UNITS do ahead[u] = ahead[u] + c[u + 1] end
    end
  end
  place = place or #line + 1
  for _, m in ipairs(meters) do
    if m.limit > 0 then wait = math.max(wait, place > 1 and waitFor(m, cost[m.unit], ahead[m.unit]) or m.wait) end
  end
  -- Another replica's refund comes unannounced, and so does its free slot.
  wait = math.max(firm, math.min(wait, LONGEST_POLL))
  redis.call('ZREMRANGEBYSCORE', leases, '-inf', exact(now))
  inFlight = redis.call('ZCARD', leases)
  if wait == 0 and slots > 0 and inFlight + place > slots then wait = POLL end

  if wait > 0 then
    table.insert(line, place, ARGV[7] .. ' ' .. exact(now + wait + GRACE) .. ' ' .. ARGV[9] .. ';')
  else
    granted, inFlight, number = 1, inFlight + 1, number + 1
    redis.call('ZADD', leases, exact(now + LEASE), ARGV[7] .. ':' .. ARGV[8])
    if rampEnd > now then closed = now + math.floor(rampEnd - now) / RAMP_STEPS end
    for _, m in ipairs(meters) do
      m.spent = m.spent + cost[m.unit]
      if m.limit > 0 then m.used = m.used + cost[m.unit] end
      if m.limit > 0 and m.span > 0 then note(m, now, cost[m.unit]) end
    end
  end
  redis.call('HSET', state, 'line', table.concat(line))
end

books = {born, now, number, closed, rampEnd}
local reply = {granted, wait, firm, inFlight, version, born, now, number}
for i = 1, METERS do
  local m = meters[i]
  books[4 * i + 2], books[4 * i + 3], books[4 * i + 4], books[4 * i + 5] = m.used, m.spent, m.read, m.logged
  reply[3 * i + 6], reply[3 * i + 7], reply[3 * i + 8] = m.used, m.spent, m.logged
end
redis.call('HSET', state, 'books', words(books))
lifetime = exact(math.ceil(math.max(lifetime, closed - now)))
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, lifetime) end
return {words(reply), json}
