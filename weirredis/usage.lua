-- Adds a batch to one day's usage: all of it or none, and only once.
--
-- KEYS[1]  the listed rows, a hash from each row's names to its figures
-- KEYS[2]  the unlisted rows, likewise
-- KEYS[3]  the writers, a hash from each to the serial of its last batch
-- ARGV[1]  the writer
-- ARGV[2]  the serial of the batch
-- ARGV[3]  the lifetime of the keys, in seconds
-- ARGV[4]  the room for listed rows
-- ARGV[5]  the names of the row that takes what has no room elsewhere
-- ARGV[6..] four for each row: its names, its figures, its room, and for an unlisted row the names of
--          the listed one that stands in for it, or else nothing
--
-- The choice of a row is that of usage.Table in Go.
local listedKey, unlistedKey, writersKey = KEYS[1], KEYS[2], KEYS[3]
local writer = ARGV[1]
local serial = ARGV[2]
local lifetime = ARGV[3]
local listedRoom = tonumber(ARGV[4])
local overflow = ARGV[5]
local FIRST_ROW = 6
local ARGS_PER_ROW = 4

-- A batch whose reply was lost is sent again, and one that timed out can arrive after a later one.
if tonumber(serial) <= tonumber(redis.call('HGET', writersKey, writer) or '0') then
  return {}
end

-- Lua's numbers are exact only to 15 digits, so a longer figure is added in two halves.
local EXACT_DIGITS = 15
local HALF_DIGITS = 9
local HALF = 10 ^ HALF_DIGITS

local function halves(figure)
  return tonumber('0' .. string.sub(figure, 1, -HALF_DIGITS - 1), 10), tonumber(string.sub(figure, -HALF_DIGITS), 10)
end

local function addFigure(a, b)
  if b == '0' then
    return a
  end
  if #a < EXACT_DIGITS and #b < EXACT_DIGITS then
    return string.format('%.0f', tonumber(a) + tonumber(b))
  end
  local aHigh, aLow = halves(a)
  local bHigh, bLow = halves(b)
  local low = aLow + bLow
  return string.format('%.0f%09.0f', aHigh + bHigh + math.floor(low / HALF), low % HALF)
end

local function split(figures)
  local list = {}
  for figure in string.gmatch(figures, '%d+') do
    list[#list + 1] = figure
  end
  return list
end

-- Redis does not undo a script that fails, so nothing is written until every sum is known.
local function draftOf(key)
  return {key = key, size = redis.call('HLEN', key), changed = {}}
end
local listed, unlisted = draftOf(listedKey), draftOf(unlistedKey)

-- add adds figures to a row of a draft. It returns false if the row is new and the room is filled.
local function add(draft, names, figures, room)
  local old = draft.changed[names] or redis.call('HGET', draft.key, names)
  if not old then
    if draft.size >= room then
      return false
    end
    draft.size = draft.size + 1
    draft.changed[names] = figures
    return true
  end

  local sums, more = split(old), split(figures)
  if #sums ~= #more or string.find(old, '[^%d ]') then
    error('a row of ' .. draft.key .. ' is damaged')
  end
  for i = 1, #sums do
    sums[i] = addFigure(sums[i], more[i])
  end
  draft.changed[names] = table.concat(sums, ' ')
  return true
end

for i = FIRST_ROW, #ARGV, ARGS_PER_ROW do
  local names, figures, room, standIn = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  local added
  if standIn == '' then
    added = add(listed, names, figures, room)
  else
    added = add(unlisted, names, figures, room) or add(listed, standIn, figures, listedRoom)
  end
  if not added then
    add(listed, overflow, figures, math.huge)
  end
end

redis.call('HSET', writersKey, writer, serial)
for _, draft in ipairs({listed, unlisted}) do
  for names, figures in pairs(draft.changed) do
    redis.call('HSET', draft.key, names, figures)
  end
end
for _, key in ipairs(KEYS) do
  redis.call('EXPIRE', key, lifetime)
end
return {}
