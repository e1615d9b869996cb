// Prints a frame for every method of Mono's mscorlib, spelt by the code that spells real ones.
using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Text;

class EveryMethod
{
    const BindingFlags All = BindingFlags.DeclaredOnly | BindingFlags.Instance | BindingFlags.Static |
                             BindingFlags.Public | BindingFlags.NonPublic;

    static void Main()
    {
        MethodInfo spell = typeof(StackTrace).GetMethod("GetFullNameForStackTrace", All);
        var trace = new StackTrace();
        Module module = typeof(object).Module;
        var log = new StringBuilder();
        foreach (MethodBase method in module.GetTypes().SelectMany(type => type.GetMembers(All)).OfType<MethodBase>())
        {
            var frame = new StringBuilder();
            if (method.GetMethodBody() != null)
                spell.Invoke(trace, new object[] { frame, method, false, false, false });
            if (frame.Length > 0)
                log.Append($"{frame} [0x00000] in <{module.ModuleVersionId:N}>:0 \n\n");
        }
        Console.Write(log);
    }
}
