# Spends as many milliseconds of CPU time in hot as the argument says.
def hot(count)
  sum = i = 0
  sum = (sum * 31 + i) & 0xffffff while (i += 1) < count
  sum
end

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

finish = cpu_time + ARGV[0].to_f / 1000
hot(20_000) while cpu_time < finish
puts "done"
