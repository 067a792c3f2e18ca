# Spends as many milliseconds in hot as the argument says.
def hot(count)
  sum = i = 0
  sum = (sum * 31 + i) & 0xffffff while (i += 1) < count
  sum
end

finish = Time.now + ARGV[0].to_f / 1000
hot(20_000) while Time.now < finish
puts "done"
