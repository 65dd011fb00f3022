-- Returns one day's usage as it is at one moment. KEYS are those of usage.lua.
--
-- The reply has three entries for each field of each key: the key, the field and its value. A key that is
-- not a hash has one such set, with no field and no value, so that it is found to be damaged.
local reply = {}
local function put(key, field, value)
  reply[#reply + 1] = key
  reply[#reply + 1] = field
  reply[#reply + 1] = value
end

for _, key in ipairs(KEYS) do
  local kind = redis.call('TYPE', key).ok
  if kind == 'hash' then
    local fields = redis.call('HGETALL', key)
    for i = 1, #fields, 2 do
      put(key, fields[i], fields[i + 1])
    end
  elseif kind ~= 'none' then
    put(key, '', '')
  end
end
return reply
