-- Numbers cross to Go, and are stored, as text with a space between them. This file is put in front of each
-- script that needs that.

local function parseNumbers(text)
  local list = {}
  for word in string.gmatch(text or '', '%S+') do
    list[#list + 1] = tonumber(word)
  end
  return list
end

-- Lua's own conversion to text keeps only 14 digits.
local function exact(n) return string.format('%.17g', n) end

local function formatNumbers(list)
  local words = {}
  for i, n in ipairs(list) do
    words[i] = exact(n)
  end
  return table.concat(words, ' ')
end
