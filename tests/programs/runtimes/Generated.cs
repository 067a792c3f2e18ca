// Runs a compiled expression, a compiled regular expression and a proxy. With an argument it first
// generates one more of each, which changes the serial numbers of those.
using System;
using System.Linq.Expressions;
using System.Reflection;
using System.Text.RegularExpressions;

public class Generated : DispatchProxy
{
    protected override object Invoke(MethodInfo method, object[] arguments) => 0;

    static void Main(string[] arguments)
    {
        if (arguments.Length > 0) {
            ((Expression<Func<int>>)(() => 1)).Compile();
            new Regex("x+y", RegexOptions.Compiled);
            Create<IDisposable, Generated>();
        }
        ((Expression<Func<long, long>>)(x => x * 31)).Compile()(1);
        new Regex("a+b", RegexOptions.Compiled).IsMatch("aab");
        Create<IComparable, Generated>().CompareTo(null);
    }
}
