<?php
// Spends as many milliseconds of CPU time in hot() as the argument says.
function hot(int $count): int {
    $sum = 0;
    for ($i = 0; $i < $count; $i++)
        $sum = ($sum * 31 + $i) & 0xffffff;
    return $sum;
}

function cpu_time(): float {
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

for ($end = cpu_time() + $argv[1] / 1000; cpu_time() < $end;)
    hot(1000000);
echo "done\n";
