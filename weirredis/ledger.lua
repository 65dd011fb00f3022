-- The ledger of one quota. This is admit.Memory in Lua, whose comments explain the meters, with two
-- additions: a slot is a lease that expires, and replicas that are turned away wait in a line.
-- Times are in milliseconds, by the server's clock. A list is numbers with spaces between.
--
-- One run brings the meters up to now, renews leases, applies amendments, and then tries to admit one
-- attempt if it is asked to. ledgerscript.go writes the arguments and reads the reply.
--
-- KEYS[1]   the state, a hash:
--             books    the list that loadState reads
--             version  that of the latest learned rules
--             learned  those rules, as in ARGV[2]
--             json     those rules as JSON, which only the replicas read
--             line     "replica expiry cost;" for each replica that is waiting, in order
--             lowest1  "replica expiry limit rate burst" for meter 1, and so on for each configured meter;
--                      written only when replicas differ in its limit
-- KEYS[2]   the leases, a sorted set of "replica:number" scored by expiry
-- KEYS[3]   the log, a sorted set with the bins of every window, each as "score amount"
--
-- ARGV[1]   the configured rules, as addRules reads them
-- ARGV[2]   the learned rules, likewise
-- ARGV[3]   their version
-- ARGV[4]   their JSON, or '' if this version is known to be stored
-- ARGV[5]   the least that each bucket has in use, or ''
-- ARGV[6]   the numbers of the leases to renew
-- ARGV[7]   the replica
-- ARGV[8]   the number for a new lease, or '' to admit nothing
-- ARGV[9]   the cost of the attempt, in each unit
-- ARGV[10..] the amendments, as parseAmendment reads them
--
-- Replicas of other releases run their own script on the same keys, so what they read cannot change.
local stateKey, leasesKey, logKey = KEYS[1], KEYS[2], KEYS[3]
local configuredRules = ARGV[1]
local learnedRules = ARGV[2]
local callerVersion = ARGV[3]
local callerJSON = ARGV[4]
local floorList = ARGV[5]
local leasesToRenew = ARGV[6]
local replica = ARGV[7]
local newLease = ARGV[8]
local costList = ARGV[9]
local FIRST_AMENDMENT = 10

local MINUTE = 60000
local LEASE_LIFETIME = 10000
local LOWEST_LIFETIME = 10000 -- A replica's lower limit binds the others for this long after it last said so.
local SHORTEST_KEY_LIFETIME = 15 * MINUTE
local PERIODS_KEPT = 1.1   -- The keys outlast the longest window.
local SLOT_POLL = 20       -- A replica that waits for a slot asks again this often.
local LONGEST_POLL = 1000  -- One that waits for tokens asks at least this often.
local LINE_GRACE = 100     -- It keeps its place in line if it asks this much later than it was told to.

-- These mirror package admit. Its indices begin at 0, and these at 1.
local REQUESTS = 2         -- admit.Requests
local TOKENS = 3           -- admit.Tokens; the units before it count calls
local NUM_UNITS = 5
local FIRST_GUESSED = 4    -- admit.GuessedRequests
local FIRST_STATED = 6     -- admit.Stated
local NUM_METERS = 10
local WINDOW_BINS = 600
local LONGEST_RAMP = 2000
local RAMP_STEPS = 4
local EPSILON = 1e-6

-- All windows share the log. A bin's score is its end plus its meter's base, and the bases are this
-- far apart, which is more than any time.
local METER_STRIDE = 1e13
local END_OF_TIME = METER_STRIDE - 1

local now      -- It never runs backwards, even if the server's clock does.
local quota    -- The state that belongs to no one meter. See loadState.
local meters = {}
local slots = 0 -- Zero means any number.

---- Rules

-- agreeOnRules makes the later of the caller's learned rules and the stored ones hold for both. It
-- returns those rules, their version, and their JSON if they are news to the caller.
local function agreeOnRules(storedVersion, storedRules)
  local version = tonumber(callerVersion)
  if storedVersion > version then
    return storedRules, storedVersion, redis.call('HGET', stateKey, 'json')
  end
  if storedVersion < version and callerJSON ~= '' then
    redis.call('HSET', stateKey, 'version', callerVersion, 'learned', learnedRules, 'json', callerJSON)
    return learnedRules, version, ''
  end
  return learnedRules, storedVersion, ''
end

-- addRules reads one half of the rules: its slots, and then seven numbers for each meter.
local function addRules(text)
  local list = parseNumbers(text)
  if list[1] > 0 and (slots == 0 or list[1] < slots) then
    slots = list[1]
  end
  for i = 2, #list, 7 do
    meters[#meters + 1] = {
      unit = list[i] + 1,
      limit = list[i + 1], -- Zero means that the meter limits nothing.
      rate = list[i + 2],  -- what the bucket gains in a millisecond
      burst = list[i + 3],
      spare = list[i + 4],
      period = list[i + 5],
      span = list[i + 6],  -- how long spending stays in the window; zero if there is no window
      base = #meters * METER_STRIDE,
      counts = list[i + 1] > 0, -- whether it counts what is spent, which it may do for others' sake
      -- loadState sets these. Naming them here saves Lua from growing the table.
      used = 0, spent = 0, read = 0, logged = 0,
    }
  end
end

---- State

-- loadState reads five numbers about the quota, and then four for each meter. All may be missing.
local function loadState(text, clock)
  local list = parseNumbers(text)
  quota = {
    created = list[1] or math.floor(clock), -- It is the Books of every receipt.
    updated = list[2] or clock,
    admitted = list[3] or 0,                -- It is the Number of the latest receipt.
    closedUntil = list[4] or 0,
    rampEnd = list[5] or 0,
  }
  for i, m in ipairs(meters) do
    local first = 4 * i + 2
    m.used = list[first] or 0
    m.spent = list[first + 1] or 0
    m.read = list[first + 2] or 0
    m.logged = list[first + 3] or 0
  end
end

local function saveState()
  local list = {quota.created, now, quota.admitted, quota.closedUntil, quota.rampEnd}
  for i = 1, NUM_METERS do
    local m = meters[i]
    local first = 4 * i + 2
    list[first] = m.used
    list[first + 1] = m.spent
    list[first + 2] = m.read
    list[first + 3] = m.logged
  end
  redis.call('HSET', stateKey, 'books', formatNumbers(list))
end

-- extendKeys makes the keys last until nothing in them matters any more.
local function extendKeys()
  local lifetime = math.max(SHORTEST_KEY_LIFETIME, quota.closedUntil - now)
  for _, m in ipairs(meters) do
    if m.counts then
      lifetime = math.max(lifetime, PERIODS_KEPT * m.period)
    end
  end
  local text = exact(math.ceil(lifetime))
  for _, key in ipairs(KEYS) do
    redis.call('PEXPIRE', key, text)
  end
end

---- Replicas whose limits differ

-- A configured meter takes no readings. Its read holds the rate of the last replica that ran, or the
-- last known rate negated if that replica had no limit. So a replica can tell that one with a higher limit
-- is at work beside it. It then posts its own, and the others keep to that for as long as it goes on
-- posting. A replica that has stopped posts nothing, so a restart with a higher limit has it at once.

-- postedLimit returns the limit that another replica has posted for a meter, or nil if none is in force.
local function postedLimit(text)
  local poster, numbers = string.match(text or '', '(%S+) (.+)')
  if not poster or poster == replica then return nil end
  local list = parseNumbers(numbers)
  if list[1] <= now then return nil end
  return {expiry = list[1], limit = list[2], rate = list[3], burst = list[4]}
end

-- agreeOnLimit gives a configured meter the lowest limit among the replicas that are at work.
local function agreeOnLimit(m, field, postedText)
  local lastRate = m.read
  if m.limit > 0 then
    m.read = m.rate
  elseif lastRate ~= 0 and m.period > 0 then
    -- The caller has no limit, but must keep the count for those that have.
    m.counts = true
    m.rate = math.abs(lastRate)
    m.read = -m.rate
  end

  local posted = postedLimit(postedText)
  local postedIsLower = posted and m.counts and (m.limit == 0 or posted.limit < m.limit)
  local lastWasHigher = m.limit > 0 and (lastRate < 0 or lastRate > m.rate)
  if postedIsLower then
    m.limit = posted.limit
    m.rate = posted.rate
    m.burst = posted.burst
    m.lapsesIn = posted.expiry - now
  elseif lastWasHigher then
    local numbers = formatNumbers({now + LOWEST_LIFETIME, m.limit, m.rate, m.burst})
    redis.call('HSET', stateKey, field, replica .. ' ' .. numbers)
  end
end

local function agreeOnLimits()
  local fields = {'lowest1', 'lowest2', 'lowest3'}
  local posted = redis.call('HMGET', stateKey, unpack(fields))
  for i, field in ipairs(fields) do
    agreeOnLimit(meters[i], field, posted[i])
  end
end

---- Windows

-- binsBetween returns each bin of a meter that ends in a range, followed by its score.
local function binsBetween(m, from, to)
  return redis.call('ZRANGEBYSCORE', logKey, exact(m.base + from), exact(m.base + to), 'WITHSCORES')
end

local function amountIn(bin) return tonumber(string.match(bin, '%S+$')) end

-- addToWindow changes the bin that holds a time. A past bin that has left the window is not made again.
local function addToWindow(m, at, delta)
  local width = m.period / WINDOW_BINS
  local binEnd = math.ceil((math.floor(at / width) + 1) * width)
  local bin = binsBetween(m, binEnd, binEnd)[1]
  if not bin and at ~= now then return end

  local before = 0
  if bin then
    before = amountIn(bin)
    redis.call('ZREM', logKey, bin)
  end
  local after = math.max(0, before + delta)
  -- The score is repeated in the member, because the members of a set must differ.
  local score = m.base + binEnd
  redis.call('ZADD', logKey, exact(score), formatNumbers({score, after}))
  m.logged = m.logged + after - before
end

-- expireBins drops what has left a meter's window, which is everything if it no longer has one.
local function expireBins(m)
  local cutoff = END_OF_TIME
  if m.counts and m.span > 0 then
    cutoff = now - m.span
  end
  local expired = binsBetween(m, 0, cutoff)
  for i = 1, #expired, 2 do
    m.logged = m.logged - amountIn(expired[i])
  end
  if #expired > 0 then
    redis.call('ZREMRANGEBYSCORE', logKey, exact(m.base), exact(m.base + cutoff))
  end
  if m.logged < EPSILON then
    m.logged = 0
  end
end

---- Meters

-- advanceMeters refills the buckets and empties the windows for the time since the last run.
local function advanceMeters()
  local floor = parseNumbers(floorList)
  -- A Redis that is short of memory can evict the log alone. The sums would then never fall.
  local logIsGone = redis.call('EXISTS', logKey) == 0
  for i, m in ipairs(meters) do
    if m.counts then
      local used = m.used - (now - quota.updated) * m.rate
      if m.limit == 0 then
        used = math.min(used, m.rate * m.period) -- Nothing else bounds what is only counted.
      end
      if used < 0 and i >= FIRST_STATED then
        m.spent = m.spent - used -- A stated meter counts the refill that a full bucket lost.
      end
      m.used = math.max(used, floor[i] or 0)
    else
      m.used = 0
    end
    if logIsGone then
      m.logged = 0
    elseif m.logged > 0 then
      expireBins(m)
    end
  end
end

-- usedWhenLeft returns how much of a bucket is in use when so much is left, or as near to that as it can.
local function usedWhenLeft(m, left) return m.burst - math.min(math.max(left, 0), m.burst) end

local function lowerTo(m, left) m.used = math.max(m.used, usedWhenLeft(m, left)) end

-- syncTo sets a bucket to what the provider says is left, as meter.syncTo does.
local function syncTo(m, left, others)
  if m.unit ~= REQUESTS then
    m.used = usedWhenLeft(m, left)
    return
  end
  lowerTo(m, left)
  if m.span == 0 then
    m.used = math.min(m.used, usedWhenLeft(m, left - others))
  end
end

-- waitFor returns the time until an amount can be taken from a meter, once those ahead have had theirs.
local function waitFor(m, amount, ahead)
  local wait = 0
  local overBucket = m.used + ahead - math.max(0, m.burst - m.spare - amount)
  if overBucket > EPSILON then
    wait = overBucket / m.rate
  end
  local overWindow = m.logged + ahead + amount - m.limit
  if m.span > 0 and overWindow > EPSILON then
    local bins = binsBetween(m, 0, END_OF_TIME)
    for i = 1, #bins, 2 do
      if overWindow <= EPSILON then break end
      overWindow = overWindow - amountIn(bins[i])
      local binEnd = bins[i + 1] - m.base
      wait = math.max(wait, binEnd + m.span - now)
    end
  end
  -- Another replica's limit may lapse before then.
  return math.min(wait, m.lapsesIn or wait)
end

---- Leases

local function holdLease(number)
  redis.call('ZADD', leasesKey, exact(now + LEASE_LIFETIME), replica .. ':' .. number)
end

local function countLeases()
  redis.call('ZREMRANGEBYSCORE', leasesKey, '-inf', exact(now))
  return redis.call('ZCARD', leasesKey)
end

---- Amendments

-- parseAmendment reads eight numbers, then a delta for each unit, and then two for each stated meter.
local function parseAmendment(text)
  local list = parseNumbers(text)
  local a = {
    releasedLease = list[1], -- Zero means none.
    created = list[2],       -- These three are from the attempt's receipt.
    admittedAt = list[3],
    number = list[4],
    pause = list[5],
    drain = list[6] == 1,
    refused = list[7] == 1,
    inFlight = list[8],      -- This too is from the receipt.
    delta = {},              -- by unit
    remaining = {},          -- by meter: what the provider said was left, or -1
    spentThen = {},          -- by meter: its spent when the attempt was admitted
  }
  for unit = 1, NUM_UNITS do
    a.delta[unit] = list[8 + unit]
  end
  for i = FIRST_STATED, NUM_METERS do
    local first = 9 + NUM_UNITS + 2 * (i - FIRST_STATED)
    a.remaining[i] = list[first]
    a.spentThen[i] = list[first + 1]
  end
  return a
end

local function pause(duration)
  if duration > 0 and now + duration > quota.closedUntil then
    quota.closedUntil = now + duration
    quota.rampEnd = math.max(quota.rampEnd, quota.closedUntil + math.min(duration, LONGEST_RAMP))
  end
end

-- correct changes what was taken from a meter at a past time.
local function correct(m, at, delta)
  m.spent = m.spent + delta
  if not m.counts or delta == 0 then return end
  m.used = math.max(0, m.used + delta)
  if m.span > 0 then
    addToWindow(m, at, delta)
  end
end

-- applyReading brings a stated meter into line with what the provider said was left.
local function applyReading(m, a, remaining, spentThen)
  if a.refused then
    -- A refusal comes back at once, so its reading is of the present.
    m.read = math.max(m.read, a.number)
    lowerTo(m, remaining)
  elseif a.number > m.read then
    -- An answer's reading is as old as its attempt. The bucket has refilled and been drawn on since.
    m.read = a.number
    syncTo(m, remaining + (now - a.admittedAt) * m.rate - (m.spent - spentThen), a.inFlight - 1)
  end
end

local function amend(a)
  if a.releasedLease > 0 then
    redis.call('ZREM', leasesKey, replica .. ':' .. exact(a.releasedLease))
  end
  pause(a.pause)
  -- An attempt's figures mean nothing here if a local share admitted it, or a state that has been lost.
  local admittedHere = a.created == quota.created
  for i, m in ipairs(meters) do
    if admittedHere then
      correct(m, a.admittedAt, a.delta[m.unit])
    end
    if i >= FIRST_STATED then
      if admittedHere and m.limit > 0 and a.remaining[i] >= 0 then
        applyReading(m, a, a.remaining[i], a.spentThen[i])
      end
    elseif i >= FIRST_GUESSED and a.drain then
      lowerTo(m, 0)
    end
  end
end

---- Admission

-- Whoever frees a slot would always be the first to ask for it. So a replica that is turned away joins
-- a line, and those behind it must leave room for its cost for as long as it keeps asking.
--
-- readLine returns the entries of the other replicas, the caller's place among them, and the cost of
-- those ahead of it. firm is the time until the quota opens.
local function readLine(text, firm)
  local others = {}
  local place = nil
  local ahead = {0, 0, 0, 0, 0}
  for waiter, claimText in string.gmatch(text or '', '(%S+) ([^;]+);') do
    local claim = parseNumbers(claimText)
    local expiry = claim[1]
    local stoppedAsking = expiry <= now
    -- This happens when a limit is raised. The replica would hold up the line while it sleeps.
    local asksTooLate = expiry > now + firm + LONGEST_POLL + LINE_GRACE
    if waiter == replica then
      place = #others + 1
    elseif not stoppedAsking and not asksTooLate then
      others[#others + 1] = waiter .. ' ' .. claimText .. ';'
      if not place then
        for unit = 1, NUM_UNITS do
          ahead[unit] = ahead[unit] + claim[unit + 1]
        end
      end
    end
  end
  return others, place or #others + 1, ahead
end

-- waitsAlone returns two waits for a cost with nobody ahead: the whole, and the firm part that no
-- refund of tokens can shorten.
local function waitsAlone(cost)
  local wait = 0
  local firm = math.max(0, quota.closedUntil - now)
  for _, m in ipairs(meters) do
    if m.limit > 0 then
      local meterWait = waitFor(m, cost[m.unit], 0)
      wait = math.max(wait, meterWait)
      if m.unit < TOKENS then
        firm = math.max(firm, meterWait)
      end
    end
  end
  return wait, firm
end

local function waitBehind(cost, ahead)
  local wait = 0
  for _, m in ipairs(meters) do
    if m.limit > 0 then
      wait = math.max(wait, waitFor(m, cost[m.unit], ahead[m.unit]))
    end
  end
  return wait
end

-- grant takes a slot, and the cost from every meter.
local function grant(cost)
  quota.admitted = quota.admitted + 1
  holdLease(newLease)
  if quota.rampEnd > now then
    quota.closedUntil = now + math.floor(quota.rampEnd - now) / RAMP_STEPS
  end
  for _, m in ipairs(meters) do
    local amount = cost[m.unit]
    m.spent = m.spent + amount
    if m.counts then
      m.used = m.used + amount
      if m.span > 0 then
        addToWindow(m, now, amount)
      end
    end
  end
end

-- admit grants the attempt, or puts its replica in line. It returns the figures of an admit.Answer.
local function admit(lineText)
  local cost = parseNumbers(costList)
  local wait, firm = waitsAlone(cost)
  local line, place, ahead = readLine(lineText, firm)
  if place > 1 then
    wait = waitBehind(cost, ahead)
  end
  -- Another replica's refund comes unannounced, and so does its free slot. Both must be polled for.
  wait = math.max(firm, math.min(wait, LONGEST_POLL))
  local inFlight = countLeases()
  if wait == 0 and slots > 0 and inFlight + place > slots then
    wait = SLOT_POLL
  end

  local granted = 0
  if wait > 0 then
    table.insert(line, place, replica .. ' ' .. exact(now + wait + LINE_GRACE) .. ' ' .. costList .. ';')
  else
    grant(cost)
    granted = 1
    inFlight = inFlight + 1
  end
  redis.call('HSET', stateKey, 'line', table.concat(line))
  return {granted = granted, wait = wait, firm = firm, inFlight = inFlight}
end

---- The run

local time = redis.call('TIME')
local clock = time[1] * 1000 + time[2] / 1000
local stored = redis.call('HMGET', stateKey, 'books', 'version', 'learned', 'line')
local storedState, storedVersion, storedRules, storedLine = stored[1], stored[2], stored[3], stored[4]

local latestRules, version, newerJSON = agreeOnRules(tonumber(storedVersion) or 0, storedRules)
addRules(configuredRules)
addRules(latestRules)
loadState(storedState, clock)
now = math.max(clock, quota.updated)
agreeOnLimits()
advanceMeters()

for number in string.gmatch(leasesToRenew, '%S+') do
  holdLease(number)
end
for i = FIRST_AMENDMENT, #ARGV do
  amend(parseAmendment(ARGV[i]))
end
local answer = {granted = 0, wait = 0, firm = 0, inFlight = 0}
if newLease ~= '' then
  answer = admit(storedLine)
end
saveState()
extendKeys()

local reply = {answer.granted, answer.wait, answer.firm, answer.inFlight, version, quota.created, now, quota.admitted}
for i = 1, NUM_METERS do
  local m = meters[i]
  reply[#reply + 1] = m.used
  reply[#reply + 1] = m.spent
  reply[#reply + 1] = m.logged
end
return {formatNumbers(reply), newerJSON}
