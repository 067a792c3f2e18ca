// Counts words for some seconds, and prints the rounds a second of the second half.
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

Work(double.Parse(args[0]) / 2);
Console.WriteLine(Work(double.Parse(args[0]) / 2));
