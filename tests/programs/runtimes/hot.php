<?php
// Spends as many milliseconds in hot() as the argument says.
function hot(int $count): int {
    $sum = 0;
    for ($i = 0; $i < $count; $i++)
        $sum = ($sum * 31 + $i) & 0xffffff;
    return $sum;
}

for ($end = microtime(true) + $argv[1] / 1000; microtime(true) < $end;)
    hot(1000000);
echo "done\n";
