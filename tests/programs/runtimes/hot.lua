-- Spends as many milliseconds of CPU time in hot() as the argument says.
local function hot(count)
  local sum = 0
  for i = 1, count do
    sum = (sum * 31 + i) % 16777216
  end
  return sum
end

while os.clock() < arg[1] / 1000 do
  hot(1000000)
end
print("done")
