// Counts words for some seconds, which are given as they are to parse.js.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Text.RegularExpressions;

var word = new Regex("[a-z]+");
var text = string.Concat(Enumerable.Repeat("the quick brown fox jumps over the lazy dog ", 200));

double Work(double seconds)
{
    var watch = Stopwatch.StartNew();
    long rounds = 0;
    for (; watch.Elapsed.TotalSeconds < seconds; rounds++)
    {
        var counts = new Dictionary<string, int>();
        foreach (Match match in word.Matches(text))
            counts[match.Value] = counts.GetValueOrDefault(match.Value) + 1;
    }
    return rounds / watch.Elapsed.TotalSeconds;
}

if (args.Length > 0)
    Work(double.Parse(args[0]));
else
    while (Console.ReadLine() is string line)
        Console.WriteLine(Work(double.Parse(line)));
